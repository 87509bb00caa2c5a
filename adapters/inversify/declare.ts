import type { BatchOptions, ConsumerOptions, Message, Topic, Transaction } from '../../index.ts';
import type { Subscription } from '../injection/listeners.ts';
import { nameOf } from '../injection/tokens.ts';
import type { ContainerLike } from './container.ts';

/** A class, or whatever else it is bound as. */
export type ListenerId<L = unknown> = (abstract new (...args: any[]) => L) | symbol | string;

export interface ScopeOption<C = any> {
  /** Runs each call in a child container of its own. A function adds that scope's bindings. */
  readonly scope?: boolean | ((scope: C) => unknown);
}

/** A listener that `startListeners` can start. */
export interface ListenerDeclaration extends Subscription, ScopeOption<ContainerLike> {
  readonly id: ListenerId;
}

/** Declares that the container's `id` takes the topic's messages in `onMessage`. Does no I/O. */
export function listen<T>(
  topic: Topic<T, unknown>,
  options: ConsumerOptions<NoInfer<T>> & ScopeOption & { inbox: true },
  id: ListenerId<{ onMessage: (message: Message<NoInfer<T>>, tx: Transaction<any>) => unknown }>,
): ListenerDeclaration;
export function listen<T>(
  topic: Topic<T, unknown>,
  options: ConsumerOptions<NoInfer<T>> & ScopeOption,
  id: ListenerId<{ onMessage: (message: Message<NoInfer<T>>) => unknown }>,
): ListenerDeclaration;
export function listen(topic: Topic, options: ConsumerOptions & ScopeOption, id: ListenerId): ListenerDeclaration {
  return declare(topic, options, id, false);
}

/** Like `listen`, for batches, which go to `onMessages`. */
export function listenBatch<T>(
  topic: Topic<T, unknown>,
  options: BatchOptions<NoInfer<T>> & ScopeOption & { inbox: true },
  id: ListenerId<{ onMessages: (messages: Message<NoInfer<T>>[], tx: Transaction<any>) => unknown }>,
): ListenerDeclaration;
export function listenBatch<T>(
  topic: Topic<T, unknown>,
  options: BatchOptions<NoInfer<T>> & ScopeOption,
  id: ListenerId<{ onMessages: (messages: Message<NoInfer<T>>[]) => unknown }>,
): ListenerDeclaration;
export function listenBatch(topic: Topic, options: BatchOptions & ScopeOption, id: ListenerId): ListenerDeclaration {
  return declare(topic, options, id, true);
}

function declare(topic: Topic, given: BatchOptions & ScopeOption, id: ListenerId, isBatch: boolean) {
  nameOf(topic);
  const { scope = false, ...options } = { ...given };
  return { topic, options, isBatch, scope, id };
}

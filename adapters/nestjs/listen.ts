import {
  type BatchOptions,
  type ConsumerOptions,
  type Message,
  RedomqError,
  type Topic,
  type Transaction,
} from '../../index.ts';
import type { Subscription } from '../injection/listeners.ts';
import { nameOf } from '../injection/tokens.ts';

/** Decorates only a method that takes these arguments. */
export type ListenerDecorator<Args extends unknown[]> = (
  prototype: object,
  method: string | symbol,
  descriptor: { readonly value?: (...args: Args) => unknown },
) => void;

const declared = new WeakMap<object, Map<string | symbol, Subscription[]>>();

/** Makes a method of a provider or a controller a listener of the topic. */
export function Listen<T>(
  topic: Topic<T, unknown>,
  options: ConsumerOptions<NoInfer<T>> & { inbox: true },
): ListenerDecorator<[message: Message<T>, tx: Transaction<any>]>;
export function Listen<T>(
  topic: Topic<T, unknown>,
  options: ConsumerOptions<NoInfer<T>>,
): ListenerDecorator<[message: Message<T>]>;
export function Listen(topic: Topic, options: ConsumerOptions): ListenerDecorator<never> {
  return decorator({ topic, options, isBatch: false });
}

/** Like `Listen`, for a method that takes batches. */
export function ListenBatch<T>(
  topic: Topic<T, unknown>,
  options: BatchOptions<NoInfer<T>> & { inbox: true },
): ListenerDecorator<[messages: Message<T>[], tx: Transaction<any>]>;
export function ListenBatch<T>(
  topic: Topic<T, unknown>,
  options: BatchOptions<NoInfer<T>>,
): ListenerDecorator<[messages: Message<T>[]]>;
export function ListenBatch(topic: Topic, options: BatchOptions): ListenerDecorator<never> {
  return decorator({ topic, options, isBatch: true });
}

/** The object's listener methods, inherited ones too. A subclass's decorators on a method replace its parent's. */
export function listenerMethodsOf(object: object): Map<string | symbol, Subscription[]> {
  const parent = Object.getPrototypeOf(object) as object | null;
  return new Map([...(parent ? listenerMethodsOf(parent) : []), ...(declared.get(object) ?? [])]);
}

function decorator(subscription: Subscription): ListenerDecorator<never> {
  const name = nameOf(subscription.topic);
  return (prototype, method, descriptor) => {
    if (typeof prototype !== 'object' || typeof descriptor?.value !== 'function') {
      throw new RedomqError('INVALID_OPTION', `The listener of ${name} must be a method, and not a static one.`);
    }
    declared.getOrInsert(prototype, new Map()).getOrInsert(method, []).push(subscription);
  };
}

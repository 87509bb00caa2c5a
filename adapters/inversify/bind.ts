import { type Client, RedomqError } from '../../index.ts';
import { type ProducerEntry, producerBindings, redomqClient } from '../injection/tokens.ts';
import type { ContainerLike } from './container.ts';

/** Binds the client as `redomqClient`, and each topic's producer as `producerOf(topic)`. Closing it stays yours. */
export function bindRedomq(container: ContainerLike, mq: Client<any>, producers: readonly ProducerEntry[] = []): void {
  if (typeof mq?.producer !== 'function') {
    throw new RedomqError('INVALID_OPTION', 'bindRedomq needs a client. Pass it what `await connect()` gives.');
  }
  const bindings = [
    [redomqClient, mq] as const,
    ...producerBindings(producers)
      .entries()
      .map(([id, make]) => [id, make(mq)] as const),
  ];
  const [taken] = bindings.find(([id]) => container.isCurrentBound(id)) ?? [];
  if (taken) {
    throw new RedomqError('INVALID_OPTION', `${taken.name} is bound already. Call bindRedomq once for a container.`);
  }
  for (const [id, value] of bindings) container.bind(id).toConstantValue(value);
}

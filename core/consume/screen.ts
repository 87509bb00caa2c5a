import { numberIn, own } from '../own-properties.ts';
import { type IncomingRecord, RedomqError } from '../ports/index.ts';
import type { Doom } from './job.ts';
import type { ConsumerSettings } from './options.ts';

export function isForGroup({ properties }: IncomingRecord, { group, tags }: ConsumerSettings): boolean {
  const onlyGroup = properties?.[own.onlyGroup];
  if (onlyGroup !== undefined) return onlyGroup === group;
  return !tags || tags.includes(properties?.[own.tag] ?? '');
}

/** The topic's `ttl` covers what other clients sent, but not a redriven message, whose time someone has overruled. */
export function expiryOf({ properties, timestamp }: IncomingRecord, topicTtl: number | undefined): Doom | undefined {
  if (!properties && topicTtl === undefined) return undefined;
  const byTopic = topicTtl === undefined || properties?.[own.onlyGroup] ? undefined : timestamp + topicTtl;
  const expires = numberIn(properties, own.expires) ?? byTopic;
  if (expires === undefined || Date.now() <= expires) return undefined;
  const error = new RedomqError('EXPIRED', `The message's ttl ran out ${Date.now() - expires} ms before its turn.`);
  return { reason: 'expired', error };
}

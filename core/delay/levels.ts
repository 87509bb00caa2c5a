import { unescape } from 'node:querystring';
import { jsonIn, own } from '../own-properties.ts';
import { hashPartition, type Properties } from '../ports/index.ts';
import type { RecordFields } from '../produce/outgoing.ts';

/**
 * A delayed message waits in its topic's delay topic, whose partitions are levels. A level holds every message for the
 * same time, so its oldest is always the next to move on, and only its front need be in memory. A message spends the
 * longest hold that fits into what is left of its delay, again and again; level 0 takes the last half second.
 * No hold nears any broker's retention, so waiting messages are written anew in time.
 */
export const holds = Array.from({ length: 10 }, (_, level) => (level === 0 ? 0 : 500 * 4 ** (level - 1)));

/** Keys of one level share this many lanes, so that a broker which sends a key at a time still sends in parallel. */
const lanesPerLevel = 16;

/** The property `redomq-delay`. Times are in milliseconds since the epoch. */
export interface Waypoint {
  readonly key: string | undefined;
  readonly due: number;
  /** When it leaves this level. Reckoned from the send alone, so equal delays take equal ways, and stay in order. */
  readonly until: number;
}

type Content = Pick<RecordFields, 'id' | 'body'> & { readonly properties: Properties };

/** The record for the delay topic of a message whose hold ends at `from`. Its key names the level. */
export function waiting(
  { id, body, properties }: Content,
  key: string | undefined,
  from: number,
  due: number,
): RecordFields {
  const level = Math.max(
    0,
    holds.findLastIndex((hold) => hold <= due - from),
  );
  const until = level === 0 ? due : from + holds[level]!;
  const waypoint = JSON.stringify({ version: 1, key: key && encodeURIComponent(key), due, until });
  const lane = hashPartition(key ?? id, lanesPerLevel);
  return {
    id,
    key: `${level}-${lane}`,
    timestamp: Date.now(),
    body,
    properties: { ...properties, [own.delay]: waypoint },
  };
}

export function levelOf(waitingKey: string): number {
  return Number.parseInt(waitingKey, 10);
}

/** A record that the library did not write there counts as due, and so is passed on rather than lost. */
export function waypointIn(properties: Properties | undefined): Waypoint {
  const { key, due, until } = jsonIn(properties, own.delay) ?? {};
  if (typeof due !== 'number' || typeof until !== 'number') return { key: undefined, due: 0, until: 0 };
  return { key: typeof key === 'string' ? unescape(key) : undefined, due, until };
}

import * as z from 'zod';
import type { DeadLetter, DeadLetterSelection, Topic } from '../api/index.ts';
import { deadLetterIn } from '../consume/delivery.ts';
import { callable, checkAnswer, count, parseOptions } from '../options.ts';
import { own, sendersProperties, sentAt } from '../own-properties.ts';
import { type IncomingRecord, RedomqError } from '../ports/index.ts';
import type { Scan } from './shelf.ts';

const selection = z.strictObject({
  ids: z.array(z.string()).optional(),
  filter: callable<NonNullable<DeadLetterSelection['filter']>>().optional(),
});
const listing = selection.extend({ limit: count.max(100_000).default(100) });

/** The scan that lists, and the list that it fills. */
export function listScan(topic: Topic<unknown, unknown>, options: unknown): { scan: Scan; letters: DeadLetter[] } {
  const { limit, ...wanted } = parseOptions('admin.deadLetters()', listing, options);
  const selects = selector(topic, wanted);
  const letters: DeadLetter[] = [];
  const judge = (record: IncomingRecord) => {
    if (letters.length < limit && selects(record)) letters.push(toDeadLetter(topic, record));
    return 'keep' as const;
  };
  return { scan: { reads: wanted.ids || wanted.filter ? Infinity : limit, judge }, letters };
}

/** The scan that redrives or removes, and a count of those that it did. */
export function changeScan(
  topic: Topic<unknown, unknown>,
  verdict: 'redrive' | 'remove',
  options: unknown,
): { scan: Scan; tally: { count: number } } {
  const call = verdict === 'redrive' ? 'admin.redrive()' : 'admin.purge()';
  // A selection that came out undefined by mistake must not stand for everything.
  const unset = Object.entries(Object(options) as object).find(([, value]) => value === undefined);
  if (unset)
    throw new RedomqError(
      'INVALID_OPTION',
      `Invalid options for ${call}: ${unset[0]} is undefined. To take all, leave it out.`,
    );
  const selects = selector(topic, parseOptions(call, selection, options));
  const tally = { count: 0 };
  const judge = (record: IncomingRecord) => {
    if (!selects(record)) return 'keep';
    tally.count++;
    return verdict;
  };
  return { scan: { judge }, tally };
}

function selector(
  topic: Topic<unknown, unknown>,
  { ids, filter }: z.output<typeof selection>,
): (record: IncomingRecord) => boolean {
  const wantedIds = ids && new Set<string | undefined>(ids);
  return (record) => {
    if (wantedIds && !wantedIds.has(record.id)) return false;
    return !filter || checkAnswer(filter(toDeadLetter(topic, record)));
  };
}

function toDeadLetter({ options: { codec } }: Topic<unknown, unknown>, record: IncomingRecord): DeadLetter {
  const bytes = record.body && Buffer.from(record.body);
  let body: unknown;
  try {
    body = bytes && codec.decode(bytes);
  } catch {
    body = undefined;
  }
  const { id = '', key, properties } = record;
  const tag = properties?.[own.tag];
  return {
    ...deadLetterIn(properties)!,
    id,
    key,
    tag,
    timestamp: sentAt(record),
    properties: sendersProperties(properties),
    bytes,
    body,
  };
}

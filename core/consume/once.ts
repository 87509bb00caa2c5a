import { randomUUID } from 'node:crypto';
import { checkId } from '../limits.ts';
import { type Dedup, messageOf, toRedomqError } from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import type { Transactions } from '../transaction/transactions.ts';
import { ignore } from '../util/time.ts';
import { Undecodable } from './decode.ts';
import { Delivery, type Invoke } from './delivery.ts';
import type { ConsumerSettings } from './options.ts';
import type { RunningListeners } from './running-listeners.ts';

const day = 24 * 3_600_000;
/** How long a crashed listener's claim holds up the retry. A live one renews it. */
const claimTime = 10_000;

/** Another run has claimed the message, and may yet fail. No attempt is spent on waiting for it. */
export class ClaimedElsewhere extends Error {}

/** Claims the ids in the transaction that makes the effect, so that both happen or neither. */
export function throughInbox(
  next: Invoke,
  settings: ConsumerSettings,
  transactions: Transactions<unknown, never>,
  running: RunningListeners,
): Invoke {
  const { group, isolation, remember: retention = 14 * day } = settings;
  return (deliveries) => {
    const byId = firstOfEachId(deliveries, settings);
    const claim = { topic: deliveries[0]!.topic, group, ids: [...byId.keys()], retention };
    return transactions.run(async (tx, unit) => {
      const claimed = new Set(await unit.claim!(claim));
      if (claimed.size === 0) return;
      const fresh = claim.ids.filter((id) => claimed.has(id)).map((id) => byId.get(id)!);
      await running.time(fresh[0]!, () => next(fresh, tx), unit.sever);
    }, isolation && { isolation });
  };
}

/** Claims with an expiry, runs, and only then marks as done, so that no failure or crash swallows the retry. */
export function throughDedup(
  next: Invoke,
  settings: ConsumerSettings,
  dedup: Dedup,
  reporter: Reporter,
  running: RunningListeners,
): Invoke {
  const { group, remember = day } = settings;
  return async (deliveries) => {
    const holder = randomUUID();
    const byId = firstOfEachId(deliveries, settings);
    let entries = [...byId].map(([id, { topic }]) => ({ topic, group, id, holder }));
    const claim = () => entries.map((entry) => dedup.claim(entry, claimTime));
    try {
      const states = await Promise.all(claim());
      if (states.includes('busy')) throw new ClaimedElsewhere();
      entries = entries.filter((_, index) => states[index] === 'claimed');
      if (entries.length === 0) return;
      const fresh = entries.map(({ id }) => byId.get(id)!);
      using _renewal = setInterval(() => void Promise.allSettled(claim()), claimTime / 4).unref();
      await running.time(fresh[0]!, () => next(fresh), ignore);
    } catch (error) {
      await Promise.allSettled(entries.map((entry) => dedup.release(entry)));
      throw error;
    }
    // The effect has happened: a retry for the sake of the mark would repeat it.
    await Promise.all(entries.map((entry) => dedup.complete(entry, remember))).catch((error: unknown) => {
      reporter.error(toRedomqError(error, 'STORE_UNAVAILABLE', 'Cannot mark a message as done'));
    });
  };
}

function firstOfEachId(deliveries: readonly Delivery[], settings: ConsumerSettings): Map<string, Delivery> {
  const byId = new Map<string, Delivery>();
  for (const delivery of deliveries) byId.getOrInsert(stableId(delivery, settings), delivery);
  return byId;
}

function stableId(message: Delivery, { idOf }: ConsumerSettings): string {
  try {
    const id = idOf ? idOf(message) : Delivery.jobOf(message).record.id;
    if (id === undefined && !idOf) throw new Error('it carries none, and the consumer has no idOf.');
    return checkId(Number.isSafeInteger(id) || typeof id === 'bigint' ? String(id) : id);
  } catch (cause) {
    throw new Undecodable(`The message has no id to tell a repeat by: ${messageOf(cause)}`, cause);
  }
}

import { randomUUID } from 'node:crypto';
import { checkId } from '../limits.ts';
import { type Dedup, type InboxClaim, messageOf, RedomqError, toRedomqError } from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import type { Transactions } from '../transaction/transactions.ts';
import { ignore } from '../util/time.ts';
import type { ListenerFunction } from './consumer.ts';
import { Undecodable } from './decode.ts';
import { Delivery } from './delivery.ts';
import type { ConsumerSettings } from './options.ts';

const day = 24 * 3_600_000;
/** How long a crashed listener's claim holds up the retry. A live one renews it. */
const claimTime = 10_000;

/** Another run has claimed the message, and may yet fail. No attempt is spent on waiting for it. */
export class ClaimedElsewhere extends Error {}

/** Claims the id in the transaction that makes the effect, so that both happen or neither. */
export function throughInbox(
  listener: ListenerFunction,
  settings: ConsumerSettings,
  transactions: Transactions<unknown, never>,
): ListenerFunction {
  const { group, isolation, remember: retention = 14 * day } = settings;
  return (message) => {
    const claim: InboxClaim = { topic: message.topic, group, ids: [stableId(message, settings)], retention };
    return transactions.run(async (tx, unit) => {
      if ((await unit.claim!(claim)).length === 0) return;
      await listener(message, tx);
      // The core counts this run as failed or superseded, so it must leave no effect.
      Delivery.throwIfAborted(message);
    }, isolation && { isolation });
  };
}

/** Claims with an expiry, runs, and only then marks as done, so that no failure or crash swallows the retry. */
export function throughDedup(
  listener: ListenerFunction,
  settings: ConsumerSettings,
  dedup: Dedup,
  reporter: Reporter,
): ListenerFunction {
  const { group, remember = day } = settings;
  return async (message) => {
    const entry = { topic: message.topic, group, id: stableId(message, settings), holder: randomUUID() };
    const state = await dedup.claim(entry, claimTime);
    if (state === 'done') return;
    if (state === 'busy') throw new ClaimedElsewhere();
    const renewal = setInterval(() => void dedup.claim(entry, claimTime).catch(ignore), claimTime / 4).unref();
    try {
      Delivery.throwIfAborted(message);
      await listener(message);
      Delivery.throwIfAborted(message);
    } catch (error) {
      await dedup.release(entry).catch(ignore);
      throw error;
    } finally {
      clearInterval(renewal);
    }
    // The effect has happened: a retry for the sake of the mark would repeat it.
    await dedup.complete(entry, remember).catch((error: unknown) => {
      reporter.error(toRedomqError(error, 'STORE_UNAVAILABLE', 'Cannot mark a message as done'));
    });
  };
}

function stableId(message: Delivery, { idOf }: ConsumerSettings): string {
  try {
    if (!idOf && !Delivery.hasOwnId(message))
      throw new RedomqError('INVALID_MESSAGE', 'It carries none. Give the consumer idOf.');
    const id = idOf ? idOf(message) : message.id;
    return checkId(Number.isSafeInteger(id) || typeof id === 'bigint' ? String(id) : id);
  } catch (cause) {
    throw new Undecodable(`The message has no id to tell a repeat by: ${messageOf(cause)}`, cause);
  }
}

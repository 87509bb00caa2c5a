import { printable } from '../limits.ts';
import { type OpenStore, RedomqError, toRedomqError } from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import { pause } from '../util/time.ts';

/** A half message that is unsettled for this long has lost its process, and the relay sends its row. */
const promoteAfter = 10_000;
/** Well past the last check-back of a stock broker. */
const forgetSentAfter = 24 * 3_600_000;
/** Longer than a takeover, so that a restart is not reported. */
const unrelayedAfter = 15_000;
const batch = 1000;

export const halfExpiryInterval = 2000;

/** Runs a chore now and then after each interval. A failure shows in `health()` until the chore next succeeds. */
export async function repeat(
  chore: () => Promise<void>,
  interval: number,
  reporter: Reporter,
  signal: AbortSignal,
): Promise<void> {
  while (!signal.aborted) {
    try {
      await chore();
      reporter.recovered(chore);
    } catch (error) {
      reporter.degraded(chore, 'store', toRedomqError(error, 'STORE_UNAVAILABLE', 'Cannot tend the store'));
    }
    await pause(interval, signal);
  }
}

export async function promoteAbandonedHalves(
  store: OpenStore,
  destination: string,
  onPromoted: () => void,
): Promise<void> {
  for (let promoted = batch; promoted >= batch;) {
    promoted = await store.halves.expire(destination, promoteAfter, forgetSentAfter);
    if (promoted > 0) onPromoted();
  }
}

export async function pruneInbox(store: OpenStore, signal: AbortSignal): Promise<void> {
  while (!signal.aborted && (await store.pruneInbox(batch)) >= batch);
}

/** `relayed` is the destination that this process relays itself: while it cannot, it says why elsewhere. */
export async function reportUnrelayed(
  store: OpenStore,
  relayed: string | undefined,
  reporter: Reporter,
): Promise<void> {
  const unrelayed = (await store.outbox.backlogs(1))
    .filter(({ destination, relays, age }) => relays === 0 && age > unrelayedAfter && destination !== relayed)
    .map(({ destination }) => printable(destination, 255));
  if (unrelayed.length === 0) return reporter.recovered(store);
  const message = `No process relays the outbox rows for ${unrelayed.join(', ')}. Start one with that destination, or call mq.outbox.reassign.`;
  reporter.failing(store, 'outbox', new RedomqError('OUTBOX_UNRELAYED', message));
}

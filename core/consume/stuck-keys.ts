import type { HeldKey, Problem } from '../api/index.ts';
import { quote } from '../limits.ts';
import { messageOf, RedomqError } from '../ports/index.ts';
import { Delivery } from './delivery.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Job } from './job.ts';

/** The keys that a listener or a retry holds, the longest held first. */
export function heldKeys({ running, outcomes: { holds } }: Dispatcher): HeldKey[] {
  const now = performance.now();
  const held = new Map<Job, HeldKey>();
  const describe = (message: Delivery, state: HeldKey['state'], since: number, lastError: unknown): HeldKey => {
    return { key: message.key, message, attempt: message.attempt, state, lastError, age: Math.round(now - since) };
  };
  for (const [job, { delivery, isDeadLettering, since, error }] of holds) {
    held.set(job, describe(delivery, isDeadLettering ? 'dead-lettering' : 'retrying', since, error));
  }
  for (const { deliveries, started } of running.all) {
    for (const delivery of deliveries) {
      const job = Delivery.jobOf(delivery);
      const hold = holds.get(job);
      if (!job.tenure.hasEnded) held.set(job, describe(delivery, 'running', hold?.since ?? started, hold?.error));
    }
  }
  return [...held.values()].sort((a, b) => b.age - a.age);
}

/** Dead-letters the held message with this id. Resolves to whether it did. */
export async function skipMessage(dispatcher: Dispatcher, id: string): Promise<boolean> {
  const { running, outcomes } = dispatcher;
  const delivery = heldKeys(dispatcher).find(({ message }) => message.id === id)?.message as Delivery | undefined;
  if (!delivery) return false;
  const job = Delivery.jobOf(delivery);
  const skipped = new RedomqError('ABORTED', 'The message was skipped with consumer.skip().');
  const hold = outcomes.holds.get(job) ?? outcomes.hold(delivery, skipped);
  if (job.fate || hold.isDeadLettering) return hold.end.promise;

  job.fate = { reason: 'skipped', error: hold.error };
  const run = running.all.find(({ deliveries }) => deliveries.includes(delivery));
  if (run) {
    running.interrupt(run, skipped);
  } else if (job.tenure.allows(job) && outcomes.recall(job, hold)) {
    job.tenure.start(job);
    outcomes.deadLetter(job, job.fate);
  }
  return hold.end.promise;
}

/** The partitions where nothing more can start until a message that has failed is through. */
export function stalledPartitions({ outcomes, source }: Dispatcher): Problem[] {
  return [...outcomes.holds]
    .filter(([job]) => job.tenure.isStalledBy(job))
    .map(([{ id, tenure }, { error, since }]) => {
      const message = `The window of partition ${tenure.partition} is full behind message ${quote(id)}, which is being retried: ${messageOf(error)}. Mend the cause, or call consumer.skip(id).`;
      return {
        source,
        error: new RedomqError('WINDOW_FULL', message, { cause: error }),
        since: Math.round(Date.now() - (performance.now() - since)),
      };
    });
}

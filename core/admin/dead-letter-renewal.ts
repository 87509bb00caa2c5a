import { detached } from '../ambient.ts';
import type { Topic } from '../api/index.ts';
import { toRedomqError } from '../ports/index.ts';
import type { Runtime } from '../runtime.ts';
import { pause } from '../util/time.ts';
import { Shelf } from './shelf.ts';

/** Where the broker deletes by age whatever a topic asks for, writes a group's dead letters anew well before that. */
export function renewDeadLetters(
  runtime: Runtime,
  topic: Topic<unknown, unknown>,
  group: string,
  signal: AbortSignal,
): Promise<void> {
  const { supervisor, reporter } = runtime;
  const retention = supervisor.capabilities?.maxRetention;
  if (retention === undefined) return Promise.resolve();
  const shelf = new Shelf(runtime, topic, group);
  const interval = Math.min(retention / 12, 3_600_000);
  return detached(async () => {
    // Soon, for members that live briefly; at random, so that those which started together do not all look together.
    await pause(Math.min(interval, 60_000) * (0.5 + Math.random() / 2), signal);
    while (!signal.aborted) {
      try {
        const link = await supervisor.whenLinked(signal);
        await shelf.scan(
          { begins: ({ timestamp }) => Date.now() - timestamp > retention / 3, judge: () => 'keep' },
          link,
          signal,
        );
        reporter.recovered(shelf);
      } catch (error) {
        const problem = toRedomqError(error, 'BROKER_UNAVAILABLE', 'Cannot renew dead letters');
        if (!signal.aborted) reporter.degraded(shelf, `dead letters ${topic.name}/${group}`, problem);
      }
      await pause(interval * (0.5 + Math.random() / 2), signal);
    }
    reporter.recovered(shelf);
  });
}

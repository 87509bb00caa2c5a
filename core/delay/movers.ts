import { once } from 'node:events';
import { detached } from '../ambient.ts';
import type { Topic } from '../api/index.ts';
import { delayTopic } from '../own-topics.ts';
import type { RedomqError } from '../ports/index.ts';
import type { Runtime } from '../runtime.ts';
import { deadline } from '../util/time.ts';
import { Mover } from './mover.ts';

/** How often consumers look whether someone has begun to delay messages. It bounds how late the very first can be. */
const lookInterval = 400;
/** After a look that the broker's rights forbid. */
const lookIntervalAfterRefusal = 15_000;
const leaveTimeout = 5000;

interface Served {
  readonly topic: Topic<unknown, unknown>;
  users: number;
  mover: Mover | undefined;
}

/** Runs one mover for each topic that this client serves, from when its delay topic exists. Until then none costs more than a look. */
export class DelayMovers {
  readonly #runtime: Runtime;
  /** By the name of the delay topic. */
  readonly #served = new Map<string, Served>();
  #isLookDue = false;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Serves the topic until the signal aborts, and resolves once that has ended. */
  async serve(topic: Topic<unknown, unknown>, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const { name } = delayTopic(topic);
    const served = this.#served.getOrInsert(name, { topic, users: 0, mover: undefined });
    served.users++;
    this.#lookAfter(0);
    await once(signal, 'abort');
    if (--served.users > 0) return;
    this.#served.delete(name);
    using limit = deadline(leaveTimeout, 'The mover did not drain in time.');
    await served.mover?.close(limit.signal);
  }

  /** For a process that is there to move: makes the delay topic, and fails if it cannot. */
  async serveNow(topic: Topic<unknown, unknown>, signal: AbortSignal): Promise<{ ended: Promise<void> }> {
    const levels = this.#runtime.topics.accessTo(delayTopic(topic));
    await levels.open(signal);
    const ended = this.serve(topic, signal);
    // Not left to the next look, whose timer would not keep the process alive.
    this.#startMover(levels.spec.name);
    return { ended };
  }

  #lookAfter(delay: number): void {
    if (this.#isLookDue) return;
    this.#isLookDue = true;
    detached(() => setTimeout(() => void this.#look(), delay).unref());
  }

  async #look(): Promise<void> {
    const names = [...this.#served].filter(([, { mover }]) => !mover).map(([name]) => name);
    const { link } = this.#runtime.supervisor;
    let interval = lookInterval;
    try {
      const found = names.length > 0 && link ? await link.connection.findTopics(names, link.signal) : [];
      for (const name of found) this.#startMover(name);
    } catch (error) {
      if (!(error as RedomqError).retryable && !link?.signal.aborted) interval = lookIntervalAfterRefusal;
    }
    this.#isLookDue = false;
    if (this.#served.values().some(({ mover }) => !mover)) this.#lookAfter(interval);
  }

  #startMover(name: string): void {
    const served = this.#served.get(name);
    if (!served || served.mover) return;
    served.mover = new Mover(this.#runtime, served.topic);
    served.mover.membership.joinInBackground();
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import { detached } from '../ambient.ts';
import type { Notifications } from '../ports/index.ts';
import { dispose } from '../supervise/supervisor.ts';
import { ignore, pause, recoveryDelay, settledOrAborted } from '../util/time.ts';

/** Commits this close together share a notification: the longer time once they come by the thousand a second. */
const quietTime = { least: 10, most: 50 };

/** Tells other processes' relays of commits. A failure only costs them a poll, so none is reported. */
export class Announcer {
  readonly #notifications: Notifications;
  readonly #destination: string;
  #commits = 0;
  #announcing: Promise<void> | undefined;

  constructor(notifications: Notifications, destination: string) {
    this.#notifications = notifications;
    this.#destination = destination;
  }

  get idle(): Promise<void> | undefined {
    return this.#announcing;
  }

  announce(): void {
    this.#commits++;
    this.#announcing ??= detached(() => this.#announceWhileDue());
  }

  /** Hears the others until the signal aborts. */
  async listen(onNotified: () => void, signal: AbortSignal): Promise<void> {
    for (let failures = 1; !signal.aborted; failures++) {
      const lost = Promise.withResolvers<void>();
      const listening = await this.#notifications.listen(this.#destination, onNotified, lost.resolve).catch(ignore);
      if (listening) {
        await settledOrAborted(lost.promise, signal);
        await dispose(listening);
      }
      await pause(recoveryDelay(failures), signal);
    }
  }

  async #announceWhileDue(): Promise<void> {
    while (this.#commits > 0) {
      const quiet = Math.min(Math.max(this.#commits, quietTime.least), quietTime.most);
      this.#commits = 0;
      await this.#notifications.notify(this.#destination).catch(ignore);
      await sleep(quiet);
    }
    this.#announcing = undefined;
  }
}

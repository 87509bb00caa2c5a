import { setTimeout as sleep } from 'node:timers/promises';
import { detached } from '../ambient.ts';
import type { Notifications } from '../ports/index.ts';
import { dispose } from '../supervise/supervisor.ts';
import { ignore, pause, recoveryDelay, settledOrAborted } from '../util/time.ts';

/** Commits this close together share a notification. */
const quietTime = 10;

/** Tells other processes' relays of commits. A failure only costs them a poll, so none is reported. */
export class Announcer {
  readonly #notifications: Notifications;
  readonly #destination: string;
  #isDue = false;
  #announcing: Promise<void> | undefined;

  constructor(notifications: Notifications, destination: string) {
    this.#notifications = notifications;
    this.#destination = destination;
  }

  get idle(): Promise<void> | undefined {
    return this.#announcing;
  }

  announce(): void {
    this.#isDue = true;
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
    while (this.#isDue) {
      this.#isDue = false;
      await this.#notifications.notify(this.#destination).catch(ignore);
      await sleep(quietTime);
    }
    this.#announcing = undefined;
  }
}

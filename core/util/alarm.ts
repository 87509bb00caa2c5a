import { detached } from '../ambient.ts';

/** One timer for many deadlines on the `performance.now()` clock. It rings at the earliest, and keeps no process alive. */
export class Alarm {
  readonly #ring: () => void;
  #at = Infinity;
  #timer: NodeJS.Timeout | undefined;

  constructor(ring: () => void) {
    this.#ring = () => {
      this.#at = Infinity;
      ring();
    };
  }

  ringBy(deadline: number): void {
    if (deadline >= this.#at) return;
    clearTimeout(this.#timer);
    this.#at = deadline;
    this.#timer = detached(() => setTimeout(this.#ring, Math.max(1, Math.ceil(deadline - performance.now()))).unref());
  }

  cancel(): void {
    clearTimeout(this.#timer);
    this.#at = Infinity;
  }
}

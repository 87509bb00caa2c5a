const sliceLength = 25;

/**
 * Bounds how long a loop keeps the event loop from turning. Listeners that do no I/O would otherwise run a whole backlog
 * in one block, and starve the heartbeats and acks that keep their lease.
 */
export class TimeSlice {
  readonly #resume: () => void;
  #end: number | undefined;

  constructor(resume: () => void) {
    this.#resume = resume;
  }

  /** After `true`, `resume` is called once timers and sockets have had their turn. */
  isUsedUp(now: number): boolean {
    if (this.#end !== undefined) return now > this.#end;
    this.#end = now + sliceLength;
    setImmediate(this.#turned);
    return false;
  }

  readonly #turned = (): void => {
    if (performance.now() <= this.#end!) return void (this.#end = undefined);
    // Only a second immediate is sure to come after the timers, one of which may end a lease that has run out.
    setImmediate(() => {
      this.#end = undefined;
      this.#resume();
    });
  };
}

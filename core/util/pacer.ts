/** Lets a late timer catch up, without letting a quiet spell be saved up into a burst. */
const slack = 20;

/** Spreads work evenly at a rate, by giving each unit its time slot in advance. */
export class Pacer {
  readonly #interval: number;
  #nextSlot = -Infinity;

  constructor(perSecond: number) {
    this.#interval = 1000 / perSecond;
  }

  /** When the next unit may go, on the `performance.now()` clock. */
  get nextSlot(): number {
    return this.#nextSlot;
  }

  spend(units: number, now: number): void {
    const isAfterQuiet = now - this.#nextSlot > slack;
    this.#nextSlot = (isAfterQuiet ? now : this.#nextSlot) + units * this.#interval;
  }
}

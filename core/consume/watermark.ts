import { Fifo } from '../util/fifo.ts';

export interface Slot<Receipt> {
  /** Counts from 0, in the order of `open`. */
  readonly index: number;
  readonly receipt: Receipt;
  isFinished: boolean;
}

/** Follows the finished prefix of work that finishes in any order. Only that prefix may be acknowledged. */
export class Watermark<Receipt> {
  readonly #slots = new Fifo<Slot<Receipt>>();
  #position = 0;
  #lastReceipt: Receipt | undefined;

  /** The length of the finished prefix. */
  get position(): number {
    return this.#position;
  }

  /** The receipt at the end of the finished prefix. */
  get lastReceipt(): Receipt | undefined {
    return this.#lastReceipt;
  }

  /** How many slots lie past the finished prefix, finished or not. */
  get span(): number {
    return this.#slots.length;
  }

  open(receipt: Receipt): Slot<Receipt> {
    const slot = { index: this.#position + this.#slots.length, receipt, isFinished: false };
    this.#slots.push(slot);
    return slot;
  }

  /** Returns whether the prefix grew. */
  finish(slot: Slot<Receipt>): boolean {
    slot.isFinished = true;
    if (slot.index !== this.#position) return false;
    while (this.#slots.peek()?.isFinished) {
      this.#lastReceipt = this.#slots.shift()!.receipt;
      this.#position++;
    }
    return true;
  }
}

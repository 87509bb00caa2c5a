import { RedomqError } from '../ports/index.ts';
import { Tally } from '../util/tally.ts';

const maxWaitingCalls = 100_000;
const waitingBytesPerBufferByte = 3;

/** Bounds the memory of a client's unsettled sends. Calls past the capacity wait behind the others, up to a limit. */
export class SendBuffer {
  readonly calls = new Tally();
  readonly #capacity: number;
  #bytes = 0;
  #waitingCalls = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /**
   * Returns whether the call counts as waiting. The verdict ignores the call's own size, so that a small send never
   * slips in behind a large one that was refused.
   */
  enter(bytes: number): boolean {
    const waits = this.#bytes >= this.#capacity;
    const isFull =
      this.#waitingCalls >= maxWaitingCalls || this.#bytes >= this.#capacity * (1 + waitingBytesPerBufferByte);
    if (waits && isFull) {
      throw new RedomqError(
        'BUFFER_FULL',
        `${this.calls.count} sends of ${this.#bytes} bytes are waiting for the broker. Await earlier sends, or raise sendBufferBytes.`,
        { stored: 'no' },
      );
    }
    this.#bytes += bytes;
    if (waits) this.#waitingCalls++;
    this.calls.begin();
    return waits;
  }

  /** For a call that waits elsewhere first. Returns the function that gives the room back. */
  reserve(bytes: number): () => void {
    const waits = this.enter(bytes);
    return () => {
      this.release(bytes);
      this.leave(waits);
    };
  }

  release(bytes: number): void {
    this.#bytes -= bytes;
  }

  leave(waited: boolean): void {
    if (waited) this.#waitingCalls--;
    this.calls.end();
  }
}

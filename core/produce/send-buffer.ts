import { RedomqError } from '../ports/index.ts';
import { Tally } from '../util/tally.ts';
import type { Outgoing } from './outgoing.ts';

const maxWaitingCalls = 100_000;
/** About what the objects behind one unsettled record take, which for small messages is more than their bytes. */
const overheadPerRecord = 700;
const waitingBytesPerBufferByte = 3;

/** Bounds the memory of a client's unsettled sends. Calls past the capacity wait behind the others, up to a limit. */
export class SendBuffer {
  readonly calls = new Tally();
  readonly #capacity: number;
  #bytes = 0;
  #records = 0;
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
  enter(records: readonly Outgoing[]): boolean {
    const used = this.#bytes + this.#records * overheadPerRecord;
    const waits = used >= this.#capacity;
    const isFull = this.#waitingCalls >= maxWaitingCalls || used >= this.#capacity * (1 + waitingBytesPerBufferByte);
    if (waits && isFull) {
      throw new RedomqError(
        'BUFFER_FULL',
        `${this.calls.count} sends of ${this.#bytes} bytes are waiting for the broker. Await earlier sends, or raise sendBufferBytes.`,
        { stored: 'no' },
      );
    }
    for (const { size } of records) this.#bytes += size;
    this.#records += records.length;
    if (waits) this.#waitingCalls++;
    this.calls.begin();
    return waits;
  }

  /** For a call that waits elsewhere first. Returns the function that gives the room back. */
  reserve(records: readonly Outgoing[]): () => void {
    const waits = this.enter(records);
    let isHeld = true;
    return () => {
      if (!isHeld) return;
      isHeld = false;
      for (const record of records) this.release(record);
      this.leave(waits);
    };
  }

  release({ size }: Outgoing): void {
    this.#bytes -= size;
    this.#records--;
  }

  leave(waited: boolean): void {
    if (waited) this.#waitingCalls--;
    this.calls.end();
  }
}

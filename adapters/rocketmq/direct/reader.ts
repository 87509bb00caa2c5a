import { type Lease, type PartitionSink, RedomqError, type Sink } from '../../../core/ports/index.ts';
import { asRedomqError, leaseLost } from '../errors.ts';
import { toRecord } from '../message.ts';
import { FETCH_MESSAGES, POLL_MS } from '../transport.ts';
import type { Brokers } from './brokers.ts';
import { Hold } from './hold.ts';
import type { Fetched, QueueCalls } from './queue-calls.ts';

/** The broker misses a message that arrives just as a poll is parked, which is likeliest right after another. */
const FIRST_POLL_MS = 150;
/** Most messages are acknowledged sooner than this, and reading ahead would only fetch the next one twice. */
const READ_AHEAD_AFTER_MS = 5;
const GAP_CHECK_MS = 60_000;

export interface ReaderOptions {
  readonly partition: number;
  readonly calls: QueueCalls;
  readonly sink: Sink;
  /** For messages: the topic and the group. */
  readonly label: string;
  /** It reads for an owner that has stalled, and ends when it finds the queue empty or locked. */
  readonly standIn: boolean;
  /** It has ended by itself, and its lease with it. */
  ended(error?: RedomqError): void;
}

/** One lease: takes the queue's lock whenever there are messages, and reads ahead while it has it. */
export class Reader implements Lease<number> {
  readonly partition: number;
  readonly #options: ReaderOptions;
  readonly #calls: QueueCalls;
  #sink: PartitionSink<number> | undefined;
  #hold: Hold | undefined;
  #paused = false;
  #reading = true;
  #spent = false;
  #poppedAt = -Infinity;
  /** Ends the loop's current wait, for it to look again. */
  #wake = () => {};

  constructor(options: ReaderOptions) {
    this.partition = options.partition;
    this.#options = options;
    this.#calls = options.calls;
  }

  start(): void {
    if (!this.#options.standIn) this.#sink = this.#options.sink.assigned(this);
    this.#read().catch(this.#lose);
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    if (!this.#paused) return;
    this.#paused = false;
    this.#wake();
  }

  async ack(offset: number, confirm = false): Promise<void> {
    const hold = this.#hold;
    if (this.#spent || !hold) throw leaseLost('its lease has ended');
    try {
      await hold.ack(offset);
      // The broker answers success to an acknowledgement that it ignores, as under a lost lock or after a reset.
      const ignored = confirm && ((await this.#calls.offsets.position()) ?? 0) <= offset;
      if (ignored) throw leaseLost('the broker ignored an acknowledgement');
    } catch (thrown) {
      this.#lose(thrown);
      throw asRedomqError(thrown);
    }
    if (hold.released) this.#wake();
  }

  /** To be called about once a second. */
  keep(): void {
    if (!this.#spent && this.#hold?.released === false) this.#hold.keep().catch(this.#lose);
  }

  /** A planned handover. */
  async handOver(): Promise<void> {
    this.#stopReading();
    await this.#sink?.drain();
    if (this.#spent) return;
    this.#spent = true;
    await this.#hold?.giveBack();
  }

  /** After the member's own sockets were closed. A poll may have been granted just then, unheard. */
  async leave(through: Brokers): Promise<void> {
    this.#stopReading();
    this.#spent = true;
    await (this.#hold?.released === false ? this.#hold.giveBack(through) : this.#calls.giveBack(through));
  }

  async #read(): Promise<void> {
    for (let pollMs = FIRST_POLL_MS; await this.#mayFetch();) {
      if (performance.now() - this.#poppedAt > GAP_CHECK_MS) await this.#reportGap();
      this.#poppedAt = performance.now();
      const popped = await this.#calls.pop(FETCH_MESSAGES, this.#options.standIn ? 0 : pollMs);
      if (popped) {
        const hold = new Hold(this.#calls, popped);
        if (!this.#reading) return hold.giveBack();
        this.#hold = hold;
        await hold.keep();
        this.#deliver(popped);
        await this.#readAhead(hold);
        pollMs = FIRST_POLL_MS;
      } else if (this.#options.standIn) {
        await this.handOver();
        return this.#options.ended();
      } else pollMs = Math.min(pollMs * 4, POLL_MS);
    }
  }

  async #readAhead(hold: Hold): Promise<void> {
    if (hold.next === hold.end) {
      using _ = setTimeout(() => this.#wake(), READ_AHEAD_AFTER_MS);
      await this.#woken();
    }
    let pulling: Promise<Fetched | 'moved'> | undefined;
    while (this.#reading && !hold.released) {
      if (!this.#paused) pulling ??= this.#calls.pull(hold.next);
      const fetched = await this.#woken(pulling);
      if (!fetched) continue;
      pulling = undefined;
      if (fetched === 'moved') throw leaseLost('its messages were removed, or the group was reset');
      if (fetched.messages.length > 0 && this.#reading && (await hold.extend(fetched))) this.#deliver(fetched);
    }
  }

  #deliver({ messages }: Fetched): void {
    if (!this.#reading) return;
    this.#sink ??= this.#options.sink.assigned(this);
    this.#sink.deliver(messages.map((message) => toRecord(message, message.offset)));
  }

  async #mayFetch(): Promise<boolean> {
    while (this.#reading && this.#paused) await this.#woken();
    return this.#reading;
  }

  /** Settles like `work`, or with nothing on being woken first. */
  #woken<T>(work?: Promise<T>): Promise<T | undefined> {
    const { promise, resolve, reject } = Promise.withResolvers<T | undefined>();
    this.#wake = () => resolve(undefined);
    work?.then(resolve, reject);
    return promise;
  }

  /** The broker skips what has expired without a word. */
  async #reportGap(): Promise<void> {
    const { offsets } = this.#calls;
    const [position, start] = await Promise.all([offsets.position(), offsets.start()]);
    if (position === undefined || position >= start) return;
    const message = `${start - position} messages in partition ${this.partition} of ${this.#options.label} expired unread. Consume sooner, or raise fileReservedTime on the brokers.`;
    this.#options.sink.report(new RedomqError('RETENTION_GAP', message));
  }

  #stopReading(): void {
    this.#reading = false;
    this.#wake();
  }

  readonly #lose = (thrown: unknown): void => {
    if (this.#spent) return;
    this.#spent = true;
    this.#stopReading();
    this.#sink?.lost();
    this.#options.ended(asRedomqError(thrown));
  };
}

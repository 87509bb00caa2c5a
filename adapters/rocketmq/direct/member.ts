import { randomUUID } from 'node:crypto';
import type { RedomqError, Sink } from '../../../core/ports/index.ts';
import { asRedomqError } from '../errors.ts';
import { linger } from '../linger.ts';
import { brokersOf, type Member, type Queue, type Route } from '../transport.ts';
import type { Brokers } from './brokers.ts';
import { QueueCalls } from './queue-calls.ts';
import { Reader } from './reader.ts';
import { Roster } from './roster.ts';

interface Seat {
  readonly reader: Reader;
  readonly standIn: boolean;
  leaving: boolean;
}

const TICK_MS = 1000;
const TICKS_PER_REVIEW = 5;

/**
 * The POP lock alone keeps a queue to one member at a time, but a member with a backlog would never let go of it. So
 * members also divide the partitions by the broker's list of them. That list only says who should ask: it may be wrong.
 */
export class DirectMember implements Member {
  readonly #shared: Brokers;
  /** The broker knows a member by its socket, and drops its parked polls when that closes. */
  readonly #own: Brokers;

  readonly #group: string;
  readonly #sink: Sink;
  readonly #roster: Roster;
  readonly #seats = new Map<number, Seat>();
  readonly #timer: NodeJS.Timeout;
  readonly #route: Route;
  #reviews: Promise<void> = Promise.resolve();
  #isReviewWaiting = false;
  #over = false;
  #leaving: Promise<void> | undefined;

  constructor(brokers: Brokers, route: Route, group: string, sink: Sink) {
    this.#shared = brokers;
    this.#own = brokers.another({ notice: () => this.#review(), lost: (error) => this.#fail(error) });

    this.#route = route;
    this.#group = group;
    this.#sink = sink;
    this.#roster = new Roster(this.#own, route.topic, group, randomUUID());
    let ticks = 0;
    this.#timer = setInterval(() => {
      for (const { reader } of this.#seats.values()) reader.keep();
      if (++ticks % TICKS_PER_REVIEW === 0) this.#review({ thorough: true });
    }, TICK_MS);
  }

  async join(): Promise<void> {
    const joins = brokersOf(this.#route).map((broker) => this.#takeShare(broker, false));
    const results = Promise.allSettled(joins);
    this.#reviews = results.then(() => {});
    const errors = (await results).flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
    if (errors.length === joins.length) throw errors[0];
    for (const error of errors) this.#trouble(error);
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#over = true;
    clearInterval(this.#timer);
    this.#own.close();
    return (this.#leaving ??= linger(this.#seats.values().map(({ reader }) => reader.leave(this.#shared))));
  }

  /** A thorough review also looks for stalled owners. */
  #review({ thorough = false } = {}): void {
    if (this.#over || this.#isReviewWaiting) return;
    this.#isReviewWaiting = true;
    this.#reviews = this.#reviews.then(async () => {
      this.#isReviewWaiting = false;

      await Promise.all(brokersOf(this.#route).map((broker) => this.#takeShare(broker, thorough).catch(this.#trouble)));
    });
  }

  async #takeShare(broker: string, thorough: boolean): Promise<void> {
    const isMine = await this.#roster.share(broker);
    const review = async (queue: Queue, partition: number) => {
      if (queue.broker !== broker) return;
      const mine = isMine(partition);
      const stalled = !mine && thorough && (await this.#roster.isStalled(queue));
      const seat = this.#seats.get(partition);
      if (!seat && (mine || stalled)) this.#seat(partition, queue, !mine);
      else if (seat && !mine && !seat.standIn) void this.#unseat(partition, seat);
    };
    await Promise.all(this.#route.queues.map(review));
  }

  #seat(partition: number, queue: Queue, standIn: boolean): void {
    if (this.#over) return;
    const calls = new QueueCalls(this.#own, this.#route.topic, this.#group, queue);
    const label = `"${this.#route.name}" for group "${this.#group}"`;
    const ended = async (error?: RedomqError) => {
      if (error) {
        this.#trouble(error);
        await linger([reader.leave(this.#shared)]);
      }
      if (this.#seats.get(partition)?.reader === reader) this.#seats.delete(partition);
      // Any other trouble waits for the timer, lest it spin.
      if (!error || error.code === 'LEASE_LOST') this.#review();
    };
    const reader = new Reader({ partition, calls, sink: this.#sink, label, standIn, ended: (e) => void ended(e) });
    this.#seats.set(partition, { reader, standIn, leaving: false });
    reader.start();
  }

  async #unseat(partition: number, seat: Seat): Promise<void> {
    if (seat.leaving) return;
    seat.leaving = true;
    await seat.reader.handOver().catch(this.#trouble);
    if (this.#seats.get(partition) === seat) this.#seats.delete(partition);
    this.#review();
  }

  /** What may pass, such as one broker of several being down, is tried again at the next review. */
  readonly #trouble = (thrown: unknown): void => {
    const error = asRedomqError(thrown);
    if (!error.retryable) this.#fail(error);
    else if (!this.#over) this.#sink.report(error);
  };

  #fail(error: RedomqError): void {
    if (this.#over) return;
    this.#over = true;
    this.#sink.failed(error);
  }
}

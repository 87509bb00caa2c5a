import type { RedomqError, Sink } from '../../core/ports/index.ts';
import { briefly, type Link } from './amqplib.ts';
import type { Control } from './control.ts';
import { translate } from './errors.ts';
import { Inlet, WINDOW, type Place } from './inlet.ts';
import type { Locks } from './locks.ts';
import type { QueueSet } from './names.ts';
import { priorities, takeSeat, type Seat } from './seats.ts';

const WATCH_INTERVAL = 500;
const LOOKS_PER_SURVEY = 10;
/** More than one, since a busy broker may be slow to deliver. */
const LOOKS_UNTIL_OUTRANKED = 3;
/** The broker does not tell that an idle partition has moved, so it counts as held only for this long. */
const LOOKS_UNTIL_RELEASE = 60;

export interface Lines {
  readonly link: Link;
  readonly control: Control;
  readonly locks: Locks;
}

interface Watch {
  progress: number;
  /** Since the last progress: the looks that found it idle, and those that found messages waiting. */
  quiet: number;
  passedOver: number;
  busy: boolean;
}

/** One subscription. It consumes every partition, and the broker picks by priority which of them it is given. */
export class Member implements AsyncDisposable {
  readonly #lines: Lines;
  readonly #set: QueueSet;
  readonly #sink: Sink;
  readonly #inlets = new Map<Inlet, Watch>();
  #seat: Seat | undefined;
  #timer: NodeJS.Timeout | undefined;
  #ended = false;

  constructor(lines: Lines, set: QueueSet, sink: Sink) {
    this.#lines = lines;
    this.#set = set;
    this.#sink = sink;
  }

  async join(partitions: number): Promise<void> {
    this.#seat = await takeSeat(this.#lines.locks, this.#set);
    if (this.#ended) return this[Symbol.asyncDispose]();
    const ranks = priorities(this.#seat?.number, partitions);
    await Promise.all(ranks.map((priority, p) => this.#open({ queue: this.#set.queue(p), partition: p, priority })));
    let looks = 0;
    if (!this.#ended) this.#timer = setInterval(() => this.#look(++looks % LOOKS_PER_SURVEY === 0), WATCH_INTERVAL);
  }

  async #open(place: Place): Promise<void> {
    if (this.#ended) return;
    const inlet = new Inlet(place, {
      assigned: (lease) => this.#sink.assigned(lease),
      failed: (error) => this.#fail(error),
    });
    this.#inlets.set(inlet, { progress: 0, quiet: 0, passedOver: 0, busy: false });
    await inlet.open(this.#lines.link);
  }

  #look(survey: boolean): void {
    const fail = (thrown: unknown) => this.#fail(translate(thrown, `Cannot consume from "${this.#set.exchange}"`));
    for (const [inlet, watch] of this.#inlets) {
      const { progress, unacknowledged } = inlet;
      if (progress !== watch.progress) Object.assign(watch, { progress, quiet: 0, passedOver: 0 });
      else if (unacknowledged === 0) {
        if (++watch.quiet === LOOKS_UNTIL_RELEASE) inlet.release().catch(fail);
      } else if (unacknowledged < WINDOW && !watch.busy) this.#yieldIfOutranked(inlet, watch).catch(fail);
    }
    if (survey) this.#survey().catch(fail);
  }

  /**
   * When a member of higher priority joins, the broker tells nobody: it delivers no more until this one has acknowledged
   * all. Behind a key in back-off that would stop the whole partition. It shows as messages that wait in spite of room.
   */
  async #yieldIfOutranked(inlet: Inlet, watch: Watch): Promise<void> {
    const { progress, place } = inlet;
    watch.busy = true;
    const { messageCount } = await this.#lines.control.call((channel) => channel.checkQueue(place.queue));
    const isPassedOver = messageCount > 0 && inlet.progress === progress;
    if (isPassedOver && ++watch.passedOver >= LOOKS_UNTIL_OUTRANKED) {
      await inlet.handOver();
      this.#inlets.delete(inlet);
      await this.#open(place);
    }
    watch.busy = false;
  }

  /** Nothing else tells a consumer that its group is cut off from the topic. */
  #survey(): Promise<void> {
    return this.#lines.control.call(async (channel) => {
      await channel.checkExchange(this.#set.topicExchange);
      await channel.checkExchange(this.#set.exchange);
    });
  }

  #fail(error: RedomqError): void {
    if (this.#ended) return;
    this.#end();
    this.#sink.failed(error);
  }

  #end(): void {
    this.#ended = true;
    clearInterval(this.#timer);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#end();
    const seat = this.#seat;
    this.#seat = undefined;
    await Promise.all([
      ...this.#inlets.keys().map((inlet) => inlet.close()),
      seat && briefly(seat.lock[Symbol.asyncDispose]()),
    ]);
  }
}

import { RedomqError, type IncomingRecord, type PartitionSink, type Sink } from '../../core/ports/index.ts';
import { ackThrough, closeChannel, type Channel, type Delivery, type Link } from './amqplib.ts';
import { translate } from './errors.ts';
import { toRecord } from './headers.ts';

/**
 * The prefetch, and part of the format: a member with a smaller one would take only some of what another left, and on
 * leaving put them back behind the rest.
 */
export const WINDOW = 256;

export interface Place {
  readonly queue: string;
  readonly partition: number;
  readonly priority: number;
}

const LOWEST_PRIORITY = -(2 ** 31);

const nothing = () => {};

/**
 * One member's channel to one partition. The broker delivers to one member only, and moves on to another once that one
 * has acknowledged all or closed its channel. Cancelling its consumer or nacking would reorder, so neither is done.
 */
export class Inlet {
  readonly place: Place;
  /** Delivery tags, which count from 1. */
  #delivered = 0;
  #acked = 0;
  readonly #sink: Pick<Sink, 'assigned' | 'failed'>;
  #channel: Channel | undefined;
  #lease: PartitionSink<number> | undefined;
  #arrived: IncomingRecord<number>[] = [];
  #draining = false;
  #closed = false;

  constructor(place: Place, sink: Pick<Sink, 'assigned' | 'failed'>) {
    this.place = place;
    this.#sink = sink;
  }

  get unacknowledged(): number {
    return this.#delivered - this.#acked;
  }

  /** Changes with every delivery and every ack. */
  get progress(): number {
    return this.#delivered + this.#acked;
  }

  async open(link: Link): Promise<void> {
    const { queue, priority } = this.place;
    const channel = await link.openChannel((reason) => this.#fail(translate(reason, `Cannot consume "${queue}"`)));
    if (this.#closed) return closeChannel(channel);
    this.#channel = channel;
    await channel.prefetch(WINDOW);
    await channel.consume(queue, (delivery) => this.#receive(delivery), { priority });
    // The broker answers a consume before the queue has heard of it, and the next call only after.
    await channel.checkQueue(queue);
  }

  /** Ends the lease in good order. If more is delivered, that starts a new one. */
  async release(): Promise<void> {
    await this.#drain();
    this.#draining = false;
    this.#flush();
  }

  /** Ends the lease in good order, and gives back all that it has not finished. */
  async handOver(): Promise<void> {
    await this.#drain();
    await this.close();
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    if (this.#channel) await closeChannel(this.#channel);
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    await this.#lease?.drain();
    this.#lease = undefined;
  }

  #receive(delivery: Delivery | null): void {
    if (delivery) {
      this.#delivered = delivery.fields.deliveryTag;
      // All that one read of the socket brought goes over together.
      if (this.#arrived.push(toRecord(delivery)) === 1) queueMicrotask(() => this.#flush());
      return;
    }
    const message = `The queue "${this.place.queue}" was deleted, with any messages in it.`;
    this.#fail(new RedomqError('GROUP_NOT_FOUND', message, { retryable: true }));
  }

  #flush(): void {
    if (this.#closed || this.#draining || this.#arrived.length === 0) return;
    const records = this.#arrived;
    this.#arrived = [];
    // The broker stops at the window by itself, and has no other way to pause that keeps the partition.
    const { partition } = this.place;
    this.#lease ??= this.#sink.assigned({
      partition,
      ack: (tag, confirm) => this.#ack(tag, confirm),
      pause: nothing,
      resume: nothing,
    });
    this.#lease.deliver(records);
  }

  async #ack(tag: number, confirm = false): Promise<void> {
    const { queue } = this.place;
    if (this.#closed) throw new RedomqError('LEASE_LOST', `This member no longer holds "${queue}".`);
    const channel = this.#channel!;
    try {
      // The broker closes the channel over a tag that it has had before.
      if (tag > this.#acked) ackThrough(channel, tag);
      this.#acked = Math.max(tag, this.#acked);
      if (!confirm) return;
      // An ack has no reply. The cancel of a consumer that never gets a turn has one, and follows it in the queue's log.
      const { consumerTag } = await channel.consume(queue, nothing, { priority: LOWEST_PRIORITY });
      await channel.cancel(consumerTag);
    } catch (thrown) {
      throw translate(thrown, `Cannot acknowledge on "${queue}"`);
    }
  }

  #fail(error: RedomqError): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#lease?.lost();
    // Later, since amqplib is still in the middle of what it is reporting.
    queueMicrotask(() => void (this.#channel && closeChannel(this.#channel)));
    this.#sink.failed(error);
  }
}

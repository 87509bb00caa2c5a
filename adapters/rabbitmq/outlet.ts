import { abortError, type OutgoingRecord } from '../../core/ports/index.ts';
import type { FrameChannel, Link } from './amqplib.ts';
import { Confirms, fates } from './confirms.ts';
import { FrameEncoder } from './frames.ts';

/** A confirm channel that serves one topic, so that an error which closes it fails no other topic's sends. */
export class Outlet {
  readonly #confirms = new Confirms();
  /** Partitions whose queues took the last record that they were sent. */
  readonly #accepting = new Set<number>();
  readonly #opened: Promise<void>;
  #wire: { readonly channel: FrameChannel; readonly encoder: FrameEncoder } | undefined;
  #closedBy: { readonly reason: unknown } | undefined;

  constructor(link: Link, exchange: string) {
    const closed = (reason: unknown) => {
      this.#closedBy = { reason };
      this.#confirms.abandon();
    };
    this.#opened = link
      .openFrameChannel({
        confirmed: (tag, multiple, stored) => this.#confirms.confirmed(tag, multiple, stored),
        returned: (routingKey) => this.#confirms.returned(Number(routingKey)),
        closed,
      })
      .then((channel) => {
        this.#wire = { channel, encoder: new FrameEncoder(exchange, channel.number, channel.frameMax) };
      }, closed);
  }

  get closedBy(): { readonly reason: unknown } | undefined {
    return this.#closedBy;
  }

  /**
   * Resolves to the fate of each record. The broker refuses messages one by one, and would take a key's next as soon as
   * the trouble ends. So a partition that is not known to accept gets one record, and the others only once that is in.
   */
  async publish(records: readonly OutgoingRecord[], signal: AbortSignal): Promise<Uint8Array> {
    if (records.every(({ partition }) => this.#accepting.has(partition))) return this.#write(records, signal);
    await this.#opened;
    const all = new Uint8Array(records.length);
    const writeSome = async (indexes: number[]) => {
      const some = await this.#write(
        indexes.map((index) => records[index]!),
        signal,
      );
      for (const [position, index] of indexes.entries()) all[index] = some[position]!;
    };
    const byPartition = Map.groupBy(records.keys(), (index) => records[index]!.partition);
    await writeSome(Array.from(byPartition.values(), ([first]) => first!));
    const rest: number[] = [];
    for (const [partition, [first, ...others]] of byPartition) {
      const fate = all[first!]!;
      if (fate === fates.stored) {
        this.#accepting.add(partition);
        rest.push(...others);
      } else for (const index of others) all[index] = fate;
    }
    if (rest.length > 0) await writeSome(rest);
    return all;
  }

  /** To be told of each partition that failed a record. */
  doubt(partition: number): void {
    this.#accepting.delete(partition);
  }

  #write(records: readonly OutgoingRecord[], signal: AbortSignal): Promise<Uint8Array> {
    // After an abort the lane's next batch may already be out.
    if (signal.aborted) throw abortError(signal);
    if (this.#closedBy || !this.#wire) return Promise.resolve(new Uint8Array(records.length));
    this.#wire.channel.write(this.#wire.encoder.encode(records));
    return this.#confirms.expect(records);
  }
}

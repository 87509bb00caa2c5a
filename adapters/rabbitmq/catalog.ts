import { z } from 'zod';
import { RedomqError } from '../../core/ports/index.ts';
import { closeChannel, type Delivery, type Link } from './amqplib.ts';
import type { Control } from './control.ts';
import { catalogStream } from './names.ts';

const entrySchema = z.object({ topic: z.string(), group: z.string().optional(), aside: z.boolean().optional() });
export type CatalogEntry = z.infer<typeof entrySchema>;

const MOST_CREDIT = 65_535;
const PRESUMED_EMPTY_AFTER = 1000;

const offsetOf = (delivery: Delivery) => Number(delivery.properties.headers?.['x-stream-offset']);

/**
 * The name of every topic and group that was ever begun, in a stream, since AMQP cannot list. Whether one exists now is
 * for its markers to say. Sending to and consuming from what exists never needs it.
 */
export class Catalog {
  readonly #control: Control;
  readonly #consuming: Link;
  readonly #publishing: Link;

  constructor(control: Control, consuming: Link, publishing: Link) {
    this.#control = control;
    this.#consuming = consuming;
    this.#publishing = publishing;
  }

  /** False if an alarm holds the entry up. It is then lost if the connection ends first. */
  async add(entry: CatalogEntry): Promise<boolean> {
    const stream = { arguments: { 'x-queue-type': 'stream' } };
    await this.#control.call((channel) => channel.assertQueue(catalogStream, stream));
    return this.#write(entry);
  }

  async #write(entry: Partial<CatalogEntry>): Promise<boolean> {
    // A new group may be what ends an alarm, so it does not wait for that. Its entry follows afterwards.
    const stored = await this.#publishing.unlessAlarmed(
      this.#publishing.publish('', catalogStream, Buffer.from(JSON.stringify(entry))),
    );
    if (stored === false)
      throw new RedomqError('BROKER_UNAVAILABLE', `RabbitMQ refused to write to "${catalogStream}".`);
    return stored === true;
  }

  async topics(): Promise<Set<string>> {
    return new Set((await this.#read()).map(({ topic }) => topic));
  }

  /** By name, whether the group stands aside. */
  async groups(topic: string): Promise<Map<string, boolean>> {
    const groups = new Map<string, boolean>();
    for (const entry of await this.#read()) {
      if (entry.topic === topic && entry.group !== undefined) groups.set(entry.group, entry.aside ?? false);
    }
    return groups;
  }

  async #read(): Promise<CatalogEntry[]> {
    if (!(await this.#control.hasQueue(catalogStream))) return [];
    const end = offsetOf((await this.#consume('last', () => true)).at(-1)!);
    const deliveries = await this.#consume('first', (delivery) => offsetOf(delivery) >= end);
    return deliveries.flatMap(({ content }) => parseEntry(content) ?? []);
  }

  /** A stream delivers by the chunk, so this also takes the rest of the chunk that has the last wanted entry. */
  async #consume(from: 'first' | 'last', isLast: (delivery: Delivery) => boolean): Promise<Delivery[]> {
    const deliveries: Delivery[] = [];
    const reached = Promise.withResolvers<void>();
    const channel = await this.#consuming.openChannel(reached.reject);
    const take = (delivery: Delivery | null) => {
      if (!delivery) return reached.resolve();
      if (deliveries.push(delivery) % 1000 === 0) channel.ack(delivery, true);
      if (isLast(delivery)) reached.resolve();
    };
    // An empty stream delivers nothing and does not say so. A blank entry gives it an end.
    const endIfEmpty = () => deliveries.length === 0 && void this.#write({}).catch(reached.reject);
    using _ = setTimeout(endIfEmpty, PRESUMED_EMPTY_AFTER);
    try {
      const [, { consumerTag }] = await Promise.all([
        channel.prefetch(MOST_CREDIT),
        channel.consume(catalogStream, take, { arguments: { 'x-stream-offset': from } }),
        reached.promise,
      ]);
      await channel.cancel(consumerTag);
      return deliveries;
    } finally {
      await closeChannel(channel);
    }
  }
}

/** What another program may have put there is passed over. */
function parseEntry(content: Buffer): CatalogEntry | undefined {
  try {
    return entrySchema.parse(JSON.parse(content.toString()));
  } catch {
    return undefined;
  }
}

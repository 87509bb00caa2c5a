import {
  allStored,
  RedomqError,
  type AppendFailure,
  type AppendFailures,
  type OutgoingRecord,
} from '../../core/ports/index.ts';
import type { Link } from './amqplib.ts';
import { fates } from './confirms.ts';
import { sizeLimitIn, translate } from './errors.ts';
import type { TopicNames } from './names.ts';
import { Outlet } from './outlet.ts';
import type { Topics } from './topics.ts';

/** With fewer, the broker idles between a lane's batches. With more, the batches are too small. */
export const APPEND_LANES = 4;
/** The broker works off a channel on one core. This divides the lanes, so that each keeps to one channel. */
const CHANNELS_PER_TOPIC = 2;

/** Appends batches, and finds out why when the broker will not have them. */
export class Publisher {
  /** Topics that were found to lack a part. Opening one mends it. */
  readonly damaged = new Set<string>();
  readonly #link: Link;
  readonly #topics: Topics;
  readonly #outlets = new Map<string, Outlet[]>();

  constructor(link: Link, topics: Topics) {
    this.#link = link;
    this.#topics = topics;
  }

  async append(names: TopicNames, records: readonly OutgoingRecord[], signal: AbortSignal): Promise<AppendFailures> {
    if (this.#link.alarm !== undefined) {
      const message = `RabbitMQ takes no messages while it is ${this.#link.alarm}. Clear that alarm, or the backlog.`;
      throw new RedomqError('BROKER_UNAVAILABLE', message, { stored: 'no' });
    }
    const outlet = this.#outlet(names.exchange, records[0]!.partition % CHANNELS_PER_TOPIC);
    const outcome = await outlet.publish(records, signal);
    if (!outcome.includes(fates.open) && !outcome.includes(fates.refused)) return allStored;

    // Whatever follows a failed record fails with it, so that a resend keeps the order.
    const failedPartitions = new Set<number>();
    const failed = [...records.entries()].filter(([index, { partition }]) => {
      if (outcome[index] !== fates.stored) failedPartitions.add(partition);
      return failedPartitions.has(partition);
    });
    for (const partition of failedPartitions) outlet.doubt(partition);
    const error = outlet.closedBy
      ? translate(outlet.closedBy.reason, `Cannot send to topic "${names.topic}"`)
      : await this.#whyRefused(names);
    return new Map(failed.map(([index, record]) => [index, failureOf(record, error)]));
  }

  #outlet(exchange: string, number: number): Outlet {
    const outlets = this.#outlets.getOrInsertComputed(exchange, () => []);
    const known = outlets[number];
    return known && !known.closedBy ? known : (outlets[number] = new Outlet(this.#link, exchange));
  }

  async #whyRefused(names: TopicNames): Promise<RedomqError> {
    const { topic } = names;
    // A user who may not read the catalog gets the general reason.
    const missing = await this.#topics.missingPart(names).catch(() => undefined);
    if (missing === undefined) {
      return new RedomqError(
        'BROKER_UNAVAILABLE',
        `RabbitMQ refused a message for topic "${topic}". Look for a queue of it that is full, without a majority of ` +
          'its nodes, or no longer bound.',
      );
    }
    this.damaged.add(topic);
    return new RedomqError(
      'TOPIC_NOT_FOUND',
      `Topic "${topic}" has lost "${missing}", so a group would miss the message. A client with autoCreate, or a ` +
        'member of that group, makes it anew. To be rid of the group, delete it.',
    );
  }
}

/** One oversized message closes the channel under the others, which are not to blame. */
function failureOf({ body }: OutgoingRecord, error: RedomqError): AppendFailure {
  const limit = sizeLimitIn(error);
  if (limit === undefined) return { error, stored: 'maybe' };
  if ((body?.length ?? 0) > limit) return { error, stored: 'no' };
  const message = 'RabbitMQ closed the channel over another message, which was too large.';
  return { error: new RedomqError('BROKER_UNAVAILABLE', message, { cause: error }), stored: 'maybe' };
}

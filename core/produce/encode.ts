import { randomUUIDv7 } from 'node:crypto';
import { isPromise } from 'node:util/types';
import type { MessageOptions, Topic } from '../api/index.ts';
import { waiting } from '../delay/levels.ts';
import { checkId, checkKey, checkProperties, invalidMessage, limits, quote, tagPattern } from '../limits.ts';
import { own } from '../own-properties.ts';
import { delayTopic } from '../own-topics.ts';
import { messageOf, RedomqError } from '../ports/index.ts';
import { checkSchema } from '../schema.ts';
import type { TopicAccess } from '../supervise/topic-access.ts';
import type { Topics } from '../supervise/topics.ts';
import { ignore } from '../util/time.ts';
import { Outgoing, type RecordFields } from './outgoing.ts';

/** Turns one topic's messages into records. */
export class Encoder {
  readonly access: TopicAccess;
  readonly #topic: Topic<unknown, unknown>;
  readonly #topics: Topics;
  #delayed: TopicAccess | undefined;

  constructor(topic: Topic<unknown, unknown>, topics: Topics) {
    this.access = topics.accessTo(topic);
    this.#topic = topic;
    this.#topics = topics;
  }

  /** Takes a snapshot of a message as bytes, or throws why it cannot be sent. */
  encode(value: unknown, options: MessageOptions): Outgoing {
    const fields = {
      body: this.#toBytes(value),
      id: options.id === undefined ? randomUUIDv7() : checkId(options.id),
      key: checkKey(options.key),
      timestamp: Date.now(),
      properties: checkProperties(options.properties),
    };
    const { delay, ttl = this.#topic.options.ttl, sequence, tag } = options;
    const isPlain = delay === undefined && ttl === undefined && sequence === undefined && tag === undefined;
    return isPlain ? new Outgoing(this.access, fields) : this.#withControls(fields, { delay, ttl, sequence, tag });
  }

  /** Throws if the topic's schema refuses the body. Returns a promise only if the schema is asynchronous. */
  validate(value: unknown): Promise<unknown> | undefined {
    const { name, options } = this.#topic;
    if (!options.schema) return undefined;
    const refuse = (cause: unknown) => {
      throw invalidMessage(`The body does not fit the schema of topic ${name}: ${messageOf(cause)}`, cause);
    };
    try {
      const checked = checkSchema(options.schema, value);
      return isPromise(checked) ? checked.catch(refuse) : undefined;
    } catch (cause) {
      return refuse(cause);
    }
  }

  #toBytes(value: unknown): Uint8Array {
    let body: Uint8Array;
    try {
      body = this.#topic.options.codec.encode(value);
    } catch (cause) {
      throw invalidMessage(`The body cannot be encoded for topic ${this.#topic.name}: ${messageOf(cause)}`, cause);
    }
    const { maxBodyBytes } = this.access.spec;
    if (body.length <= maxBodyBytes) return body;
    const message = `The body is ${body.length} bytes; the limit is ${maxBodyBytes}. Send less, or raise maxBodyBytes.`;
    throw new RedomqError('MESSAGE_TOO_LARGE', message, { stored: 'no' });
  }

  #firstDelay(): TopicAccess {
    // The topic's declared groups must exist by the time the message falls due, and its mover may not know of them.
    this.access.open(new AbortController().signal).catch(ignore);
    return this.#topics.accessTo(delayTopic(this.#topic));
  }

  #withControls(fields: RecordFields, controls: MessageOptions): Outgoing {
    checkControls(controls, fields.key);
    const { delay = 0, ttl, sequence, tag } = controls;
    const { id, key, body, timestamp } = fields;
    const properties = { ...fields.properties };
    if (ttl !== undefined)
      properties[own.expires] = String(Math.min(timestamp + Math.ceil(ttl), Number.MAX_SAFE_INTEGER));
    if (sequence !== undefined) properties[own.sequence] = String(sequence);
    if (tag !== undefined) properties[own.tag] = tag;
    if (delay === 0) return new Outgoing(this.access, { ...fields, properties });

    properties[own.sent] = String(timestamp);
    this.#delayed ??= this.#firstDelay();
    // The clock is read in whole milliseconds, rounded down, and a message is never early.
    return new Outgoing(
      this.#delayed,
      waiting({ id, body, properties }, key, timestamp, timestamp + Math.ceil(delay) + 1),
    );
  }
}

function checkControls({ delay = 0, ttl = Infinity, sequence, tag }: MessageOptions, key: string | undefined): void {
  if (typeof delay !== 'number' || !(delay >= 0 && delay <= limits.delay)) {
    throw refusal(`The delay must be a number of milliseconds from 0 to ${limits.delay}, which is 366 days.`);
  }
  if (typeof ttl !== 'number' || !(ttl > 0))
    throw refusal('The ttl must be a positive number of milliseconds, or Infinity.');
  if (ttl <= delay)
    throw refusal(`Both count from the send, so a ttl of ${ttl} ms would run out before a delay of ${delay} ms.`);
  if (sequence !== undefined && !(Number.isSafeInteger(sequence) && sequence >= 0)) {
    throw refusal('The sequence must be a whole number from 0.');
  }
  if (sequence !== undefined && key === undefined)
    throw refusal('A sequence numbers the messages of one key, so it needs a key.');
  if (tag !== undefined && !(typeof tag === 'string' && tagPattern.test(tag))) {
    throw refusal('A tag must be 1 to 128 letters, digits and "._:/-".');
  }
}

export function refusal(message: string): RedomqError {
  return new RedomqError('INVALID_OPTION', message, { stored: 'no' });
}

/** By hand, since a schema's parse would cost more than the rest of the send. */
export function checkOptionNames(options: unknown, known: ReadonlySet<string>): void {
  if (typeof options !== 'object' || options === null)
    throw refusal(`Expected an object with ${[...known].join(', ')}.`);
  for (const name in options) {
    if (!known.has(name))
      throw refusal(`Unknown option ${quote(name)}. The options here are ${[...known].join(', ')}.`);
  }
}

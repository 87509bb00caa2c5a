import { randomUUIDv7 } from 'node:crypto';
import { isPromise } from 'node:util/types';
import type { MessageOptions, Topic } from '../api/index.ts';
import { checkId, checkKey, checkProperties, invalidMessage, quote } from '../limits.ts';
import { messageOf, RedomqError } from '../ports/index.ts';
import { checkSchema } from '../schema.ts';
import type { TopicAccess } from '../supervise/topic-access.ts';
import { Outgoing } from './outgoing.ts';

/** Takes a snapshot of a message as bytes, or throws why it cannot be sent. */
export function encode(
  topic: Topic<unknown, unknown>,
  access: TopicAccess,
  value: unknown,
  options: MessageOptions,
): Outgoing {
  let body: Uint8Array;
  try {
    body = topic.options.codec.encode(value);
  } catch (cause) {
    throw invalidMessage(`The body cannot be encoded for topic ${topic.name}: ${messageOf(cause)}`, cause);
  }
  if (body.length > access.spec.maxBodyBytes) {
    throw new RedomqError(
      'MESSAGE_TOO_LARGE',
      `The body is ${body.length} bytes; the limit is ${access.spec.maxBodyBytes}. Send less, or raise maxBodyBytes.`,
      { stored: 'no' },
    );
  }
  return new Outgoing(access, {
    id: options.id === undefined ? randomUUIDv7() : checkId(options.id),
    key: checkKey(options.key),
    timestamp: Date.now(),
    body,
    properties: checkProperties(options.properties),
  });
}

/** Throws if the topic's schema refuses the body. Returns a promise only if the schema is asynchronous. */
export function validate({ name, options }: Topic<unknown, unknown>, value: unknown): Promise<unknown> | undefined {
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

/** By hand, since a schema's parse would cost more than the rest of the send. */
export function checkOptionNames(options: unknown, known: ReadonlySet<string>): void {
  const refuse = (why: string) =>
    new RedomqError('INVALID_OPTION', `${why}. The options here are ${[...known].join(', ')}.`, { stored: 'no' });
  if (typeof options !== 'object' || options === null) throw refuse('Expected an object');
  for (const name in options) if (!known.has(name)) throw refuse(`Unknown option ${quote(name)}`);
}

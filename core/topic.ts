import type { StandardSchemaV1 } from '@standard-schema/spec';
import * as z from 'zod';
import type { Codec, Topic, TopicOptions } from './api/index.ts';
import { resolveCodec } from './codecs.ts';
import { checkName, limits } from './limits.ts';
import { count, countOrInfinity, parseOptions, withMethods } from './options.ts';
import { RedomqError } from './ports/index.ts';

const topicOptions = z.strictObject({
  partitions: count.max(limits.partitions).default(8),
  groups: z.array(z.string()).default([]),
  codec: z
    .union(
      [z.enum(['json', 'text', 'bytes']), withMethods<Codec<unknown>>('a codec', 'encode', 'decode')],
      "expected 'json', 'text', 'bytes' or an object with encode and decode",
    )
    .default('json'),
  schema: z.custom<StandardSchemaV1>((value) => '~standard' in Object(value), 'expected a Standard Schema').optional(),
  replication: z.enum(['single', 'double-write', 'raft3']).optional(),
  retention: countOrInfinity.optional(),
  ttl: count.optional(),
  halfMessages: z.boolean().optional(),
  autoCreate: z.boolean().optional(),
});

/** Declares a topic: a typed value, which does no I/O. */
export function topic<T = string, Input = T>(
  name: string,
  options: TopicOptions<T, Input> & { codec: 'text' },
): Topic<T, Input>;
export function topic<T = Uint8Array, Input = T>(
  name: string,
  options: TopicOptions<T, Input> & { codec: 'bytes' },
): Topic<T, Input>;
export function topic<T>(name: string, options: TopicOptions<T> & { codec: Codec<T>; schema?: never }): Topic<T>;
export function topic<T = unknown, Input = T>(name: string, options?: TopicOptions<T, Input>): Topic<T, Input>;
export function topic(name: string, options?: TopicOptions): Topic {
  const parsed = parseOptions(`topic ${checkName('topic', name)}`, topicOptions, options);
  for (const group of parsed.groups) checkName('group', group);
  return declare(name, parsed);
}

/** For the library's own use: a topic whose name and options have been checked before. */
export function declare(name: string, options: z.output<typeof topicOptions>): Topic {
  const groups = Object.freeze([...new Set(options.groups)]);
  return Object.freeze({ name, options: Object.freeze({ ...options, groups, codec: resolveCodec(options.codec) }) });
}

export function checkTopic<T extends Topic<unknown, unknown>>(candidate: T): T {
  if (typeof (candidate as Partial<Topic> | undefined)?.options?.codec?.encode === 'function') return candidate;
  throw new RedomqError('INVALID_OPTION', "Expected a topic. Declare one with topic('name') and pass that.");
}

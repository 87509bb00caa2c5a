import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Replication } from '../ports/index.ts';

/** Turns a body into bytes and back. Throwing refuses the send, or dead-letters the message. */
export interface Codec<T> {
  encode(body: T): Uint8Array;
  decode(bytes: Uint8Array): T;
}

export interface TopicOptions<T = unknown, Input = T> {
  /** Default 8. Applies when the topic is created; after that the broker's count wins. */
  readonly partitions?: number;
  /** Groups that are made with the topic, and so miss nothing. */
  readonly groups?: readonly string[];
  /** Default `'json'`. */
  readonly codec?: 'json' | 'text' | 'bytes' | Codec<Input>;
  /** Any Standard Schema. It checks the body on both sides: the sender's input travels, the listener gets the output. */
  readonly schema?: StandardSchemaV1<Input, T>;
  /** Default: as many copies as the cluster allows, up to three, and a majority to confirm. */
  readonly replication?: Replication;
  /** How long history is kept, in milliseconds. Default: the broker's. */
  readonly retention?: number;
  /** Milliseconds after its send at which a message goes to dead letters instead of the listener. Default: never. */
  readonly ttl?: number;
  /** Transactional sends use RocketMQ's half messages there, and the outbox elsewhere. */
  readonly halfMessages?: boolean;
  /** Whether first use creates the topic. Default: the client's `autoCreate`. */
  readonly autoCreate?: boolean;
}

/** A typed name. Listeners get `T`; senders give `Input`, which differs only under a schema that transforms. */
export interface Topic<T = unknown, Input = T> {
  readonly name: string;
  readonly options: TopicOptions<T, Input> & {
    readonly partitions: number;
    readonly groups: readonly string[];
    readonly codec: Codec<Input>;
  };
}

import { hash } from 'node:crypto';
import { type OutboxRow, type Properties, RedomqError, type StoredRow, type TopicSpec } from '../ports/index.ts';
import { Outgoing } from '../produce/outgoing.ts';
import type { Topics } from '../supervise/topics.ts';

const headVersion = 1;

/** A row's `head`. It holds all that it takes to make the topic, since the relay may know nothing of it. */
interface Head {
  readonly version: number;
  readonly id: string;
  readonly key?: string | undefined;
  readonly timestamp: number;
  readonly properties?: Properties | undefined;
  readonly topic: Omit<TopicSpec, 'name' | 'retention'> & {
    /** `null` is how JSON writes `Infinity`. */
    readonly retention?: number | null | undefined;
    readonly groups: readonly string[];
  };
}

export function toRow({ topic, id, key, timestamp, properties, body }: Outgoing, destination: string): OutboxRow {
  const { name, partitions, autoCreate, replication, retention, maxBodyBytes, halfMessages } = topic.spec;
  const made = { partitions, autoCreate, replication, retention, maxBodyBytes, halfMessages, groups: topic.groups };
  const head: Head = { version: headVersion, id, key, timestamp, properties, topic: made };
  // A record without a key has no order to keep, and its id spreads it over the shards.
  const keyHash = Number.parseInt(hash('sha1', `${name} ${key ?? id}`).slice(0, 12), 16);
  return { destination, topic: name, keyHash, head: JSON.stringify(head), body: body! };
}

export function fromRow(row: StoredRow, topics: Topics): Outgoing {
  const { version, id, key, timestamp, properties, topic } = JSON.parse(row.head) as Head;
  if (version !== headVersion) {
    throw new RedomqError('SCHEMA_MISMATCH', `The row has format ${version}, from a newer redomq. Upgrade this relay.`);
  }
  const access = topics.accessToStored(row.topic, topic.groups, () => {
    const { groups: _, retention, ...spec } = topic;
    return { ...spec, name: row.topic, retention: retention === null ? Infinity : retention };
  });
  return new Outgoing(access, { id, key, timestamp, properties, body: row.body });
}

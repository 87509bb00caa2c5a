import { propertiesSize } from '../limits.ts';
import type { OutgoingRecord, Properties, RedomqError, Stored } from '../ports/index.ts';
import type { TopicAccess } from '../supervise/topic-access.ts';
import type { SendCall } from './send-call.ts';

export type RecordFields = Omit<OutgoingRecord, 'partition'>;

/** A record and its progress in one object, which goes to the driver as it is. Sent at most once. */
export class Outgoing implements OutgoingRecord {
  readonly topic: TopicAccess;
  readonly id: string;
  readonly key: string | undefined;
  readonly timestamp: number;
  body: Uint8Array | null;
  readonly properties: Properties | undefined;
  readonly size: number;
  partition = -1;
  stored: Stored = 'no';
  outcome: 'stored' | RedomqError | undefined = undefined;
  /** Set while a caller waits for this record. */
  call: SendCall | undefined = undefined;

  constructor(topic: TopicAccess, { id, key, timestamp, body, properties }: RecordFields) {
    this.topic = topic;
    this.id = id;
    this.key = key;
    this.timestamp = timestamp;
    this.body = body;
    this.properties = properties;
    const keySize = key === undefined ? 0 : Buffer.byteLength(key);
    this.size = (body?.length ?? 0) + Buffer.byteLength(id) + keySize + (properties ? propertiesSize(properties) : 0);
  }
}

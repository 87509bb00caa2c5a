import type { OutgoingRecord, TopicHandle } from '../ports/index.ts';
import { levelOf } from './levels.ts';

/**
 * A delay topic's handle, on which a record's key chooses its partition outright. Some brokers place keys themselves,
 * so each key is swapped for one that the broker's own rule puts there.
 */
export function levelled(handle: TopicHandle): TopicHandle {
  const partitionOf = (key: string) => levelOf(key) % handle.partitions;
  const nativeKeys = new Map<string, string>();
  const findNativeKey = (key: string) => {
    for (let salt = 0; ; salt++) if (handle.partitionOf(`${key}-${salt}`) === partitionOf(key)) return `${key}-${salt}`;
  };
  // A resend must be the same objects.
  const natives = new WeakMap<OutgoingRecord, OutgoingRecord>();
  const toNative = ({ id, key, partition, timestamp, body, properties }: OutgoingRecord) => {
    return { id, key: nativeKeys.getOrInsertComputed(key!, findNativeKey), partition, timestamp, body, properties };
  };
  return {
    partitions: handle.partitions,
    limits: handle.limits,
    partitionOf,
    append: (records, signal) =>
      handle.append(
        records.map((record) => natives.getOrInsertComputed(record, toNative)),
        signal,
      ),
    ensureGroup: (group, signal) => handle.ensureGroup(group, signal),
    subscribe: (group, sink, signal) => handle.subscribe(group, sink, signal),
  };
}

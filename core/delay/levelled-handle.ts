import type { AppendFailures, OutgoingRecord, TopicHandle } from '../ports/index.ts';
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
  // A resend must be the same objects. Only failures are kept: an entry for every record would slow the collector.
  const failed = new WeakMap<OutgoingRecord, OutgoingRecord>();
  const toNative = ({ id, key, partition, timestamp, body, properties }: OutgoingRecord) => {
    return { id, key: nativeKeys.getOrInsertComputed(key!, findNativeKey), partition, timestamp, body, properties };
  };
  return {
    partitions: handle.partitions,
    limits: handle.limits,
    partitionOf,
    async append(records, signal) {
      const natives = records.map((record) => failed.get(record) ?? toNative(record));
      let failures: AppendFailures | undefined;
      try {
        return (failures = await handle.append(natives, signal));
      } finally {
        if (failures?.size !== 0) records.forEach((record, index) => failed.set(record, natives[index]!));
      }
    },
    ensureGroup: (group, signal) => handle.ensureGroup(group, signal),
    subscribe: (group, sink, signal) => handle.subscribe(group, sink, signal),
  };
}

import { hash } from 'node:crypto';

const OWN_PREFIX = 'redomq-';
const KEYLESS_PREFIX = `${OWN_PREFIX}keyless-`;
const GROUP_BYTES = 63;

/** A key as RocketMQ's message group: itself if the proxy takes it, else a digest. */
export function messageGroupOf(key: string): string {
  const fits = key.length * 3 <= GROUP_BYTES || Buffer.byteLength(key) <= GROUP_BYTES;
  if (fits && isPlain(key) && !key.startsWith(KEYLESS_PREFIX)) return key;
  return OWN_PREFIX + hash('sha256', key).slice(0, 32);
}

/** The proxy refuses blank ids and groups, and control characters anywhere. */
export function isPlain(text: string): boolean {
  return !/\p{Cc}|^\s*$/u.test(text);
}

/** The proxy's own choice: Guava's `consistentHash` of Java's `String.hashCode`. */
export function queueOf(messageGroup: string, queues: number): number {
  let hashCode = 0;
  for (let i = 0; i < messageGroup.length; i++) hashCode = (Math.imul(hashCode, 31) + messageGroup.charCodeAt(i)) | 0;
  let state = BigInt(hashCode);
  for (let queue = 0; ;) {
    state = BigInt.asUintN(64, state * 2862933555777941757n + 1n);
    const next = Math.trunc((queue + 1) / (((Number(state >> 33n) + 1) | 0) / 2 ** 31));
    if (next < 0 || next >= queues) return queue;
    queue = next;
  }
}

/** A FIFO topic refuses a message without a group, so a keyless one gets a group that lands in its partition. */
export function keylessGroups(partitions: number): string[] {
  const groups = Array.from({ length: partitions }, () => '');
  for (let n = 0, missing = partitions; missing > 0; n++) {
    const group = KEYLESS_PREFIX + n;
    const partition = queueOf(group, partitions);
    if (groups[partition]) continue;
    groups[partition] = group;
    missing--;
  }
  return groups;
}

export function isKeylessGroup(messageGroup: string): boolean {
  return messageGroup.startsWith(KEYLESS_PREFIX);
}

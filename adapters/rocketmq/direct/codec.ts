// Messages in the remoting protocol. All numbers are big-endian.
import type { NativeMessage, OutgoingMessage } from '../message.ts';

export interface StoredMessage extends NativeMessage {
  /** Its place in its queue. */
  readonly offset: number;
}

const ID = 'UNIQ_KEY';
const MESSAGE_GROUP = '__SHARDINGKEY';
const MAGIC = 0xdaa320a7;
/** The same layout, but for a topic's length in two bytes. */
const MAGIC_LONG_TOPIC = 0xdaa320ab;
const Flag = { compressed: 0x01, bornHostV6: 0x10, storeHostV6: 0x20 } as const;
/** Size, three unused words, the body's length and, after the body, that of the properties. */
const BATCH_FRAMING = 22;

export function encodeProperties({ id, messageGroup, properties }: OutgoingMessage): string {
  let text = `${ID}\x01${id}\x02`;
  if (messageGroup !== undefined) text += `${MESSAGE_GROUP}\x01${messageGroup}\x02`;
  for (const [name, value] of properties) text += `${name}\x01${value}\x02`;
  return text;
}

export function encodeBatch(messages: readonly OutgoingMessage[]): Buffer {
  const texts = messages.map(encodeProperties);
  let size = 0;
  for (let i = 0; i < messages.length; i++) {
    size += BATCH_FRAMING + messages[i]!.body.length + Buffer.byteLength(texts[i]!);
  }
  const batch = Buffer.allocUnsafe(size).fill(0);
  for (let i = 0, at = 0; i < messages.length; i++) {
    const { body } = messages[i]!;
    const bodyEnd = at + 20 + body.length;
    const textBytes = batch.write(texts[i]!, bodyEnd + 2);
    batch.writeInt32BE(BATCH_FRAMING + body.length + textBytes, at);
    batch.writeInt32BE(body.length, at + 16);
    batch.set(body, at + 20);
    batch.writeInt16BE(textBytes, bodyEnd);
    at = bodyEnd + 2 + textBytes;
  }
  return batch;
}

/** Reads messages as the broker's log holds them. Bodies share `bytes`. Throws a `RangeError` on anything else. */
export function decodeStored(bytes: Buffer): StoredMessage[] {
  const messages: StoredMessage[] = [];
  for (let start = 0; start < bytes.length;) {
    const end = start + bytes.readUInt32BE(start);
    const magic = bytes.readUInt32BE(start + 4);
    const flags = bytes.readUInt32BE(start + 36);
    const storeHostAt = start + 56 + (flags & Flag.bornHostV6 ? 20 : 8);
    const storeHostEnd = storeHostAt + (flags & Flag.storeHostV6 ? 20 : 8);
    const bodyAt = storeHostEnd + 16;
    const bodyEnd = bodyAt + bytes.readUInt32BE(bodyAt - 4);
    const topicLengthBytes = magic === MAGIC_LONG_TOPIC ? 2 : 1;
    const textAt = bodyEnd + topicLengthBytes + bytes.readUIntBE(bodyEnd, topicLengthBytes) + 2;
    const textEnd = textAt + bytes.readUInt16BE(textAt - 2);
    if ((magic !== MAGIC && magic !== MAGIC_LONG_TOPIC) || textEnd > end || end > bytes.length) {
      throw new RangeError(`the message at byte ${start} is damaged`);
    }

    let id: string | undefined;
    let messageGroup: string | undefined;
    const properties: [string, string][] = [];
    const text = bytes.toString('utf8', textAt, textEnd);
    for (let at = 0, next; at < text.length; at = next + 1) {
      next = text.indexOf('\x02', at);
      if (next < 0) next = text.length;
      const split = text.indexOf('\x01', at);
      if (split <= at || split >= next - 1) continue;
      const name = text.slice(at, split);
      const value = text.slice(split + 1, next);
      if (name === ID) id = value;
      else if (name === MESSAGE_GROUP) messageGroup = value;
      else properties.push([name, value]);
    }

    messages.push({
      // Without one from its sender, RocketMQ's clients name a message by its broker and its place in the log.
      id:
        id ??
        (
          bytes.toString('hex', storeHostAt, storeHostEnd) + bytes.toString('hex', start + 28, start + 36)
        ).toUpperCase(),
      messageGroup,
      bornTime: readLong(bytes, start + 40),
      body: bytes.subarray(bodyAt, bodyEnd),
      compressed: (flags & Flag.compressed) !== 0,
      properties,
      offset: readLong(bytes, start + 20),
    });
    start = end;
  }
  return messages;
}

function readLong(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);
}

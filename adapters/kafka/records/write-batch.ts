import { crc32c } from 'node:zlib';
import type { OutgoingRecord } from '../../../core/ports/index.ts';
import { at, BATCH_HEADER, ID_HEADER, LENGTH_PREFIX, MAGIC } from './layout.ts';

/** What the broker knows a batch by. It takes a second batch with the same stamp for a duplicate. */
export interface Stamp {
  readonly producerId: bigint;
  readonly epoch: number;
  readonly sequence: number;
}

const NULL = -1;

/** One partition's records, at least one, as an uncompressed batch. */
export function writeBatch(records: readonly OutgoingRecord[], stamp: Stamp): Buffer {
  const baseTimestamp = records[0]!.timestamp;
  let maxTimestamp = baseTimestamp;
  let size = BATCH_HEADER;
  const lengths = records.map((record, index) => {
    const length = recordLength(record, index, baseTimestamp);
    size += varintSize(length) + length;
    maxTimestamp = Math.max(maxTimestamp, record.timestamp);
    return length;
  });

  const batch = Buffer.allocUnsafe(size).fill(0, 0, BATCH_HEADER);
  let position = BATCH_HEADER;
  for (let index = 0; index < records.length; index++) {
    position = writeVarint(batch, position, lengths[index]!);
    position = writeRecord(batch, position, records[index]!, index, baseTimestamp);
  }
  batch.writeInt32BE(size - LENGTH_PREFIX, at.length);
  batch.writeInt32BE(NULL, at.leaderEpoch);
  batch.writeInt8(MAGIC, at.magic);
  batch.writeInt32BE(records.length - 1, at.lastOffsetDelta);
  batch.writeBigInt64BE(BigInt(baseTimestamp), at.baseTimestamp);
  batch.writeBigInt64BE(BigInt(maxTimestamp), at.maxTimestamp);
  batch.writeBigInt64BE(stamp.producerId, at.producerId);
  batch.writeInt16BE(stamp.epoch, at.producerEpoch);
  batch.writeInt32BE(stamp.sequence, at.baseSequence);
  batch.writeInt32BE(records.length, at.count);
  batch.writeUInt32BE(crc32c(batch.subarray(at.attributes)), at.crc);
  return batch;
}

function recordLength({ id, key, body, timestamp, properties }: OutgoingRecord, index: number, base: number): number {
  let length = 1 + varintSize(timestamp - base) + varintSize(index);
  length += key === undefined ? 1 : textSize(key);
  length += body === null ? 1 : varintSize(body.length) + body.length;
  length += 1 + ID_HEADER.length + textSize(id);
  if (!properties) return length + 1;
  const names = Object.keys(properties);
  for (const name of names) length += textSize(name) + textSize(properties[name]!);
  return length + varintSize(names.length + 1);
}

function writeRecord(batch: Buffer, position: number, record: OutgoingRecord, index: number, base: number): number {
  const { id, key, body, timestamp, properties } = record;
  batch[position++] = 0; // attributes
  position = writeVarint(batch, position, timestamp - base);
  position = writeVarint(batch, position, index);
  position = key === undefined ? writeVarint(batch, position, NULL) : writeText(batch, position, key);
  position = body === null ? writeVarint(batch, position, NULL) : writeBytes(batch, position, body);
  const names = properties && Object.keys(properties);
  position = writeVarint(batch, position, 1 + (names?.length ?? 0));
  position = writeText(batch, writeBytes(batch, position, ID_HEADER), id);
  if (!names) return position;
  for (const name of names) position = writeText(batch, writeText(batch, position, name), properties[name]!);
  return position;
}

function textSize(text: string): number {
  const length = Buffer.byteLength(text);
  return varintSize(length) + length;
}

function writeText(batch: Buffer, position: number, text: string): number {
  position = writeVarint(batch, position, Buffer.byteLength(text));
  return position + batch.write(text, position);
}

function writeBytes(batch: Buffer, position: number, bytes: Uint8Array): number {
  position = writeVarint(batch, position, bytes.length);
  batch.set(bytes, position);
  return position + bytes.length;
}

// Arithmetic, not shifts: a difference of timestamps can exceed 32 bits.
const zigzag = (value: number) => (value < 0 ? -2 * value - 1 : 2 * value);

function varintSize(value: number): number {
  let size = 1;
  for (let rest = zigzag(value); rest >= 128; rest = Math.floor(rest / 128)) size++;
  return size;
}

function writeVarint(batch: Buffer, position: number, value: number): number {
  let rest = zigzag(value);
  for (; rest >= 128; rest = Math.floor(rest / 128)) batch[position++] = (rest % 128) + 128;
  batch[position] = rest;
  return position + 1;
}

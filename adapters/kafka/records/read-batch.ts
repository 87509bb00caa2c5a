import { isUtf8 } from 'node:buffer';
import { crc32c } from 'node:zlib';
import type { IncomingRecord } from '../../../core/ports/index.ts';
import type { Decompress } from './compression.ts';
import { at, BATCH_HEADER, ID_HEADER } from './layout.ts';

/** Its receipt is the offset after it, which is what a group commits. */
export type KafkaRecord = IncomingRecord<number>;

const CODEC = 0x07;
const LOG_APPEND_TIME = 0x08;

/** The records of one batch from offset `from` on. Bodies are views of the batch. Throws if it is damaged. */
export function readBatch(batch: Buffer, partition: number, from: number, decompress: Decompress): KafkaRecord[] {
  if (crc32c(batch.subarray(at.attributes)) !== batch.readUInt32BE(at.crc)) throw new Error('its checksum is wrong');
  const attributes = batch.readInt16BE(at.attributes);
  const baseOffset = Number(batch.readBigInt64BE(at.baseOffset));
  const baseTimestamp = Number(batch.readBigInt64BE(at.baseTimestamp));
  const appendedAt = attributes & LOG_APPEND_TIME ? Number(batch.readBigInt64BE(at.maxTimestamp)) : undefined;
  const count = batch.readInt32BE(at.count);
  if (count === 0) return [];
  const reader = new Reader(decompress(attributes & CODEC, batch.subarray(BATCH_HEADER)));

  const records: KafkaRecord[] = [];
  for (let index = 0; index < count; index++) {
    reader.varint(); // length
    reader.skip(1); // attributes
    const createdAt = baseTimestamp + reader.varint();
    const timestamp = appendedAt ?? createdAt;
    const offset = baseOffset + reader.varint();
    const key = reader.text();
    const body = reader.bytes();
    let id: string | undefined;
    let properties: Record<string, string> | undefined;
    for (let headers = reader.varint(); headers > 0; headers--) {
      if (reader.skipIf(ID_HEADER)) id = reader.text();
      else setOwn((properties ??= {}), reader.text() ?? '', reader.text() ?? '');
    }
    if (offset < from) continue;
    // The time tells apart the same offset of a topic that was deleted and made again.
    id ||= `${partition}-${offset}-${timestamp}`;
    records.push({ id, key, timestamp, body, properties, receipt: offset + 1 });
  }
  return records;
}

/** Of repeated headers the last wins, as with the Java client's `lastHeader`. */
function setOwn(properties: Record<string, string>, name: string, value: string): void {
  if (name !== '__proto__') properties[name] = value;
  else Object.defineProperty(properties, name, { value, enumerable: true, writable: true, configurable: true });
}

class Reader {
  readonly #source: Buffer;
  #position = 0;

  constructor(source: Buffer) {
    this.#source = source;
  }

  /** Returns where the skipped bytes begin. */
  skip(length: number): number {
    const start = this.#position;
    this.#position += length;
    if (this.#position > this.#source.length) throw new Error('a record runs past the end of its batch');
    return start;
  }

  varint(): number {
    const first = this.#source[this.skip(1)]!;
    if (first < 128) return (first >> 1) ^ -(first & 1);
    let magnitude = (first & 127) >> 1;
    for (let scale = 64; scale < 2 ** 63; scale *= 128) {
      const byte = this.#source[this.skip(1)]!;
      magnitude += (byte & 127) * scale;
      if (byte < 128) return first & 1 ? -magnitude - 1 : magnitude;
    }
    throw new Error('a number in it is too long');
  }

  bytes(): Buffer | null {
    const length = this.varint();
    return length < 0 ? null : this.#source.subarray(this.skip(length), this.#position);
  }

  /** Bytes that are not UTF-8 come as `base64:...`, so that nothing is lost and two keys stay two. */
  text(): string | undefined {
    const length = this.varint();
    if (length < 0) return undefined;
    const start = this.skip(length);
    const text = this.#source.toString('utf8', start, this.#position);
    if (!text.includes('\uFFFD')) return text;
    const bytes = this.#source.subarray(start, this.#position);
    return isUtf8(bytes) ? text : `base64:${bytes.toString('base64')}`;
  }

  /** Passes over the next field if it holds these bytes, fewer than 64. */
  skipIf(expected: Buffer): boolean {
    const start = this.#position + 1;
    if (this.#source[this.#position] !== 2 * expected.length) return false;
    for (let i = 0; i < expected.length; i++) if (this.#source[start + i] !== expected[i]) return false;
    this.#position = start + expected.length;
    return true;
  }
}

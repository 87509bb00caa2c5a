import type { IncomingRecord, OutgoingRecord, Properties } from '../core/ports/index.ts';

/** Encoded records of one partition. They hold no offsets, so batches can be stored, joined and passed on unread. */
export interface Batch {
  readonly count: number;
  readonly bytes: Buffer;
}

/** A batch at its place in a partition. */
export interface PlacedBatch extends Batch {
  /** The offset of its first record. */
  readonly base: number;
}

// A record is: f64 timestamp, the lengths of its id (u16), key (i16), properties (u32) and body (i32), then those four.
const headerBytes = 20;
const absent = -1;

/** Copies all that it takes from the records. */
export function encodeBatch(records: readonly OutgoingRecord[]): Batch {
  const propertyTexts: string[] = [];
  let size = records.length * headerBytes;
  for (const { id, key, properties, body } of records) {
    const text = properties === undefined ? '' : JSON.stringify(properties);
    propertyTexts.push(text);
    size += textBytes(id) + textBytes(key) + textBytes(text) + (body?.length ?? 0);
  }

  // Not from Node's pool, where a small batch that waits long would pin a whole slab.
  const bytes = Buffer.allocUnsafeSlow(size);
  const view = viewOf(bytes);
  let at = 0;
  for (let index = 0; index < records.length; index++) {
    const { id, key, timestamp, body } = records[index]!;
    const idAt = at + headerBytes;
    const keyAt = idAt + writeText(bytes, id, idAt);
    const propertiesAt = key ? keyAt + writeText(bytes, key, keyAt) : keyAt;
    const text = propertyTexts[index];
    const bodyAt = text ? propertiesAt + bytes.write(text, propertiesAt) : propertiesAt;
    if (body !== null) bytes.set(body, bodyAt);
    view.setFloat64(at, timestamp, true);
    view.setUint16(at + 8, keyAt - idAt, true);
    view.setInt16(at + 10, key === undefined ? absent : propertiesAt - keyAt, true);
    view.setUint32(at + 12, bodyAt - propertiesAt, true);
    view.setInt32(at + 16, body?.length ?? absent, true);
    at = bodyAt + (body?.length ?? 0);
  }
  return { count: records.length, bytes };
}

/** The records from offset `from` on, each with its offset as its receipt. Their bodies are views of the batch. */
export function decodeBatch({ base, count, bytes }: PlacedBatch, from: number): IncomingRecord<number>[] {
  const view = viewOf(bytes);
  const records: IncomingRecord<number>[] = [];
  for (let offset = base, at = 0; offset < base + count; offset++) {
    const keyBytes = view.getInt16(at + 10, true);
    const bodyBytes = view.getInt32(at + 16, true);
    const idAt = at + headerBytes;
    const keyAt = idAt + view.getUint16(at + 8, true);
    const propertiesAt = keyAt + Math.max(keyBytes, 0);
    const bodyAt = propertiesAt + view.getUint32(at + 12, true);
    const end = bodyAt + Math.max(bodyBytes, 0);
    if (offset >= from) {
      records.push({
        id: bytes.toString(undefined, idAt, keyAt),
        key: keyBytes === absent ? undefined : bytes.toString(undefined, keyAt, propertiesAt),
        timestamp: view.getFloat64(at, true),
        body: bodyBytes === absent ? null : bytes.subarray(bodyAt, end),
        properties:
          bodyAt === propertiesAt
            ? undefined
            : (JSON.parse(bytes.toString(undefined, propertiesAt, bodyAt)) as Properties),
        receipt: offset,
      });
    }
    at = end;
  }
  return records;
}

/** One batch with a copy of the records of all. */
export function joinBatches(batches: readonly Batch[]): Batch {
  return {
    count: batches.reduce((sum, { count }) => sum + count, 0),
    bytes: Buffer.concat(batches.map(({ bytes }) => bytes)),
  };
}

/** The batches from index `from` on, up to the one that brings them to `size` bytes. */
export function takeBatches<T extends Batch>(batches: readonly T[], from: number, size: number): T[] {
  let to = from;
  for (let taken = 0; to < batches.length && taken < size; to++) taken += batches[to]!.bytes.length;
  return batches.slice(from, to);
}

function textBytes(text: string | undefined): number {
  return text ? Buffer.byteLength(text) : 0;
}

/** Ids and keys are mostly short and ASCII, which a loop writes in less time than a call into Node takes. */
function writeText(bytes: Buffer, text: string, at: number): number {
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code > 0x7f) return bytes.write(text, at);
    bytes[at + index] = code;
  }
  return text.length;
}

function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

import type { OutgoingRecord } from '../../core/ports/index.ts';
import { KEY_HEADER, TIME_HEADER } from './headers.ts';

const [METHOD_FRAME, HEADER_FRAME, BODY_FRAME, FRAME_END] = [1, 2, 3, 0xce];
/** Type, channel and size before the payload, and the end mark after it. */
const [FRAME_HEAD, FRAME_OVERHEAD] = [7, 8];
const [BASIC, PUBLISH, MANDATORY, PERSISTENT] = [60, 40, 1, 2];
/** The flags of headers, delivery mode, message id and timestamp. */
const PROPERTY_FLAGS = 0x2000 | 0x1000 | 0x80 | 0x40;
const [TEXT_FIELD, INT64_FIELD] = [0x53, 0x6c];
const NO_BYTES = new Uint8Array();

const shortText = (text: string) => Buffer.from([Buffer.byteLength(text), ...Buffer.from(text)]);
const keyField = shortText(KEY_HEADER);
const timeField = shortText(TIME_HEADER);
/** More than the fixed parts of a message's method and header frames. */
const FIXED_BYTES = 128 + keyField.length + timeField.length;
/** UTF-8 takes at most this much for one UTF-16 unit. */
const BYTES_PER_UNIT = 3;

/** Encodes batches as the AMQP frames that publish them, with the partition as the routing key. */
export class FrameEncoder {
  readonly #exchange: Buffer;
  readonly #channel: number;
  readonly #bodyPerFrame: number;

  constructor(exchange: string, channel: number, frameMax: number) {
    this.#exchange = shortText(exchange);
    this.#channel = channel;
    this.#bodyPerFrame = frameMax - FRAME_OVERHEAD;
  }

  encode(records: readonly OutgoingRecord[]): Buffer {
    let room = 0;
    for (const record of records) room += this.#mostBytes(record);
    const out = Buffer.allocUnsafe(room);
    let at = 0;
    for (const record of records) {
      const body = record.body ?? NO_BYTES;
      at = this.#frame(out, METHOD_FRAME, at, this.#method(out, at + FRAME_HEAD, record));
      at = this.#frame(out, HEADER_FRAME, at, writeHeader(out, at + FRAME_HEAD, record, body.length));
      for (let done = 0; done < body.length; done += this.#bodyPerFrame) {
        const piece = body.length > this.#bodyPerFrame ? body.subarray(done, done + this.#bodyPerFrame) : body;
        out.set(piece, at + FRAME_HEAD);
        at = this.#frame(out, BODY_FRAME, at, at + FRAME_HEAD + piece.length);
      }
    }
    return out.subarray(0, at);
  }

  #mostBytes({ id, key, body, properties }: OutgoingRecord): number {
    let units = id.length + (key?.length ?? 0);
    for (const name in properties) units += name.length + properties[name]!.length + 2;
    const bodyBytes = body?.length ?? 0;
    const bodyFrames = Math.ceil(bodyBytes / this.#bodyPerFrame);
    return FIXED_BYTES + this.#exchange.length + units * BYTES_PER_UNIT + bodyBytes + bodyFrames * FRAME_OVERHEAD;
  }

  #method(out: Buffer, at: number, { partition }: OutgoingRecord): number {
    at = out.writeUInt16BE(BASIC, at);
    at = out.writeUInt16BE(PUBLISH, at);
    at = out.writeUInt16BE(0, at);
    at = writeBytes(out, at, this.#exchange);
    at = writeShortText(out, at, String(partition));
    return out.writeUInt8(MANDATORY, at);
  }

  /** Closes a frame around the payload that has been written up to `end`. */
  #frame(out: Buffer, type: number, start: number, end: number): number {
    out[start] = type;
    out.writeUInt16BE(this.#channel, start + 1);
    out.writeUInt32BE(end - start - FRAME_HEAD, start + 3);
    return out.writeUInt8(FRAME_END, end);
  }
}

function writeHeader(out: Buffer, at: number, record: OutgoingRecord, bodyBytes: number): number {
  const { id, key, timestamp, properties } = record;
  at = out.writeUInt16BE(BASIC, at);
  at = out.writeUInt16BE(0, at);
  at = writeInt64(out, at, bodyBytes);
  const table = out.writeUInt16BE(PROPERTY_FLAGS, at);

  at = writeBytes(out, table + 4, timeField);
  at = writeInt64(out, out.writeUInt8(INT64_FIELD, at), timestamp);
  if (key !== undefined) at = writeTextValue(out, writeBytes(out, at, keyField), key);
  for (const name in properties) at = writeTextValue(out, writeShortText(out, at, name), properties[name]!);
  out.writeUInt32BE(at - table - 4, table);

  at = out.writeUInt8(PERSISTENT, at);
  at = writeShortText(out, at, id);
  return writeInt64(out, at, Math.floor(timestamp / 1000));
}

function writeBytes(out: Buffer, at: number, bytes: Uint8Array): number {
  out.set(bytes, at);
  return at + bytes.length;
}

function writeShortText(out: Buffer, at: number, text: string): number {
  const length = out.write(text, at + 1);
  return out.writeUInt8(length, at) + length;
}

function writeTextValue(out: Buffer, at: number, text: string): number {
  out[at] = TEXT_FIELD;
  const length = out.write(text, at + 5);
  return out.writeUInt32BE(length, at + 1) + length;
}

function writeInt64(out: Buffer, at: number, value: number): number {
  return out.writeUInt32BE(value >>> 0, out.writeInt32BE(Math.floor(value / 2 ** 32), at));
}

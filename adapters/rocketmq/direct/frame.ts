// A frame is its length, a byte for the header's format, three for the header's length, the header and the body.
import { z } from 'zod';

export interface Frame {
  readonly code: number;
  /** Pairs a reply with its request. */
  readonly opaque: number;
  readonly isReply: boolean;
  readonly remark: string;
  readonly fields: Readonly<Record<string, string | undefined>>;
  readonly body: Buffer;
}

export type Fields = Readonly<Record<string, string | number | boolean>>;

const JSON_HEADER = 0;
const BINARY_HEADER = 1;
/** RocketMQ's number for 5.0.0. */
const VERSION = 413;
/** Four times what a stock server lets a frame be. */
const MAX_FRAME_BYTES = 64 * 2 ** 20;

const jsonHeader = z.object({
  code: z.int(),
  opaque: z.int(),
  flag: z.int(),
  remark: z.string().nullish(),
  extFields: z.record(z.string(), z.string()).nullish(),
});

/** All of a request that goes before its body. The header is JSON, as the binary one has no room for POP's codes. */
export function encodeHead(code: number, opaque: number, fields: Fields, bodyBytes: number): Buffer {
  const extFields: Record<string, string> = {};
  for (const name in fields) extFields[name] = String(fields[name]);
  const header = JSON.stringify({ code, language: 'OTHER', version: VERSION, opaque, flag: 0, extFields });
  const head = Buffer.from(`        ${header}`);
  head.writeUInt32BE(head.length - 4 + bodyBytes, 0);
  head.writeUInt32BE(head.length - 8, 4);
  return head;
}

/** Cuts a byte stream into frames. It throws on anything else. */
export class FrameReader {
  #chunks: Buffer[] = [];
  #held = 0;
  #needed = 4;

  *read(chunk: Buffer): Generator<Frame> {
    this.#chunks.push(chunk);
    this.#held += chunk.length;
    if (this.#held < this.#needed) return;
    let rest = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    while (rest.length >= (this.#needed = rest.length < 4 ? 4 : frameBytes(rest))) {
      yield decodeFrame(rest.subarray(4, this.#needed));
      rest = rest.subarray(this.#needed);
    }
    this.#chunks = rest.length > 0 ? [rest] : [];
    this.#held = rest.length;
  }
}

function frameBytes(bytes: Buffer): number {
  const length = bytes.readUInt32BE(0);
  if (length < 4 || length > MAX_FRAME_BYTES) throw notRemoting();
  return 4 + length;
}

function decodeFrame(bytes: Buffer): Frame {
  const headerEnd = 4 + bytes.readUIntBE(1, 3);
  if (headerEnd > bytes.length) throw notRemoting();
  const header = bytes.subarray(4, headerEnd);
  const body = bytes.subarray(headerEnd);
  if (bytes[0] === BINARY_HEADER) return decodeBinary(header, body);
  if (bytes[0] !== JSON_HEADER) throw notRemoting();
  const { code, opaque, flag, remark, extFields } = jsonHeader.parse(JSON.parse(header.toString()));
  return { code, opaque, isReply: (flag & 1) === 1, remark: remark ?? '', fields: extFields ?? {}, body };
}

/** What a server that runs with `rocketmq.serialize.type=ROCKETMQ` sends. */
function decodeBinary(header: Buffer, body: Buffer): Frame {
  let at = 13;
  const text = (lengthBytes: number) => {
    const start = at + lengthBytes;
    at = start + header.readUIntBE(at, lengthBytes);
    if (at > header.length) throw notRemoting();
    return header.toString('utf8', start, at);
  };
  const remark = text(4);
  const fields: Record<string, string> = {};
  for (at += 4; at < header.length;) fields[text(2)] = text(4);
  const isReply = (header.readInt32BE(9) & 1) === 1;
  return { code: header.readInt16BE(0), opaque: header.readInt32BE(5), isReply, remark, fields, body };
}

function notRemoting(): Error {
  return new Error("its reply is not in RocketMQ's remoting protocol");
}

export function parseBody<T>({ body }: Frame): T {
  return JSON.parse(body.toString()) as T;
}

/** For replies that list a broker's addresses, where RocketMQ writes the numeric keys without quotes. */
export function parseLooseBody<T>({ body }: Pick<Frame, 'body'>): T {
  return JSON.parse(body.toString().replace(/("(?:[^"\\]|\\.)*")|(?<=[{,])(-?\d+)(?=:)/g, quoteKey)) as T;
}

function quoteKey(_: string, text: string | undefined, key: string): string {
  return text ?? `"${key}"`;
}

export function jsonBody(value: unknown): Buffer {
  return Buffer.from(JSON.stringify(value));
}

import { crc32c } from 'node:zlib';

// The header is five u32: this mark, the payload's length, its count of items, its checksum, and the header's checksum.
const mark = Buffer.from([0xf7, 0x72, 0x6d, 0x71]);
export const frameHeaderBytes = 20;

/**
 * Where a frame lies. Both numbers seed its header's checksum, so a frame is valid in one place of one file only, and a
 * message body that looks like a frame is never taken for one.
 */
export interface FramePlace {
  /** Random, and the same for all frames of a file. */
  readonly salt: number;
  readonly position: number;
}

export interface FrameHeader {
  /** Of the whole frame. */
  readonly size: number;
  readonly count: number;
}

/** A frame in pieces, which are written side by side and never copied together. */
export interface Frame {
  readonly header: Buffer;
  readonly payload: readonly Buffer[];
  readonly size: number;
}

export function encodeFrame(payload: readonly Buffer[], count: number, place: FramePlace): Frame {
  const length = payload.reduce((sum, part) => sum + part.length, 0);
  const checksum = payload.reduce((soFar, part) => crc32c(part, soFar), 0);
  const header = Buffer.allocUnsafe(frameHeaderBytes);
  mark.copy(header);
  header.writeUInt32LE(length, 4);
  header.writeUInt32LE(count, 8);
  header.writeUInt32LE(checksum, 12);
  header.writeUInt32LE(headerChecksum(header, place), 16);
  return { header, payload, size: frameHeaderBytes + length };
}

/** The header that these bytes begin with, if it is whole and intact. */
export function readHeader(bytes: Buffer, place: FramePlace): FrameHeader | undefined {
  if (bytes.length < frameHeaderBytes || bytes.readUInt32LE(0) !== mark.readUInt32LE(0)) return undefined;
  if (bytes.readUInt32LE(16) !== headerChecksum(bytes, place)) return undefined;
  return { size: frameHeaderBytes + bytes.readUInt32LE(4), count: bytes.readUInt32LE(8) };
}

/** The payload of the frame that these bytes begin with, if it is whole and intact. */
export function readPayload(bytes: Buffer, { size }: FrameHeader): Buffer | undefined {
  if (bytes.length < size) return undefined;
  const payload = bytes.subarray(frameHeaderBytes, size);
  return crc32c(payload) === bytes.readUInt32LE(12) ? payload : undefined;
}

/** Whether any frame of this file begins after that place. */
export function hasFrameAfter(file: Buffer, { salt, position }: FramePlace): boolean {
  for (let at = file.indexOf(mark, position + 1); at !== -1; at = file.indexOf(mark, at + 1)) {
    if (readHeader(file.subarray(at), { salt, position: at })) return true;
  }
  return false;
}

function headerChecksum(header: Buffer, { salt, position }: FramePlace): number {
  return crc32c(header.subarray(0, 16), (salt ^ position) >>> 0);
}

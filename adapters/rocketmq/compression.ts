import { unzipSync, zstdDecompressSync } from 'node:zlib';

const ZSTD_MAGIC = 0x28;
/** Sixteen times the largest message that a stock broker takes. */
const limits = { maxOutputLength: 64 * 2 ** 20 };

/**
 * Opens a body that its sender's client compressed. The proxy calls every format GZIP, so the first byte decides. A body
 * that cannot be opened is passed on as it is, to become a dead letter rather than block its partition.
 */
export function decompress(body: Uint8Array): Uint8Array {
  try {
    return body[0] === ZSTD_MAGIC ? zstdDecompressSync(body, limits) : unzipSync(body, limits);
  } catch {
    return body;
  }
}

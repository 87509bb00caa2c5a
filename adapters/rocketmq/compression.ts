import { createRequire } from 'node:module';
import { unzipSync, zstdDecompressSync } from 'node:zlib';
import { RedomqError } from '../../core/ports/index.ts';

const ZSTD_MAGIC = 0x28;
const LZ4_MAGIC = 0x04;
/** Sixteen times the largest message that a stock broker takes. */
const bounded = { maxOutputLength: 64 * 2 ** 20 };

/**
 * Opens a body that its sender's client compressed. The proxy calls every format GZIP, so the first byte decides. A body
 * that cannot be opened is passed on as it is, to become a dead letter rather than block its partition.
 */
export function decompress(body: Uint8Array): Uint8Array {
  const lz4 = body[0] === LZ4_MAGIC ? loadLz4() : undefined;
  try {
    if (lz4) return lz4.decompressFrameSync(Buffer.from(body));
    return body[0] === ZSTD_MAGIC ? zstdDecompressSync(body, bounded) : unzipSync(body, bounded);
  } catch {
    return body;
  }
}

function loadLz4(): { decompressFrameSync(bytes: Buffer): Buffer } {
  try {
    return createRequire(import.meta.url)('lz4-napi');
  } catch (cause) {
    const message = 'A message on RocketMQ is compressed with LZ4. To read it, run: npm install lz4-napi';
    throw new RedomqError('MISSING_CLIENT', message, { cause });
  }
}

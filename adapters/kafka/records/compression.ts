import { gunzipSync, zstdDecompressSync } from 'node:zlib';

/** Takes the codec's number from a batch's attributes. */
export type Decompress = (codec: number, bytes: Buffer) => Buffer;

interface Snappy {
  uncompressSync(bytes: Buffer): Buffer | string;
}

interface Lz4 {
  decompressFrameSync(bytes: Buffer): Buffer;
}

/** gzip and zstd can make gigabytes of a small batch. Snappy and LZ4 cannot. */
const bounded = { maxOutputLength: 256 * 2 ** 20 };
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER = 16;

export function decompressor(snappy: Snappy, lz4: Lz4): Decompress {
  const codecs: ((bytes: Buffer) => Buffer)[] = [
    (bytes) => bytes,
    (bytes) => gunzipSync(bytes, bounded),
    (bytes) => Buffer.concat(snappyBlocks(bytes).map((block) => snappy.uncompressSync(block) as Buffer)),
    (bytes) => lz4.decompressFrameSync(bytes),
    (bytes) => zstdDecompressSync(bytes, bounded),
  ];
  return (codec, bytes) => {
    const decompress = codecs[codec];
    if (!decompress) throw new Error(`its compression codec, number ${codec}, is unknown`);
    return decompress(bytes);
  };
}

/** Java writes a header and then blocks, each after its length; librdkafka writes one bare block. */
function snappyBlocks(bytes: Buffer): Buffer[] {
  if (!bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return [bytes];
  const blocks: Buffer[] = [];
  for (let start = XERIAL_HEADER; start < bytes.length;) {
    const end = start + 4 + bytes.readUInt32BE(start);
    blocks.push(bytes.subarray(start + 4, end));
    start = end;
  }
  return blocks;
}

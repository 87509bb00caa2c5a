import type { OnReadOpts } from 'node:net';

const SIZE_FIELD = 4;
const CORRELATION_ID = 4;
/** Above any answer of Kafka's, and below any size that text such as "HTTP" or a TLS alert would spell. */
const MAX_FRAME = 256 * 2 ** 20;

/** Shared by all sockets, since each read is used up before the next. */
const buffer = Buffer.allocUnsafeSlow(256 * 1024);

/** Cuts a socket's bytes into size-prefixed frames, with one allocation for each. Stops at a size that cannot be. */
export function frameReader(onFrame: (frame: Buffer) => void, onNonsense: () => void): OnReadOpts & { buffer: Buffer } {
  const header = Buffer.alloc(SIZE_FIELD);
  let target = header;
  let filled = 0;

  function callback(length: number): boolean {
    for (let used = 0; used < length;) {
      const copied = buffer.copy(target, filled, used, length);
      used += copied;
      filled += copied;
      if (filled < target.length) break;
      filled = 0;
      if (target !== header) {
        onFrame(target);
        target = header;
        continue;
      }
      const size = header.readInt32BE();
      if (size < CORRELATION_ID || size > MAX_FRAME) {
        onNonsense();
        return false;
      }
      target = Buffer.allocUnsafe(size);
    }
    return true;
  }

  return { buffer, callback };
}

import { open, type FileHandle } from 'node:fs/promises';
import type { PlacedBatch } from '../batch.ts';
import type { Segment } from '../state/partition.ts';
import { readBytes } from '../storage.ts';
import { damaged } from './faults.ts';
import { frameHeaderBytes, readHeader, readPayload } from './frame.ts';

/** Reads one partition's segments and remembers its place, so that only a first read has to search. */
export class SegmentCursor {
  #path = '';
  /** Of the next frame. */
  #position = 0;
  /** Of that frame's first record. */
  #offset = 0;

  async read(path: string, segment: Segment, offset: number): Promise<PlacedBatch> {
    if (path !== this.#path || offset < this.#offset) {
      this.#path = path;
      this.#position = 0;
      this.#offset = segment.base;
    }
    await using file = await open(path).catch((error: NodeJS.ErrnoException) => {
      throw error.code === 'ENOENT' ? damaged(path, 0, 'the file is missing') : error;
    });
    for (let length = readBytes; ;) {
      const chunk = await this.#readChunk(file, Math.min(length, segment.size - this.#position));
      const start = this.#position;
      const { count, size, unread } = this.#takeFrames(chunk, segment, offset);
      if (count > 0) return { base: this.#offset - count, count, bytes: chunk.subarray(0, size) };
      if (this.#position === start && (unread === undefined || unread <= length)) {
        const cutShort = chunk.length < (unread ?? frameHeaderBytes);
        throw damaged(path, start, cutShort ? 'the file ends too soon' : undefined);
      }
      length = Math.max(readBytes, unread ?? 0);
    }
  }

  async #readChunk(file: FileHandle, length: number): Promise<Buffer> {
    const chunk = Buffer.allocUnsafeSlow(length);
    let filled = 0;
    while (filled < length) {
      const { bytesRead } = await file.read(chunk, filled, length - filled, this.#position + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return chunk.subarray(0, filled);
  }

  /**
   * Steps over the frames before the offset, and moves the records of those from there on that are whole and intact to
   * the chunk's front. `unread` is the size of the frame that it stopped at, if that one's header is good.
   */
  #takeFrames(chunk: Buffer, { salt }: Segment, offset: number): { count: number; size: number; unread?: number } {
    let count = 0;
    let size = 0;
    for (let rest = chunk; ;) {
      const header = readHeader(rest, { salt, position: this.#position });
      if (!header) return { count, size };
      if (this.#offset + header.count > offset) {
        const payload = readPayload(rest, header);
        if (!payload) return { count, size, unread: header.size };
        count += header.count;
        size += payload.copy(chunk, size);
      }
      this.#position += header.size;
      this.#offset += header.count;
      rest = rest.subarray(header.size);
    }
  }
}

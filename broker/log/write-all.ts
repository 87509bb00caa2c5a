import { writevSync } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';

// A write that runs out of room midway returns a short count. Only the next one tells why.

export async function writeAll(file: FileHandle, parts: readonly Buffer[], position: number): Promise<void> {
  const { bytesWritten } = await file.writev(parts, position);
  const rest = restOf(parts, bytesWritten);
  if (rest) await writeAll(file, [rest], position + bytesWritten);
}

export function writeAllSync(file: FileHandle, parts: readonly Buffer[], position: number): void {
  const bytesWritten = writevSync(file.fd, parts, position);
  const rest = restOf(parts, bytesWritten);
  if (rest) writeAllSync(file, [rest], position + bytesWritten);
}

function restOf(parts: readonly Buffer[], written: number): Buffer | undefined {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  return written < length ? Buffer.concat(parts).subarray(written) : undefined;
}

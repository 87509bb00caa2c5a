import { messageOf, RedomqError } from '../../core/ports/index.ts';

export function damaged(file: string, position: number, what = 'its checksum does not match'): RedomqError {
  return new RedomqError(
    'LOG_DAMAGED',
    `${file} is damaged at offset ${position}: ${what}. Nothing was changed or skipped. Restore the folder from a backup.`,
  );
}

/** Nothing was stored, and the log is as it was. */
export function writeFailed(folder: string, cause: unknown): RedomqError {
  if (cause instanceof RedomqError) return cause;
  return new RedomqError(
    'DISK_FAILED',
    `Cannot write to ${folder} (${messageOf(cause)}). If the disk is full, make room: sends then work again.`,
    { cause, stored: 'no' },
  );
}

/** After a failed sync the system may drop the unwritten pages and report the next sync as a success. */
export function syncFailed(file: string, cause: unknown): RedomqError {
  return new RedomqError(
    'DISK_FAILED',
    `Could not sync ${file} (${messageOf(cause)}), so the log has stopped. Check the disk, then connect again.`,
    { cause, stored: 'maybe' },
  );
}

export function deleted(file: string): RedomqError {
  return new RedomqError('DISK_FAILED', `${file} was deleted while in use, so the log has stopped. Connect again.`, {
    stored: 'maybe',
  });
}

import { RedomqError } from '../../core/ports/index.ts';
import type { Append, Change } from '../state/changes.ts';
import type { Snapshot } from '../state/snapshot.ts';
import { damaged } from './faults.ts';
import { encodeFrame, hasFrameAfter, readHeader, readPayload, type Frame, type FramePlace } from './frame.ts';

/** Covers all that is in a folder: frames, changes, snapshots, records and file names. */
export const formatVersion = 1;

// The journal begins with this signature, the format version (u32) and its salt (u32).
const signature = Buffer.from('redomq\r\n');
export const journalHeaderBytes = 16;

/** One frame of the journal. */
export interface Commit {
  /** The state that the changes apply to. The first commit has it, and no other. */
  readonly snapshot?: Snapshot;
  readonly changes: readonly Change[];
}

export interface JournalContents {
  readonly salt: number;
  readonly commits: readonly Commit[];
  /** Where each commit begins. */
  readonly positions: readonly number[];
  /** Where the last one ends. */
  readonly end: number;
}

type StoredChange = Exclude<Change, Append> | (Omit<Append, 'bytes'> & { readonly bytes: number });

export function encodeJournalHeader(salt: number): Buffer {
  const header = Buffer.concat([signature], journalHeaderBytes);
  header.writeUInt32LE(formatVersion, 8);
  header.writeUInt32LE(salt, 12);
  return header;
}

export function checkFormat(journal: Buffer, file: string): void {
  if (journal.length < journalHeaderBytes || !signature.equals(journal.subarray(0, signature.length))) {
    throw new RedomqError(
      'LOG_DAMAGED',
      `${file} is not a redomq journal, or is damaged at offset 0. Give file: a folder of its own, or restore a backup.`,
    );
  }
  const version = journal.readUInt32LE(8);
  if (version === 0) throw damaged(file, 8, 'there is no format 0');
  if (version > formatVersion) {
    throw new RedomqError(
      'UNSUPPORTED',
      `${file} has format ${version}, and this release reads up to format ${formatVersion}. Upgrade redomq.`,
    );
  }
}

/** The payload is a length (u32), that much JSON, and then the appends' records, of which the JSON has the lengths. */
export function encodeCommit({ snapshot, changes }: Commit, place: FramePlace): Frame {
  const records: Buffer[] = [];
  const stored = changes.map((change): StoredChange => {
    if (change.op !== 'append') return change;
    records.push(change.bytes);
    return { ...change, bytes: change.bytes.length };
  });
  const json = Buffer.from(`\0\0\0\0${JSON.stringify({ snapshot, changes: stored })}`);
  json.writeUInt32LE(json.length - 4);
  return encodeFrame([json, ...records], changes.length, place);
}

function decodeCommit(payload: Buffer): Commit {
  let at = 4 + payload.readUInt32LE(0);
  const { snapshot, changes } = JSON.parse(payload.toString('utf8', 4, at)) as {
    snapshot?: Snapshot;
    changes: StoredChange[];
  };
  const take = (length: number) => payload.subarray(at, (at += length));
  return {
    snapshot,
    changes: changes.map((change) => (change.op === 'append' ? { ...change, bytes: take(change.bytes) } : change)),
  };
}

/**
 * Each commit is synced before the next is written, and the first before the file gets its name. So a crash can tear
 * only a later one that nothing follows, which is left out. Any other bad frame was once whole, and is refused.
 */
export function decodeJournal(journal: Buffer, file: string): JournalContents {
  checkFormat(journal, file);
  const salt = journal.readUInt32LE(12);
  const commits: Commit[] = [];
  const positions: number[] = [];
  for (let position = journalHeaderBytes; ;) {
    const rest = journal.subarray(position);
    const header = readHeader(rest, { salt, position });
    const payload = header && readPayload(rest, header);
    if (!payload) {
      if (commits.length === 0 || hasFrameAfter(journal, { salt, position })) throw damaged(file, position);
      return { salt, commits, positions, end: position };
    }
    commits.push(decodeCommit(payload));
    positions.push(position);
    position += header.size;
  }
}

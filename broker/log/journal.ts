import { randomInt } from 'node:crypto';
import { existsSync, fstatSync, ftruncateSync, writeSync } from 'node:fs';
import { open, readFile, rename, rm, type FileHandle } from 'node:fs/promises';
import type { Change } from '../state/changes.ts';
import { deleted } from './faults.ts';
import { openFolder, type Folder } from './folder.ts';
import { frameHeaderBytes } from './frame.ts';
import { decodeJournal, encodeCommit, encodeJournalHeader, journalHeaderBytes, type Commit } from './journal-format.ts';
import { writeAll, writeAllSync } from './write-all.ts';

/** The file grows by zeros, ahead of its commits: syncing an overwrite spares the file system a commit of its own. */
const zeros = Buffer.alloc(2 ** 20);

/** The one file that commits go to: a snapshot, and the changes since. Its caller makes one call at a time. */
export class Journal implements AsyncDisposable {
  readonly #folder: Folder;
  #file!: FileHandle;
  #salt = 0;
  #snapshotEnd = 0;
  #end = 0;
  #fileSize = 0;
  #recordBytes = 0;
  #isSealed = true;

  private constructor(folder: Folder) {
    this.#folder = folder;
  }

  /** Makes the journal if it is missing, cuts a torn tail, and gives the commits, all of them synced. */
  static async open(folder: Folder): Promise<{ journal: Journal; commits: readonly Commit[] }> {
    const journal = new Journal(folder);
    await using cleanup = new AsyncDisposableStack();
    cleanup.defer(() => journal.#file?.close());
    let commits: readonly Commit[] = [{ snapshot: { nextId: 1, topics: [] }, changes: [] }];
    if (existsSync(folder.journal)) commits = await journal.#recover();
    else await journal.restart(commits[0]!);
    cleanup.move();
    return { journal, commits };
  }

  /** The bytes of the commits since the snapshot. */
  get growth(): number {
    return this.#end - this.#snapshotEnd;
  }

  /** The bytes of all records in the file, whether or not they are still wanted. */
  get recordBytes(): number {
    return this.#recordBytes;
  }

  /** Takes room on the disk for this many more bytes, or throws. May be called at any time. */
  reserve(bytes: number): void {
    while (this.#fileSize < this.#end + bytes) {
      this.#fileSize += writeSync(this.#file.fd, zeros, 0, zeros.length, this.#fileSize);
    }
  }

  async commit(changes: readonly Change[]): Promise<void> {
    const frame = encodeCommit({ changes }, { salt: this.#salt, position: this.#end });
    this.reserve(frame.size);
    // Into the page cache, which takes less than a trip to the thread pool. Header last: a failed write leaves no frame.
    writeAllSync(this.#file, frame.payload, this.#end + frameHeaderBytes);
    writeAllSync(this.#file, [frame.header], this.#end);
    this.#end += frame.size;
    this.#recordBytes += recordBytesOf(changes);
    this.#isSealed = changes.length === 0;
    await this.#folder.syncFile(this.#file, this.#folder.journal);
  }

  /** Replaces the file, atomically, with one that holds only this commit. */
  async restart(first: Commit): Promise<void> {
    const folder = this.#folder;
    const salt = randomInt(2 ** 32);
    const frame = encodeCommit(first, { salt, position: journalHeaderBytes });
    // On a full disk, the room in reserve is what lets a journal of expired records be replaced.
    if (this.#fileSize > this.#end) this.#cutAtEnd();
    await using cleanup = new AsyncDisposableStack();
    cleanup.defer(() => rm(folder.nextJournal, { force: true }));
    const file = cleanup.use(await open(folder.nextJournal, 'w'));
    await writeAll(file, [encodeJournalHeader(salt), frame.header, ...frame.payload], 0);
    await folder.syncFile(file, folder.nextJournal);
    await using parent = await openFolder(folder.path);
    cleanup.move();

    const replaced: FileHandle | undefined = this.#file;
    this.#file = file;
    this.#salt = salt;
    this.#fileSize = this.#end = this.#snapshotEnd = journalHeaderBytes + frame.size;
    this.#recordBytes = recordBytesOf(first.changes);
    this.#isSealed = true;
    const swap = async () => {
      // First, because Windows replaces no file that is open.
      await replaced?.close();
      await rename(folder.nextJournal, folder.journal);
      await parent?.sync();
    };
    await folder.orStop(swap(), folder.journal);
  }

  /** Writes to a deleted file succeed, and would all be lost. */
  stopIfDeleted(): void {
    if (fstatSync(this.#file.fd).nlink === 0) this.#folder.stop(deleted(this.#folder.journal));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    // With an empty commit behind it, later damage to the last real one cannot pass for a torn tail. No more is at stake.
    if (!this.#isSealed && !this.#folder.stopped.aborted) await this.commit([]).catch(() => {});
    await this.#file.close();
  }

  #cutAtEnd(): void {
    ftruncateSync(this.#file.fd, this.#end);
    this.#fileSize = this.#end;
  }

  async #recover(): Promise<readonly Commit[]> {
    const folder = this.#folder;
    const bytes = await readFile(folder.journal);
    const { salt, commits, positions, end } = decodeJournal(bytes, folder.journal);
    this.#file = await open(folder.journal, 'r+');
    this.#salt = salt;
    this.#snapshotEnd = positions[1] ?? end;
    this.#end = end;
    this.#fileSize = bytes.length;
    this.#recordBytes = commits.reduce((sum, { changes }) => sum + recordBytesOf(changes), 0);
    this.#isSealed = commits.length === 1 || commits.at(-1)!.changes.length === 0;

    if (!bytes.subarray(end).equals(Buffer.alloc(bytes.length - end))) this.#cutAtEnd();
    // The last commit may be in the page cache only, and after a failed sync even marked clean. Writing it again is safe.
    if (commits.length > 1) writeAllSync(this.#file, [bytes.subarray(positions.at(-1), end)], positions.at(-1)!);
    await folder.syncFile(this.#file, folder.journal);
    await rm(folder.nextJournal, { force: true });
    return commits;
  }
}

export function recordBytesOf(changes: readonly Change[]): number {
  return changes.reduce((sum, change) => sum + (change.op === 'append' ? change.bytes.length : 0), 0);
}

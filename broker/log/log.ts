import { mkdir } from 'node:fs/promises';
import { clearInterval, clearTimeout, setInterval, setTimeout } from 'node:timers';
import { bulkhead } from 'cockatiel';
import { toRedomqError } from '../../core/ports/index.ts';
import type { Catalog } from '../state/catalog.ts';
import type { Change } from '../state/changes.ts';
import type { Partition } from '../state/partition.ts';
import { restoreSnapshot, takeSnapshot } from '../state/snapshot.ts';
import type { Topic } from '../state/topic.ts';
import { closedError, readBytes, throwIfStopped, type Reader, type Storage } from '../storage.ts';
import { writeFailed } from './faults.ts';
import { Folder } from './folder.ts';
import { GroupCommit } from './group-commit.ts';
import { Journal, recordBytesOf } from './journal.ts';
import { SegmentCursor } from './segment-cursor.ts';
import { removeStrays, segmentPath } from './segment-files.ts';
import { carriedBytes, defaultSizes, flushTails, tailBytesOf, type LogSizes } from './upkeep.ts';

const upkeepInterval = 1000;
const lastCheckpointTime = 500;
const parallelReads = 4;
/** Room that appends leave in the journal, so that on a full disk acks, trims and deletions can still be stored. */
const spareBytes = 128 * 1024;

/**
 * The durable storage. Every change, of whatever topic, goes to one journal, so a group commit is one write and one
 * sync. Records wait in their partition's tail until a checkpoint moves them to segments and starts a new journal.
 */
export class Log implements Storage {
  readonly catalog: Catalog;
  readonly stopped: AbortSignal;
  readonly #folder: Folder;
  readonly #journal: Journal;
  readonly #sizes: LogSizes;
  readonly #commits = new GroupCommit<Change>((changes) => this.#write(changes));
  readonly #reads = bulkhead(parallelReads, Infinity);
  readonly #ended = new AbortController();
  readonly #timer = setInterval(() => this.#startUpkeep(), upkeepInterval).unref();
  readonly #toTrim = new WeakSet<Topic>();
  #checkpointAt: number;
  #gatheredBytes = 0;
  #mayHaveStrays = true;
  #upkeepFailed = false;
  /** While it is set all appends wait for it, so that none overtakes another. */
  #room: Promise<void> | undefined;
  #upkeep: Promise<void> | undefined;
  #closed: Promise<void> | undefined;

  private constructor(folder: Folder, journal: Journal, catalog: Catalog, sizes: LogSizes) {
    this.catalog = catalog;
    this.stopped = folder.stopped;
    this.#folder = folder;
    this.#journal = journal;
    this.#sizes = sizes;
    this.#checkpointAt = sizes.journalBytes;
  }

  /** Reads the journal and no segment. */
  static async open(path: string, sizes = defaultSizes): Promise<Log> {
    try {
      await using cleanup = new AsyncDisposableStack();
      const folder = cleanup.use(await Folder.lock(path));
      const { journal, commits } = await Journal.open(folder);
      cleanup.use(journal);
      await mkdir(folder.segments, { recursive: true });
      await folder.syncFolder(folder.path);
      const catalog = restoreSnapshot(commits[0]!.snapshot!);
      for (const { changes } of commits) for (const change of changes) catalog.apply(change);
      cleanup.move();
      return new Log(folder, journal, catalog, sizes);
    } catch (thrown) {
      throw toRedomqError(
        thrown,
        'DISK_FAILED',
        `Cannot open ${path}, which must be a folder that this user can write`,
      );
    }
  }

  async commit(changes: readonly Change[]): Promise<void> {
    const bytes = recordBytesOf(changes);
    try {
      if (bytes > 0 && (this.#room || this.#isJournalFull)) await (this.#room ??= this.#makeRoom());
      this.#throwIfEnded();
      if (bytes > 0) this.#journal.reserve(this.#gatheredBytes + bytes + spareBytes);
      this.#gatheredBytes += bytes;
      await this.#commits.add(changes);
    } catch (thrown) {
      throw writeFailed(this.#folder.path, thrown);
    }
  }

  reader(partition: Partition): Reader {
    const cursor = new SegmentCursor();
    return (offset) => {
      if (offset >= partition.tailStart) return partition.readTail(offset, readBytes);
      const segment = partition.segmentAt(offset);
      const path = segmentPath(this.#folder, partition, segment);
      return this.#reads.execute(() => cursor.read(path, segment, offset), this.#ended.signal);
    };
  }

  async trim(topic: Topic): Promise<void> {
    this.#toTrim.add(topic);
    try {
      // A run under way may be past its trims.
      await this.upkeep();
      if (this.#toTrim.has(topic)) await this.upkeep();
    } catch (thrown) {
      throw writeFailed(this.#folder.path, thrown);
    }
  }

  /** Applies retention, and makes a checkpoint if one is due. It runs by itself; a caller joins the run under way. */
  upkeep(): Promise<void> {
    return (this.#upkeep ??= this.#runUpkeep().finally(() => (this.#upkeep = undefined)));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  get #isJournalFull(): boolean {
    return this.#journal.growth >= 2 * this.#sizes.journalBytes;
  }

  #makeRoom(): Promise<void> {
    const room = (async () => {
      while (this.#isJournalFull) await this.upkeep();
    })();
    const open = () => (this.#room = undefined);
    room.then(open, open);
    return room;
  }

  async #write(changes: Change[]): Promise<void> {
    this.#gatheredBytes = 0;
    throwIfStopped(this);
    await this.#journal.commit(changes);
    for (const change of changes) {
      this.catalog.apply(change);
      if (change.op === 'trim' || change.op === 'deleteTopic') this.#mayHaveStrays = true;
    }
    if (this.#journal.growth >= this.#checkpointAt && !this.#upkeepFailed) this.#startUpkeep();
  }

  /** A failure loses nothing, and the timer tries again. If it lasts, the journal fills and appends fail with it. */
  #startUpkeep(): void {
    if (this.#upkeep) return;
    this.upkeep().then(
      () => (this.#upkeepFailed = false),
      () => (this.#upkeepFailed = true),
    );
  }

  /** Only this touches segment files, or trims, and never twice at once. */
  async #runUpkeep(): Promise<void> {
    this.#throwIfEnded();
    this.#journal.stopIfDeleted();
    const now = Date.now();
    const trims = [...this.catalog.topics.values()].flatMap((topic) => topic.trims(this.#toTrim.delete(topic), now));
    if (trims.length > 0) await this.commit(trims);
    if (this.#mayHaveStrays) {
      this.#mayHaveStrays = false;
      await removeStrays(this.#folder, this.catalog.partitions(), this.#ended.signal).catch((error: unknown) => {
        this.#mayHaveStrays = true;
        throw error;
      });
    }
    const isMostlyDead = this.#journal.recordBytes > 2 * tailBytesOf(this.catalog.partitions());
    if (isMostlyDead || this.#journal.growth >= this.#checkpointAt) await this.#checkpoint();
  }

  async #checkpoint(): Promise<void> {
    await flushTails(this.catalog, this.#folder, this.#sizes, this.#ended.signal);
    for (const partition of this.catalog.partitions()) partition.unpinTail();
    await this.#folder.syncFolder(this.#folder.segments);
    await this.#commits.between(() => {
      this.#throwIfEnded();
      return this.#journal.restart(takeSnapshot(this.catalog)).finally(() => this.#regainSpareRoom());
    });
  }

  /** A restart gives that room up, whether or not it succeeds, and on a full disk something else would soon take it. */
  #regainSpareRoom(): void {
    try {
      this.#journal.reserve(spareBytes);
    } catch {
      // The next commit that needs the room tells of it.
    }
  }

  #throwIfEnded(): void {
    this.#ended.signal.throwIfAborted();
    throwIfStopped(this);
  }

  /** A last checkpoint makes the next start cheap. Nothing depends on it, so it gets little time and may fail. */
  async #close(): Promise<void> {
    clearInterval(this.#timer);
    const end = () => this.#ended.abort(closedError());
    const deadline = setTimeout(end, lastCheckpointTime);
    await this.#upkeep?.catch(() => {});
    this.#checkpointAt = carriedBytes(this.#sizes);
    if (this.#journal.growth >= this.#checkpointAt) await this.upkeep().catch(() => {});
    clearTimeout(deadline);
    end();
    await this.#upkeep?.catch(() => {});
    await using _folder = this.#folder;
    await this.#commits.between(() => this.#journal[Symbol.asyncDispose]());
  }
}

import { mkdir, open, readdir, type FileHandle } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { RedomqError } from '../../core/ports/index.ts';
import { syncFailed } from './faults.ts';
import { checkFormat, journalHeaderBytes } from './journal-format.ts';

/** What an interrupted first start, a fresh volume or version control may have put in a folder that is still empty. */
const leftovers = new Set(['lock', 'journal.new', 'lost+found', '.gitignore', '.gitkeep', '.DS_Store']);

/** A log's folder, locked until it is disposed of or the process ends. Every sync goes through it. */
export class Folder implements AsyncDisposable {
  readonly path: string;
  readonly journal: string;
  readonly nextJournal: string;
  readonly segments: string;
  readonly #lock: FileHandle;
  readonly #stop = new AbortController();

  private constructor(path: string, lock: FileHandle) {
    this.path = path;
    this.journal = join(path, 'journal');
    this.nextJournal = join(path, 'journal.new');
    this.segments = join(path, 'segments');
    this.#lock = lock;
  }

  static async lock(location: string): Promise<Folder> {
    const path = resolve(location);
    await makeFolder(dirname(path));
    await makeFolder(path, 0o700);
    await refuseForeign(path);

    // Loaded late, so that memory: needs no native code.
    const { tryLock } = await import('fs-native-extensions');
    await using cleanup = new AsyncDisposableStack();
    const lock = cleanup.use(await open(join(path, 'lock'), 'a'));
    if (!tryLock(lock.fd)) {
      throw new RedomqError(
        'FOLDER_LOCKED',
        `${path} is in use by another client, in this process or another. Close that one, or use another folder.`,
      );
    }
    cleanup.move();
    return new Folder(path, lock);
  }

  /** Aborts, with the error, when a sync fails. */
  get stopped(): AbortSignal {
    return this.#stop.signal;
  }

  syncFile(file: FileHandle, name: string): Promise<void> {
    return this.orStop(file.datasync(), name);
  }

  async syncFolder(path: string): Promise<void> {
    await using folder = await openFolder(path);
    if (folder) await this.orStop(folder.sync(), path);
  }

  stop(error: RedomqError): void {
    this.#stop.abort(error);
  }

  /** For a step whose failure leaves it unknown what is on the disk. */
  async orStop(step: Promise<void>, name: string): Promise<void> {
    try {
      await step;
    } catch (cause) {
      this.stop(syncFailed(name, cause));
    }
    this.stopped.throwIfAborted();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#lock.close();
  }
}

/** Looks before the lock file is made, so that a mistyped URL leaves no trace in someone else's folder. */
async function refuseForeign(path: string): Promise<void> {
  const names = await readdir(path);
  if (names.includes('journal')) {
    await using journal = await open(join(path, 'journal'));
    const { buffer, bytesRead } = await journal.read(Buffer.alloc(journalHeaderBytes));
    return checkFormat(buffer.subarray(0, bytesRead), join(path, 'journal'));
  }
  if (names.includes('lock') && names.includes('segments')) {
    throw new RedomqError('LOG_DAMAGED', `${join(path, 'journal')} is missing. Restore the folder from a backup.`);
  }
  const foreign = names.find((name) => !leftovers.has(name));
  if (foreign === undefined) return;
  throw new RedomqError(
    'INVALID_URL',
    `${path} is not a redomq folder and is not empty (it holds "${foreign}"). Give file: a folder of its own.`,
  );
}

async function makeFolder(path: string, mode?: number): Promise<void> {
  const firstMade = await mkdir(path, { recursive: true, mode });
  if (firstMade === undefined) return;
  for (let made = path; made.length >= firstMade.length; made = dirname(made)) {
    await using parent = await openFolder(dirname(made));
    await parent?.sync();
  }
}

/** A handle to sync the folder by. Windows has none. */
export async function openFolder(path: string): Promise<FileHandle | undefined> {
  return process.platform === 'win32' ? undefined : await open(path);
}

import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, closeSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { extname, join } from 'node:path';
import type { GuardianNotice } from './guardian.ts';
import { freezeTree, killTree, signalAll, thawTree } from './process-tree.ts';

export interface Command {
  readonly argv: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  /** Tried before kill -9 at the end, for a program that holds something outside its folder. */
  readonly quitSignal?: NodeJS.Signals;
}

export interface Child {
  /** Resolves to the exit code, or to the signal that ended it. */
  readonly ended: Promise<number | NodeJS.Signals>;
}

export interface Account {
  readonly uid: number;
  readonly gid: number;
}

const GUARDIAN = join(import.meta.dirname, `guardian${extname(import.meta.filename)}`);
const LOG_TAIL_LINES = 80;

/** A temporary folder and the processes that run in it. Neither outlives disposal, nor this process. */
export class Sandbox implements AsyncDisposable {
  readonly folder: string;
  readonly logFile: string;
  readonly #account: Account | undefined;
  readonly #guardian;
  readonly #guardianEnded;
  readonly #endingsByGroup = new Map<number, Child['ended']>();

  constructor(name: string, account?: Account) {
    this.folder = join(tmpdir(), `redomq-${name}-${randomBytes(5).toString('hex')}`);
    this.logFile = join(this.folder, 'output.log');
    this.#account = account;
    // Detached, so that Ctrl-C misses it; without NODE_OPTIONS, so that no debugger or loader holds it up.
    this.#guardian = spawn(process.execPath, [GUARDIAN, this.folder], {
      detached: true,
      stdio: ['pipe', 'ignore', 'inherit'],
      env: { ...process.env, NODE_OPTIONS: '' },
    });
    this.#guardianEnded = once(this.#guardian, 'exit');
    try {
      mkdirSync(this.folder, { mode: 0o700 });
      this.#handOver(this.folder);
    } catch (error) {
      this.#guardian.stdin.end();
      throw error;
    }
  }

  write(name: string, text: string): void {
    const path = join(this.folder, name);
    writeFileSync(path, text, { mode: 0o600 });
    this.#handOver(path);
  }

  /** Starts a command in a process group of its own, with its output in the log. */
  async start({ argv, env, quitSignal }: Command): Promise<Child> {
    if (this.#guardian.stdin.writableEnded) throw new Error('This server was stopped. Launch another.');
    const log = openSync(this.logFile, 'a');
    // The shell holds the command back until the guardian has its id, so there is no unguarded moment.
    const child = spawn('/bin/sh', ['-c', 'read -r go && exec "$@"', 'sh', ...argv], {
      ...this.#account,
      cwd: this.folder,
      env: { ...process.env, TMPDIR: this.folder, ...env },
      detached: true,
      stdio: ['pipe', log, log],
    });
    closeSync(log);
    await once(child, 'spawn');
    const group = child.pid!;
    this.#tell({ group, running: true, quitSignal });
    child.stdin!.end('\n');
    const ended = once(child, 'exit').then(([code, signal]) => {
      signalAll([-group], 'SIGKILL');
      this.#tell({ group, running: false });
      this.#endingsByGroup.delete(group);
      return (code ?? signal) as number | NodeJS.Signals;
    });
    this.#endingsByGroup.set(group, ended);
    return { ended };
  }

  /** Runs a command to its end. `task` names it in the error. */
  async run(task: string, command: Command): Promise<void> {
    const status = await (await this.start(command)).ended;
    if (status !== 0) throw await this.failure(`${task} failed (${status}).`);
  }

  async kill(): Promise<void> {
    await killTree([...this.#endingsByGroup.keys()]);
    await this.#allEnded();
  }

  async freeze(): Promise<void> {
    await freezeTree([...this.#endingsByGroup.keys()]);
  }

  thaw(): Promise<void> {
    return thawTree([...this.#endingsByGroup.keys()]);
  }

  async failure(problem: string): Promise<Error> {
    const lines = (await readFile(this.logFile, 'utf8')).trimEnd().split('\n');
    return new Error(`${problem} Its log ends:\n${lines.slice(-LOG_TAIL_LINES).join('\n')}`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#guardian.stdin.end();
    const [code] = await this.#guardianEnded;
    if (code !== 0) throw new Error(`Could not clean up ${this.folder}. End its processes and remove it.`);
    await this.#allEnded();
  }

  /** `ps` shows a process as ended while its last threads still hold its ports and locks. Its exit event is later. */
  async #allEnded(): Promise<void> {
    await Promise.all(this.#endingsByGroup.values());
  }

  #tell(notice: GuardianNotice): void {
    if (this.#guardian.stdin.writable) this.#guardian.stdin.write(`${JSON.stringify(notice)}\n`);
  }

  #handOver(path: string): void {
    if (this.#account) chownSync(path, this.#account.uid, this.#account.gid);
  }
}

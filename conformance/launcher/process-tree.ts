import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

export interface LiveProcess {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly command: string;
}

export async function liveProcesses(): Promise<LiveProcess[]> {
  const { stdout } = await promisify(execFile)('ps', ['-Awwo', 'pid=,ppid=,pgid=,stat=,args='], {
    maxBuffer: Infinity,
  });
  return stdout
    .trim()
    .split('\n')
    .flatMap((line) => {
      const [pid, parent, group, state, ...args] = line.trim().split(/\s+/);
      if (state?.startsWith('Z')) return [];
      return { pid: Number(pid), parent: Number(parent), group: Number(group), command: args.join(' ') };
    });
}

/** The members of these process groups, and their descendants: PostgreSQL's and Erlang's children leave the group. */
export async function treeOf(groups: readonly number[]): Promise<number[]> {
  const all = await liveProcesses();
  const children = Map.groupBy(all, ({ parent }) => parent);
  const tree = new Set(all.filter(({ group }) => groups.includes(group)));
  for (const { pid } of tree) children.get(pid)?.forEach((child) => tree.add(child));
  return [...tree].map(({ pid }) => pid);
}

/** A negative id names a process group. One that has already ended is no error. */
export function signalAll(pids: readonly number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
  }
}

export async function freezeTree(groups: readonly number[]): Promise<number[]> {
  // The groups stop first, so that they fork nothing while the tree is read.
  signalAll(
    groups.map((group) => -group),
    'SIGSTOP',
  );
  const tree = await treeOf(groups);
  signalAll(tree, 'SIGSTOP');
  return tree;
}

export async function thawTree(groups: readonly number[]): Promise<void> {
  signalAll(await treeOf(groups), 'SIGCONT');
}

/** Freezes first, so that no process lives to react to another's death. */
export async function killTree(groups: readonly number[]): Promise<void> {
  const tree = await freezeTree(groups);
  signalAll(tree, 'SIGKILL');
  await untilEnded(tree);
}

export async function untilEnded(pids: readonly number[], timeout = Infinity): Promise<void> {
  const deadline = performance.now() + timeout;
  while (performance.now() < deadline && (await liveProcesses()).some(({ pid }) => pids.includes(pid))) {
    await sleep(20);
  }
}

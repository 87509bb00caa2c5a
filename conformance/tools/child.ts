import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempDisposable, readdir } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { extname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { deadLetters } from '../../index.ts';
import type { Brief, Report, programs } from '../programs/programs.ts';
import { provisionDelay } from './delays.ts';
import type { Scene } from './scene.ts';

type Programs = typeof programs;

interface Task extends Partial<Pick<Brief, 'topic' | 'count'>> {
  /** In place of the target's. */
  readonly url?: string;
  /** How much longer than other programs it may take. */
  readonly extraTime?: number;
}

const main = new URL(`../programs/main${extname(import.meta.url)}`, import.meta.url);

/** The name of a topic for a child process. Where the child could not create it and its companions, they are made here. */
export async function topicForChild(scene: Scene, ...companions: ('dead letters' | 'delay')[]): Promise<string> {
  const topic = scene.topic({ groups: ['g'] });
  const dead = companions.includes('dead letters') ? [scene.adopt(deadLetters(topic, 'g'))] : [];
  if (companions.includes('delay')) await provisionDelay(scene, topic);
  if (scene.target.provisionUrl !== undefined) {
    const session = await scene.connect();
    for (const each of [topic, ...dead]) await session.join(each as never);
    await session.mq.close();
  }
  return topic.name;
}

/** Runs a program in a process of its own, which must end by itself and leave no file in its folders. */
export async function runChild(scene: Scene, program: keyof Programs, task: Task, whenReady?: () => Promise<void>) {
  await using folder = await mkdtempDisposable(join(tmpdir(), 'redomq-child-'));
  const brief: Brief = { driverModule: scene.target.driverModule, topic: task.topic ?? '', count: task.count ?? 0 };
  const child = fork(main, [program, JSON.stringify(brief)], {
    cwd: folder.path,
    env: { ...process.env, HOME: folder.path, TMPDIR: folder.path, REDOMQ_URL: task.url ?? scene.target.url },
    execArgv: [],
    silent: true,
    // Starting takes CPU that the other cases compete for, so it gets a patience of its own.
    timeout: 2 * scene.patience + (task.extraTime ?? 0),
    killSignal: 'SIGKILL',
  });
  let report: Report | undefined;
  child.on('message', (message: Report | 'ready') => {
    if (message === 'ready') void whenReady?.().then(() => child.connected && child.send('go'));
    else report = message;
  });
  const [stdout, stderr] = await Promise.all([text(child.stdout!), text(child.stderr!), once(child, 'close')]);
  const stage = report ? 'finished, but its process did not exit' : 'did not finish';
  assert.ok(!child.killed, `The program ${program} ${stage}.\n${stderr}`);
  assert.equal((await readdir(folder.path, { recursive: true })).join(), '', 'The program left files.');
  return { exitCode: child.exitCode, signal: child.signalCode, output: stdout + stderr, report };
}

/** Like `runChild`, for a program that must also succeed and print nothing. Resolves to what it returned. */
export async function runProgram<Name extends keyof Programs>(
  scene: Scene,
  program: Name,
  task: Task,
  whenReady?: () => Promise<void>,
) {
  const { exitCode, output, report } = await runChild(scene, program, task, whenReady);
  assert.deepEqual({ exitCode, output, finished: report !== undefined }, { exitCode: 0, output: '', finished: true });
  return report!.result as Awaited<ReturnType<Programs[Name]>>;
}

/** For a program that kills itself with SIGKILL. Resolves to the numbers that it had printed by then. */
export async function runUntilKilled(scene: Scene, program: keyof Programs, task: Task): Promise<number[]> {
  const { signal, output } = await runChild(scene, program, task);
  assert.equal(signal, 'SIGKILL', output);
  return output.trim().split('\n').map(Number);
}

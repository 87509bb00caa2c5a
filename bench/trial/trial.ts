import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Backend } from '../backends.ts';
import type { Contender } from '../contenders.ts';
import type { Work } from '../works.ts';
import type { Brief } from './child.ts';
import type { Sample } from './meter.ts';
import type { Task } from './roles.ts';

export interface Trial {
  readonly backend: Backend;
  readonly url: string;
  readonly work: Work;
  readonly contender: Contender;
  readonly messages: number;
  readonly signal: AbortSignal;
}

const PROCESS_TIMEOUT = 600_000;

/** One contender's round on a new topic: set up, measure and check, each in a fresh process. */
export async function runTrial({ backend, url, work, contender, messages, signal }: Trial): Promise<Sample> {
  const topic = `bench_${randomBytes(5).toString('hex')}`;
  await using folder = await mkdtempDisposable(join(tmpdir(), 'redomq-bench-'));
  await using place = await backend.isolate?.(url, topic);

  const ordered = contender.ordered === 'always' || (contender.ordered === 'consuming' && work.role !== 'send');
  // Where the contender sends, only the first message is sent for it, which creates the topic.
  const from = work.role === 'consume' ? messages : 1;
  const partner: Contender = contender.partner ? { peer: contender.partner } : contender;
  const run = ({ peer, variant }: Contender, part: Task['work'], count: number) => {
    const site = {
      url: place?.url ?? url,
      topic,
      folder: folder.path,
      creates: part.role === 'fill',
      backlog: part.role === 'fill' && work.role === 'consume',
      consumes: part.role !== 'fill' && part.role !== 'send',
      slowListener: 'listenerMs' in part,
      variant,
    };
    return inChild({ peer, site, task: { work: part, from, messages: count, ordered } }, signal);
  };

  await run(partner, { role: 'fill' }, from);
  const sample = await run(contender, work, messages);
  if (work.role === 'send') await run(partner, { role: 'audit' }, messages);
  return sample!;
}

async function inChild(brief: Brief, signal: AbortSignal): Promise<Sample | undefined> {
  signal.throwIfAborted();
  const child = fork(join(import.meta.dirname, 'child.js'), [JSON.stringify(brief)], {
    // RocketMQ's client writes a log under the home folder.
    env: { ...process.env, HOME: brief.site.folder, NODE_ENV: 'production' },
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    timeout: PROCESS_TIMEOUT,
    killSignal: 'SIGKILL',
    signal,
  });
  let reply: { sample?: Sample } | undefined;
  child.once('message', (message) => (reply = message as typeof reply));
  const [errors, [code, ending]] = await Promise.all([text(child.stderr!), once(child, 'close')]);
  if (code === 0 && reply) return reply.sample;
  throw new Error(`The ${brief.task.work.role} step of ${brief.peer} ended (${code ?? ending}).\n${errors.trim()}`);
}

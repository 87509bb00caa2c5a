import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Reporter } from '../reporter.ts';
import { topic } from '../topic.ts';
import { Dispatcher } from './dispatcher.ts';
import { consumerSettings } from './options.ts';

const step = fc.oneof(
  { weight: 10, arbitrary: fc.record({ finish: fc.nat() }) },
  { weight: 2, arbitrary: fc.record({ fail: fc.nat() }) },
  { weight: 1, arbitrary: fc.record({ handOver: fc.constantFrom('drain', 'lost') }) },
);
const scenario = fc.record({
  keys: fc.array(fc.constantFrom('a', 'b', 'c', 'd', undefined), { minLength: 1, maxLength: 30 }),
  steps: fc.array(step, { maxLength: 60, size: 'max' }),
  concurrency: fc.integer({ min: 1, max: 5 }),
  window: fc.integer({ min: 1, max: 10 }),
});

async function play({ keys, steps, concurrency, window }) {
  const violations: string[] = [];
  const running: any[] = [];
  const finished = new Set<number>();
  let acked = 0;
  let tenure;

  const listener = ([{ id, key }]: any) => {
    const index = Number(id);
    const unfinishedBefore = [...Array(index).keys()].filter((earlier) => !finished.has(earlier));
    if (key && running.some((run) => run.key === key)) violations.push(`${index} overlaps its key`);
    if (key && unfinishedBefore.some((earlier) => keys[earlier] === key)) violations.push(`${index} skips ahead`);
    if (index - (unfinishedBefore[0] ?? index) >= window) violations.push(`${index} is past the window`);
    if (running.length >= concurrency) violations.push(`${index} exceeds the concurrency`);
    running.push({ index, key, ...Promise.withResolvers() });
    return running.at(-1).promise;
  };
  const settings = consumerSettings('consume()', {
    group: 'g',
    concurrency,
    window,
    retry: { attempts: Infinity, delay: 0 },
  });
  const runtime: any = { reporter: new Reporter(), ambient: new AsyncLocalStorage() };
  const dispatcher = new Dispatcher(runtime, topic('t'), settings, () => listener);

  const assign = () => {
    const ack = async (index) => {
      if (own.hasEnded) violations.push('a stale ack');
      for (; acked <= index; acked++) if (!finished.has(acked)) violations.push(`${acked} is acked unfinished`);
    };
    const own = dispatcher.assign({ partition: 0, ack, pause() {}, resume() {} }, {
      window: 8,
      readsAhead: true,
    } as any);
    tenure = own;
    own.deliver(keys.map((key, receipt) => ({ id: `${receipt}`, key, body: null, receipt })).slice(acked));
  };
  const settle = (choice, succeeds) => {
    const [run] = running.splice(choice % Math.max(running.length, 1), 1);
    if (run && succeeds) run.resolve(finished.add(run.index));
    else run?.reject(new Error('again'));
  };

  assign();
  for (const action of steps) {
    if (action.handOver === 'lost') tenure.lost();
    else if (action.handOver) void tenure.drain();
    else settle(action.finish ?? action.fail, 'finish' in action);
    await turn();
    if (tenure.hasEnded) assign();
  }
  while (acked < keys.length) {
    settle(0, true);
    await turn();
    if (tenure.hasEnded) assign();
  }
  tenure.lost();
  expect(violations).toEqual([]);
}

test('through any finishing order, retries and handovers, keys stay in order and only finished work is acked', async () => {
  await Promise.all((await fc.sample(scenario, { seed: 1, numRuns: 300 })).map(play));
});

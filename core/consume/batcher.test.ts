import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Reporter } from '../reporter.ts';
import { topic } from '../topic.ts';
import { Dispatcher } from './dispatcher.ts';
import { consumerSettings } from './options.ts';

const attempts = 2;
const message = fc.record({
  key: fc.constantFrom('a', 'b', 'c', undefined),
  isPoison: fc.nat(7).map((roll) => roll === 0),
});
const scenario = fc.record({
  messages: fc.array(message, { minLength: 1, maxLength: 40, size: 'max' }),
  /** Which running batch ends next, or what happens to the lease. */
  steps: fc.array(fc.oneof({ weight: 12, arbitrary: fc.nat() }, fc.constantFrom('drain', 'lost')), { maxLength: 40 }),
  size: fc.integer({ min: 1, max: 9 }),
  concurrency: fc.integer({ min: 1, max: 4 }),
});

async function play({ messages, steps, size, concurrency }) {
  const violations: string[] = [];
  const running: any[] = [];
  const done = new Set<number>();
  const dead = new Set<number>();
  const failedAlone = messages.map(() => 0);
  let acked = 0;
  let tenure;

  const listener = (deliveries) => {
    const batch = deliveries.map(({ id }) => Number(id));
    if (batch.length > size || running.length >= concurrency) violations.push(`${batch} is too much`);
    batch.forEach((index, place) => {
      const { key } = messages[index];
      const isOwed = (earlier) => !done.has(earlier) && !dead.has(earlier) && !batch.slice(0, place).includes(earlier);
      const ofKey = (other) => key !== undefined && messages[other].key === key;
      if (running.some((run) => run.batch.some(ofKey))) violations.push(`${index} overlaps its key`);
      if ([...Array(index).keys()].filter(ofKey).some(isOwed)) violations.push(`${index} skips ahead`);
    });
    running.push({ batch, ...Promise.withResolvers() });
    return running.at(-1).promise;
  };
  const reporter = new Reporter();
  reporter.handlersOf('deadLetter').add(({ id }) => dead.add(Number(id)));
  const access = { spec: {} };
  const runtime: any = {
    reporter,
    ambient: new AsyncLocalStorage(),
    topics: { accessTo: () => access, accessToStored: () => access },
    sender: { send: () => Promise.resolve() },
  };
  const options = { group: 'g', size, wait: 0, concurrency, window: 2 * size, retry: { attempts, delay: 0 } };
  const dispatcher = new Dispatcher(runtime, topic('t'), consumerSettings('consumeBatch()', options), () => listener);

  const assign = () => {
    const ack = async (index) => {
      for (; acked <= index; acked++) if (!done.has(acked) && !dead.has(acked)) violations.push(`${acked} is lost`);
    };
    tenure = dispatcher.assign({ partition: 0, ack, pause() {}, resume() {} }, { window: 2, readsAhead: true });
    tenure.deliver(messages.map(({ key }, receipt) => ({ id: `${receipt}`, key, body: null, receipt })).slice(acked));
  };
  const settle = (choice) => {
    const [run] = running.splice(choice % Math.max(running.length, 1), 1);
    if (!run?.batch.some((index) => messages[index].isPoison))
      return run?.resolve(run.batch.map((index) => done.add(index)));
    if (run.batch.length === 1) failedAlone[run.batch[0]]++;
    run.reject(new Error('poison'));
  };

  assign();
  for (let step = 0; acked < messages.length; step++) {
    const action = steps[step] ?? 0;
    if (action === 'lost') tenure.lost();
    else if (action === 'drain') void tenure.drain();
    else settle(action);
    await turn();
    if (tenure.hasEnded) assign();
  }
  tenure.lost();
  expect(violations).toEqual([]);
  expect(messages.map((_, index) => dead.has(index))).toEqual(messages.map(({ isPoison }) => isPoison));
  expect([...dead].filter((index) => failedAlone[index] < attempts)).toEqual([]);
}

test('through failed batches and handovers, keys stay in order, and only poison is dead-lettered, having failed alone', async () => {
  await Promise.all((await fc.sample(scenario, { seed: 1, numRuns: 300 })).map(play));
});

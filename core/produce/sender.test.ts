import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { RedomqError } from '../ports/index.ts';
import { Reporter } from '../reporter.ts';
import { CallOrder } from './call-order.ts';
import { Outgoing } from './outgoing.ts';
import { SendBuffer } from './send-buffer.ts';
import { Sender } from './sender.ts';

const fate = fc.oneof(
  { weight: 12, arbitrary: fc.constant('store') },
  { weight: 1, arbitrary: fc.constantFrom('busy', 'lose the reply', 'refuse') },
);
const scenario = fc.record({
  keys: fc.array(fc.constantFrom('0', '1', '2', '3', '4', '5'), { minLength: 1, maxLength: 40 }),
  fates: fc.array(fate, { minLength: 40, maxLength: 40 }),
  lanes: fc.constantFrom(1, 2, Infinity),
  batchRecords: fc.integer({ min: 1, max: 8 }),
});

/** A route that meets each record with the next fate, and checks the port's promises to a driver as it does. */
function scriptedRoute({ fates, lanes, batchRecords }) {
  const log: Outgoing[] = [];
  const violations: string[] = [];
  const busyLanes = new Set();
  const script = [...fates];
  async function append(records) {
    const lane = records[0].partition % lanes;
    if (busyLanes.has(lane)) violations.push('two appends in one lane');
    if (records.some(({ partition }) => partition % lanes !== lane)) violations.push('mixed lanes');
    if (records.length > batchRecords) violations.push('batch too long');
    busyLanes.add(lane);
    await turn();
    busyLanes.delete(lane);
    const failures = new Map();
    const fateOfKey = new Map();
    for (const [index, record] of records.entries()) {
      const next = fateOfKey.get(record.key) ?? script.shift() ?? 'store';
      if (next === 'store' || next === 'lose the reply') log.push(record);
      if (next === 'store') continue;
      fateOfKey.set(record.key, next);
      const error = new RedomqError(next === 'refuse' ? 'BROKER_REFUSED' : 'BROKER_UNAVAILABLE', next);
      failures.set(index, { error, stored: next === 'lose the reply' ? 'maybe' : 'no' });
    }
    return failures;
  }
  const limits = { batchRecords, batchBytes: Infinity, recordBytes: Infinity };
  const handle = { partitions: 3, partitionOf: (key) => key % 3, limits, append };
  const route: any = {
    spec: { name: 't' },
    callOrder: new CallOrder(),
    onRefresh: new Set(),
    current: { lanes, handle, link: new AbortController() },
  };
  return { route, log, violations };
}

test('through any failures, each key is stored in order, with no gap before a success, and `stored` tells the truth', async () => {
  const check = async ({ keys, ...script }) => {
    const { route, log, violations } = scriptedRoute(script as any);
    const sender = new Sender(new SendBuffer(2 ** 20), new Reporter(), () => route);
    const records = keys.map(
      (key, n) => new Outgoing(route, { id: `${n}`, key, timestamp: n, body: null, properties: undefined }),
    );
    const results = await Promise.allSettled(records.map((record) => sender.send([record], null, { timeout: 60_000 })));
    sender.close();

    expect(violations).toEqual([]);
    expect(sender.buffer.bytes).toBe(0);
    for (const key of new Set(keys)) {
      const sent = records.filter((record) => record.key === key);
      const firstArrivals = [...new Set(log)].filter((record) => record.key === key);
      expect(firstArrivals.map(({ id }) => id)).toEqual(sent.slice(0, firstArrivals.length).map(({ id }) => id));
      expect(sent.map(({ id }) => results[id].status).join()).not.toContain('rejected,fulfilled');
    }
    for (const [index, result] of results.entries()) {
      if (result.status === 'fulfilled') expect(log.includes(records[index])).toBe(true);
      else if (result.reason.stored === 'no') expect(log.includes(records[index])).toBe(false);
    }
  };
  await Promise.all((await fc.sample(scenario, { seed: 1, numRuns: 300 })).map(check));
});

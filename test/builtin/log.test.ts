import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, describe, expect, jest, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Engine } from '../../broker/engine/engine.ts';
import { Log } from '../../broker/log/log.ts';
import { batchOf, copyOf, numbered, readIds, scratchFolder, tinySizes, until } from './tools.ts';

const day = 24 * 60 * 60 * 1000;
const spec = { name: 't', partitions: 1, autoCreate: true };
const group = (name, aside = false) => ({ name, from: 'earliest', aside });
const segmentsIn = (path) => readdirSync(join(path, 'segments'));
const append = (engine, topic, ids, size) => engine.append(topic, new Map([[0, batchOf(ids, size)]]));
const ack = (log, topic, name, next, partition = 0) =>
  log.commit([{ op: 'ack', topic: topic.id, partition, group: topic.groupNamed(name).id, next }]);

async function start(path, sizes = tinySizes) {
  const log = await Log.open(path, sizes);
  const engine = new Engine(log);
  return { log, engine, [Symbol.asyncDispose]: () => engine[Symbol.asyncDispose]() };
}

/** Twice, since the first call may join a run that began too early. */
async function settle(log) {
  await log.upkeep();
  await log.upkeep();
}

async function spyOnFiles(method) {
  await using file = await open('package.json');
  const prototype = Object.getPrototypeOf(file);
  return { real: prototype[method], spy: jest.spyOn(prototype, method) };
}

afterEach(() => jest.restoreAllMocks());

test('whatever happened before, a restart or a crash finds every record and position, from any offset', async () => {
  const step = fc.record({
    op: fc.constantFrom(
      'append',
      'append',
      'append',
      'append',
      'ack',
      'age',
      'trim',
      'rewind',
      'delete',
      'restart',
      'crash',
    ),
    name: fc.constantFrom('a', 'A', '../a'),
    partition: fc.nat(1),
    count: fc.integer({ min: 1, max: 12 }),
    size: fc.oneof({ arbitrary: fc.nat(200), weight: 9 }, fc.constant(40_000)),
  });
  let now = Date.now();
  jest.spyOn(Date, 'now').mockImplementation(() => now);
  let trimmed = 0;
  let inSegments = 0;

  const run = async (steps) => {
    await using cleanup = new AsyncDisposableStack();
    let folder = cleanup.use(scratchFolder());
    let { log, engine } = cleanup.use(await start(folder.path));
    const model = new Map();
    const check = async (skip) => {
      expect(engine.topics().map(({ name }) => name)).toEqual([...model.keys()]);
      for (const [name, partitions] of model) {
        for (const [index, { ids, acked }] of partitions.entries()) {
          const partition = engine.topic(name).partitions[index];
          expect(engine.topic(name).groupNamed('g').positions[index]).toBe(acked);
          expect(partition.start).toBeLessThanOrEqual(acked);
          for (const from of [partition.start, partition.start + skip]) {
            expect(await readIds(log, partition, from)).toEqual(ids.slice(from));
          }
          trimmed += partition.start;
          inSegments += partition.tailStart - partition.start;
        }
      }
    };

    for (const [at, { op, name, partition, count, size }] of steps.entries()) {
      const topic = await engine.openTopic({ ...spec, name, partitions: 2, retention: day });
      await engine.ensureGroup(topic, group('g'));
      const own = model.getOrInsertComputed(name, () => [0, 1].map(() => ({ ids: [], acked: 0 })))[partition];
      if (op === 'append') {
        const ids = numbered(0, count, `${at}.`);
        await engine.append(topic, new Map([[partition, batchOf(ids, size)]]));
        own.ids.push(...ids);
      } else if (op === 'ack') {
        own.acked = Math.min(own.acked + 2 * count, own.ids.length);
        await ack(log, topic, 'g', own.acked, partition);
      } else if (op === 'age') {
        now += (count * day) / 5;
        await settle(log);
      } else if (op === 'trim') {
        await engine.trim(topic);
      } else if (op === 'rewind') {
        await engine.coordinator(topic, 'g').seek('start');
        for (const { index, start } of topic.partitions) model.get(name)[index].acked = start;
      } else if (op === 'delete') {
        await engine.deleteTopic(topic);
        model.delete(name);
      } else {
        // A crash leaves the folder as it is now, perhaps in the middle of a checkpoint.
        if (op === 'crash') folder = cleanup.use(copyWhileRunning(folder.path));
        await engine[Symbol.asyncDispose]();
        ({ log, engine } = cleanup.use(await start(folder.path)));
        await settle(log);
        await check(count);
      }
    }
    await settle(log);
    await check(1);
    expect(segmentsIn(folder.path)).toHaveLength(log.catalog.partitions().flatMap(({ segments }) => segments).length);
  };
  await fc.assert(fc.asyncProperty(fc.array(step, { maxLength: 50, size: 'max' }), run), { seed: 1, numRuns: 40 });
  expect(Math.min(trimmed, inSegments)).toBeGreaterThan(0);
});

/** The journal first, since it names only what is already in the segments. A stray may be removed meanwhile. */
function copyWhileRunning(path) {
  const copy = scratchFolder();
  mkdirSync(join(copy.path, 'segments'));
  writeFileSync(join(copy.path, 'journal'), readFileSync(join(path, 'journal')));
  for (const name of segmentsIn(path).map((segment) => join('segments', segment))) {
    try {
      writeFileSync(join(copy.path, name), readFileSync(join(path, name)));
    } catch (error) {
      if (error.code !== 'ENOENT') throw error;
    }
  }
  return copy;
}

describe('syncing', () => {
  test('concurrent appends to many partitions of many topics share one sync, and are unseen before it', async () => {
    using folder = scratchFolder();
    await using broker = await start(folder.path, { journalBytes: 2 ** 20, segmentBytes: 2 ** 20 });
    const topics = await Promise.all(
      numbered(0, 20).map((name) => broker.engine.openTopic({ ...spec, name, partitions: 8 })),
    );
    const stored = () => broker.log.catalog.partitions().filter(({ end }) => end > 0).length;
    const { real, spy } = await spyOnFiles('datasync');
    const storedAtSync = [];
    spy.mockImplementation(async function () {
      await real.call(this);
      storedAtSync.push(stored());
    });

    const spread = () => new Map(numbered(0, 8).map((id, partition) => [partition, batchOf([id])]));
    await Promise.all(topics.map((topic) => broker.engine.append(topic, spread())));
    expect(storedAtSync).toEqual([0]);
    expect(stored()).toBe(160);
  });

  test('a checkpoint syncs the segment and its folder before the new journal, and the folder after that', async () => {
    using folder = scratchFolder();
    await using broker = await start(folder.path);
    const topic = await broker.engine.openTopic(spec);
    const names = ['.', 'journal', 'journal.new', 'segments', 'segments/1-0-0.log'];
    const synced = [];
    for (const method of ['sync', 'datasync']) {
      const { real, spy } = await spyOnFiles(method);
      spy.mockImplementation(async function () {
        const { ino } = await this.stat();
        synced.push(names.find((name) => statSync(join(folder.path, name), { throwIfNoEntry: false })?.ino === ino));
        await real.call(this);
      });
    }
    await append(broker.engine, topic, ['a'], 3000);
    await settle(broker.log);
    expect(synced).toEqual(['journal', 'segments/1-0-0.log', 'segments', 'journal.new', '.']);
  });

  test('a failed sync stops the log for good, though later ones would succeed', async () => {
    using folder = scratchFolder();
    {
      await using broker = await start(folder.path);
      const { engine } = broker;
      const topic = await engine.openTopic(spec);
      await engine.ensureGroup(topic, group('g'));
      await append(engine, topic, ['kept']);
      const failed = jest.fn();
      engine.join(topic, 'g', { assigned: () => ({ deliver() {}, lost() {} }), failed });

      (await spyOnFiles('datasync')).spy.mockRejectedValueOnce(new Error('EIO: i/o error'));
      const stop = { code: 'DISK_FAILED', retryable: false, message: expect.stringContaining('EIO') };
      await expect(append(engine, topic, ['doubtful'])).rejects.toMatchObject({ ...stop, stored: 'maybe' });
      await expect(append(engine, topic, ['refused'])).rejects.toMatchObject({ ...stop, stored: 'no' });
      await expect(engine.openTopic(spec)).rejects.toMatchObject(stop);
      expect(failed.mock.calls).toMatchObject([[stop]]);
      expect(topic.partitions[0].end).toBe(1);
    }
    await using log = await Log.open(folder.path);
    expect(await readIds(log, log.catalog.partitions()[0])).toEqual(['kept', 'doubtful']);
  });

  test('while checkpoints fail the journal stays bounded and acks go on; appends keep their order as it recovers', async () => {
    using folder = scratchFolder();
    await using broker = await start(folder.path);
    const { engine, log } = broker;
    const topic = await engine.openTopic(spec);
    await engine.ensureGroup(topic, group('g'));
    const { spy } = await spyOnFiles('writev');
    spy.mockRejectedValue(new Error('ENOSPC: no space left on device'));
    for (const id of ['0', '1']) await append(engine, topic, [id], 2000);
    await expect(append(engine, topic, ['refused'])).rejects.toMatchObject({
      code: 'DISK_FAILED',
      stored: 'no',
      message: expect.stringContaining('ENOSPC'),
    });
    await ack(log, topic, 'g', 1);

    spy.mockRestore();
    let next = 2;
    const appends = [];
    await until(() => {
      appends.push(append(engine, topic, [String(next++)]));
      return topic.partitions[0].end > 2;
    });
    await Promise.all(appends);
    expect(await readIds(log, topic.partitions[0])).toEqual(numbered(0, next));
  });

  test('a log whose folder is deleted stops', async () => {
    using folder = scratchFolder();
    await using broker = await start(join(folder.path, 'data'));
    const topic = await broker.engine.openTopic(spec);
    rmSync(join(folder.path, 'data'), { recursive: true });
    await until(() => broker.log.stopped.aborted);
    await expect(append(broker.engine, topic, ['a'])).rejects.toThrow(/was deleted while in use/);
  });
});

describe('retention', () => {
  async function filled(path, retention) {
    const broker = await start(path);
    const topic = await broker.engine.openTopic({ ...spec, retention });
    for (const id of numbered(0, 40)) await append(broker.engine, topic, [id], 400);
    const since = Date.now();
    const startAfter = async (days) => {
      jest.spyOn(Date, 'now').mockReturnValue(since + days * day);
      await settle(broker.log);
      return topic.partitions[0].start;
    };
    return { ...broker, topic, startAfter };
  }

  test('acknowledged records stay seven days by default, and then leave the disk', async () => {
    using folder = scratchFolder();
    await using broker = await filled(folder.path);
    await broker.engine.ensureGroup(broker.topic, group('g'));
    await ack(broker.log, broker.topic, 'g', 40);
    await append(broker.engine, broker.topic, ['<secret>']);
    await ack(broker.log, broker.topic, 'g', 41);
    expect(await broker.startAfter(6.99)).toBe(0);
    expect(await broker.startAfter(7.01)).toBe(41);
    expect(segmentsIn(folder.path)).toEqual([]);
    expect(readFileSync(join(folder.path, 'journal')).includes('<secret>')).toBe(false);
  });

  test('nothing goes that awaits a first group, or that the slowest group has yet to acknowledge', async () => {
    using folder = scratchFolder();
    await using broker = await filled(folder.path, day);
    const { engine, log, topic, startAfter } = broker;
    expect(await startAfter(100)).toBe(0);
    await engine.ensureGroup(topic, group('aside', true));
    await ack(log, topic, 'aside', 40);
    expect(await startAfter(100)).toBe(0);

    for (const name of ['fast', 'slow']) await engine.ensureGroup(topic, group(name));
    await Promise.all([ack(log, topic, 'fast', 40), ack(log, topic, 'slow', 20)]);
    const first = await startAfter(100);
    expect(first).toBeGreaterThan(15);
    expect(first).toBeLessThanOrEqual(20);
    expect(await readIds(log, topic.partitions[0], 20)).toEqual(numbered(20, 20));

    await engine.deleteGroup(topic, topic.groupNamed('slow'));
    expect(await startAfter(100)).toBe(40);
  });

  test('a group made just before a trim is stored keeps its records', async () => {
    using folder = scratchFolder();
    await using broker = await filled(folder.path, day);
    await broker.engine.ensureGroup(broker.topic, group('g'));
    await ack(broker.log, broker.topic, 'g', 40);
    await settle(broker.log);
    const [, first] = await Promise.all([broker.engine.ensureGroup(broker.topic, group('new')), broker.startAfter(2)]);
    expect(first).toBe(0);
  });

  test('Infinity keeps everything, also after a restart', async () => {
    using folder = scratchFolder();
    await using broker = await filled(folder.path, Infinity);
    await broker.engine.ensureGroup(broker.topic, group('g'));
    await ack(broker.log, broker.topic, 'g', 40);
    expect(await broker.startAfter(10_000)).toBe(0);
    using copy = copyOf(folder.path);
    await using log = await Log.open(copy.path);
    await log.upkeep();
    expect(await readIds(log, log.catalog.partitions()[0])).toEqual(numbered(0, 40));
  });
});

describe('cost', () => {
  const sizes = { journalBytes: 2 ** 18, segmentBytes: 2 ** 20 };

  test('a restart reads a journal of bounded size, and no segment', async () => {
    using folder = scratchFolder();
    {
      await using broker = await start(folder.path, sizes);
      const topic = await broker.engine.openTopic(spec);
      for (let at = 0; at < 400; at++) await append(broker.engine, topic, numbered(at * 10, 10), 5000);
    }
    expect(segmentsIn(folder.path).length).toBeGreaterThan(15);
    // Of 20 MB. Up to a megabyte is zeros.
    expect(statSync(join(folder.path, 'journal')).size).toBeLessThan(2.5 * 2 ** 20);
    for (const name of segmentsIn(folder.path)) rmSync(join(folder.path, 'segments', name));

    await using log = await Log.open(folder.path, sizes);
    const [partition] = log.catalog.partitions();
    expect(partition.end).toBe(4000);
    expect(partition.tailBytes).toBeLessThan(3 * sizes.journalBytes);
    await expect(readIds(log, partition)).rejects.toThrow(/1-0-0\.log is damaged at offset 0: the file is missing/);
  });

  test('few files are open while 300 partitions are written and read', async () => {
    const openFiles = () => readdirSync('/dev/fd').length;
    using folder = scratchFolder();
    const before = openFiles();
    let most = 0;
    {
      await using broker = await start(folder.path, sizes);
      const topic = await broker.engine.openTopic({ ...spec, partitions: 300 });
      let isDone = false;
      const watching = until(() => (most = Math.max(most, openFiles())) && isDone);
      await broker.engine.append(topic, new Map(topic.partitions.map(({ index }) => [index, batchOf(['a'], 5000)])));
      await settle(broker.log);
      const read = await Promise.all(topic.partitions.map((partition) => readIds(broker.log, partition)));
      isDone = true;
      await watching;
      expect(read.flat()).toHaveLength(300);
      expect(segmentsIn(folder.path).length).toBeGreaterThan(290);
    }
    expect(most - before).toBeLessThanOrEqual(10);
    expect(openFiles()).toBe(before);
  });
});

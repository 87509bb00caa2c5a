import { mkdtempDisposableSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { file, memory } from './index.ts';

const { signal } = new AbortController();
const spec = { name: 't', partitions: 2, autoCreate: true, retention: Infinity };
const group = (name, aside = false) => ({ name, from: 'earliest', aside });
const scratchFolder = () => mkdtempDisposableSync(join(tmpdir(), 'redomq-builtin-'));
const connectTo = (driver, path) => driver.connect({ hosts: [], path: driver === file ? path : '' }, signal);
const recordAt = (timestamp, size = 1) => ({
  id: String(timestamp),
  partition: 0,
  timestamp,
  body: Buffer.alloc(size),
});

/** A member, and the first records that it gets with their lease. */
async function subscribe(topic, name) {
  const first = Promise.withResolvers();
  const assigned = (lease) => ({ deliver: (records) => first.resolve({ lease, records }), drain: async () => {} });
  const subscription = await topic.subscribe(name, { assigned }, signal);
  return { ...subscription, first: first.promise };
}

afterEach(() => jest.restoreAllMocks());

describe.each([
  ['memory', memory],
  ['file', file],
])('on %s:', (_, driver) => {
  test('findTopics tells which exist, and makes none', async () => {
    using folder = scratchFolder();
    await using connection = await connectTo(driver, folder.path);
    await connection.openTopic(spec, signal);
    expect(await connection.findTopics(['T', 't', 'u'], signal)).toEqual(['t']);
    expect(await connection.admin.listTopics(signal)).toEqual(['t']);
  });

  test('members are listed with their partitions, and a group moves only while it has none', async () => {
    using folder = scratchFolder();
    await using connection = await connectTo(driver, folder.path);
    const { admin } = connection;
    const topic = await connection.openTopic(spec, signal);
    await topic.ensureGroup(group('g'), signal);
    {
      await using _one = await subscribe(topic, 'g');
      await using _other = await subscribe(topic, 'g');
      await topic.append([recordAt(1)], signal);
      expect(await admin.members('t', 'g', signal)).toEqual([
        { id: 'member-1', partitions: [0] },
        { id: 'member-2', partitions: [1] },
      ]);
      await expect(admin.seek('t', 'g', 'end', signal)).rejects.toMatchObject({ code: 'BROKER_REFUSED' });
    }
    expect(await admin.members('t', 'g', signal)).toEqual([]);
    const moved = admin.seek('t', 'g', 'end', signal);
    await expect(subscribe(topic, 'g')).rejects.toMatchObject({ retryable: true });
    await moved;
    expect(await admin.lag('t', 'g', signal)).toEqual([0, 0]);
    await expect(admin.members('t', 'none', signal)).rejects.toMatchObject({ code: 'GROUP_NOT_FOUND' });
  });

  test('trim frees what aside groups have acknowledged, and nothing of a topic without a group', async () => {
    using folder = scratchFolder();
    await using connection = await connectTo(driver, folder.path);
    const { admin } = connection;
    const lagOfFirstGroup = async (name, hasAside) => {
      const topic = await connection.openTopic({ ...spec, name }, signal);
      if (hasAside) await topic.ensureGroup(group('aside', true), signal);
      await topic.append([recordAt(1)], signal);
      if (hasAside) await admin.seek(name, 'aside', 'end', signal);
      await topic.append([recordAt(2)], signal);
      await admin.trim(name, signal);
      await topic.ensureGroup(group('first'), signal);
      return admin.lag(name, 'first', signal);
    };
    expect(await lagOfFirstGroup('bare', false)).toEqual([2, 0]);
    expect(await lagOfFirstGroup('read', true)).toEqual([1, 0]);
  });
});

test('on file: a group moves back to the start or to a time, in segments or in the tail, and stays there', async () => {
  using folder = scratchFolder();
  const now = Date.now();
  {
    await using connection = await connectTo(file, folder.path);
    const topic = await connection.openTopic(spec, signal);
    for (let at = 0; at < 40; at++) await topic.append([recordAt(now - 1000 + at * 10, 100_000)], signal);
  }
  expect(readdirSync(join(folder.path, 'segments'))).toHaveLength(1);
  {
    await using connection = await connectTo(file, folder.path);
    const topic = await connection.openTopic(spec, signal);
    await topic.append([recordAt(now - 20), recordAt(now - 10)], signal);
    await topic.ensureGroup(group('g'), signal);
    for (const [to, offset] of [
      [now - 15, 41],
      [now - 800, 20],
      [now - 799, 21],
      ['start', 0],
      [0, 0],
    ]) {
      await connection.admin.seek('t', 'g', to, signal);
      await using member = await subscribe(topic, 'g');
      const { lease, records } = await member.first;
      expect(records[0].receipt).toBe(offset);
      await lease.ack(offset, true);
    }
    await connection.admin.seek('t', 'g', now, signal);
    expect(await connection.admin.lag('t', 'g', signal)).toEqual([0, 0]);
    await connection.admin.seek('t', 'g', now - 900, signal);
  }
  await using connection = await connectTo(file, folder.path);
  expect(await connection.admin.lag('t', 'g', signal)).toEqual([32, 0]);
});

test('on file: a new retention survives a restart, and applies to what is already stored', async () => {
  using folder = scratchFolder();
  {
    await using connection = await connectTo(file, folder.path);
    const topic = await connection.openTopic(spec, signal);
    await topic.append([recordAt(1)], signal);
    await topic.ensureGroup({ ...group('g'), from: 'latest' }, signal);
    await connection.admin.setRetention('t', 60_000, signal);
  }
  await using connection = await connectTo(file, folder.path);
  await connection.openTopic({ ...spec, name: 'other' }, signal);
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 61_000);
  // Trimming any topic runs the upkeep of all.
  await connection.admin.trim('other', signal);
  await connection.admin.seek('t', 'g', 'start', signal);
  expect(await connection.admin.lag('t', 'g', signal)).toEqual([0, 0]);
});

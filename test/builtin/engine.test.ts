import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Engine } from '../../broker/engine/engine.ts';
import { Log } from '../../broker/log/log.ts';
import { MemoryStorage } from '../../broker/memory-storage.ts';
import { batchOf, idsOf, numbered, readIds, scratchFolder, tinySizes, until } from './tools.ts';

const spec = { name: 't', partitions: 3, autoCreate: true };
const earliest = (name, more) => ({ name, from: 'earliest', aside: false, ...more });

/** Members that note every breach of the port's rules for leases. */
class Watcher {
  leases = new Map();
  acked = new Map();
  breaches = [];
  pending: Promise<void>[] = [];

  member() {
    const member = {
      assigned: (lease) => this.#assigned(member, lease),
      failed: (error) => this.breaches.push(error),
      report: (error) => this.breaches.push(error),
    };
    return member;
  }

  ack(held) {
    const { partition } = held.lease;
    if (held.next === (this.acked.get(partition) ?? 0)) return undefined;
    this.acked.set(partition, held.next);
    this.pending.push(held.lease.ack(held.next - 1));
    return this.pending.at(-1);
  }

  #assigned(member, lease) {
    const { partition } = lease;
    if (this.leases.has(partition)) this.breaches.push(`two leases on ${partition}`);
    const held = { member, lease, next: this.acked.get(partition) ?? 0, draining: false };
    this.leases.set(partition, held);
    const isLive = () => this.leases.get(partition) === held;
    return {
      deliver: (batch, from) => {
        if (!isLive() || held.draining) this.breaches.push(`a delivery to a spent lease on ${partition}`);
        for (const id of idsOf(batch, from)) {
          if (id !== `${partition}/${held.next++}`) this.breaches.push(`${id} is out of order`);
        }
      },
      drain: async () => {
        held.draining = true;
        await setImmediate();
        await setImmediate();
        if (isLive()) await this.ack(held);
        if (isLive()) this.leases.delete(partition);
      },
      lost: () => this.breaches.push('a lost lease'),
    };
  }
}

const step = fc.record({
  op: fc.constantFrom('append', 'append', 'join', 'join', 'leave', 'ack', 'pause', 'resume', 'grow', 'wait'),
  which: fc.nat(100),
  count: fc.integer({ min: 1, max: 30 }),
});

describe.each([
  ['memory', () => new MemoryStorage(), 300],
  ['the log', (path) => Log.open(path, tinySizes), 40],
])('over %s', (_, openStorage, numRuns) => {
  test('through joins, leaves and growth a partition has one lease, which begins at the first unacked record', async () => {
    const run = async (steps) => {
      using folder = scratchFolder();
      await using engine = new Engine(await openStorage(folder.path));
      const topic = await engine.openTopic(spec);
      await engine.ensureGroup(topic, earliest('g'));
      const watcher = new Watcher();
      const members = [];
      const sent = new Map();
      const join = (member = watcher.member()) => members.push({ member, joined: engine.join(topic, 'g', member) });

      for (const { op, which, count } of steps) {
        const partition = which % topic.partitions.length;
        const held = watcher.leases.get(partition);
        if (op === 'append') {
          const ids = numbered(sent.get(partition) ?? 0, count, `${partition}/`);
          sent.set(partition, (sent.get(partition) ?? 0) + count);
          watcher.pending.push(engine.append(topic, new Map([[partition, batchOf(ids)]])));
        } else if (op === 'leave' && members.length > 0) {
          const [{ member, joined }] = members.splice(which % members.length, 1);
          const own = [...watcher.leases.values()].filter((one) => one.member === member);
          for (const { lease } of own) watcher.leases.delete(lease.partition);
          joined[Symbol.dispose]();
          for (const { lease } of own) await expect(lease.ack(1e6)).rejects.toMatchObject({ code: 'LEASE_LOST' });
        } else if (op === 'join') join();
        else if (op === 'ack' && held) void watcher.ack(held);
        else if (op === 'pause' || op === 'resume') held?.lease[op]();
        else if (op === 'grow') await engine.growTopic(topic, topic.partitions.length + 1);
        else await Promise.all([setImmediate(), ...watcher.pending]);
      }

      join();
      await until(() =>
        topic.partitions.every(({ index }) => {
          const held = watcher.leases.get(index);
          held?.lease.resume();
          return watcher.breaches.length > 0 || (held && !held.draining && held.next === (sent.get(index) ?? 0));
        }),
      );
      for (const held of watcher.leases.values()) void watcher.ack(held);
      await Promise.all(watcher.pending);
      expect(watcher.breaches).toEqual([]);
      expect(engine.group(topic, 'g').positions).toEqual(topic.partitions.map(({ index }) => sent.get(index) ?? 0));
      const shares = members.map(
        ({ member }) => [...watcher.leases.values()].filter((h) => h.member === member).length,
      );
      expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1);
    };
    await fc.assert(fc.asyncProperty(fc.array(step, { maxLength: 60, size: 'max' }), run), { seed: 1, numRuns });
  });

  test('racing creations make one topic, and nothing meant for a deleted one reaches its namesake', async () => {
    using folder = scratchFolder();
    await using engine = new Engine(await openStorage(folder.path));
    const [old, same] = await Promise.all([engine.openTopic(spec), engine.openTopic({ ...spec, partitions: 9 })]);
    expect(same).toBe(old);
    await engine.ensureGroup(old, earliest('g'));
    const heard = [];
    engine.join(old, 'g', {
      assigned: () => ({ lost: () => heard.push('lost') }),
      failed: ({ code }) => heard.push(code),
    });

    const deleted = engine.deleteTopic(old);
    const late = engine.append(old, new Map([[0, batchOf(['late'])]]));
    await expect(late).rejects.toMatchObject({ code: 'TOPIC_NOT_FOUND', stored: 'no' });
    await deleted;
    expect(heard).toEqual(['lost', 'lost', 'lost', 'TOPIC_NOT_FOUND']);
    const fresh = await engine.openTopic(spec);
    await expect(engine.ensureGroup(old, earliest('g'))).rejects.toMatchObject({ code: 'TOPIC_NOT_FOUND' });
    await expect(engine.append(fresh, new Map([[3, batchOf(['x'])]]))).rejects.toMatchObject({ stored: 'no' });
    expect([fresh.groups.size, ...fresh.partitions.map(({ end }) => end)]).toEqual([0, 0, 0, 0]);
  });

  test('a listener that writes to its bytes alters nothing', async () => {
    using folder = scratchFolder();
    await using storage = await openStorage(folder.path);
    const engine = new Engine(storage);
    const topic = await engine.openTopic(spec);
    await engine.append(topic, new Map([[0, batchOf(['a'])]]));
    (await storage.reader(topic.partitions[0])(0)).bytes.fill(0);
    expect(await readIds(storage, topic.partitions[0])).toEqual(['a']);
  });
});

test('memory holds a record for the first group, and frees it once every group has acknowledged it', async () => {
  const storage = new MemoryStorage();
  await using engine = new Engine(storage);
  const topic = await engine.openTopic(spec);
  const held = () => readIds(storage, topic.partitions[0]);
  const start = (name) => engine.group(topic, name).positions[0];
  const ack = (name, next) =>
    storage.commit([{ op: 'ack', topic: topic.id, partition: 0, group: engine.group(topic, name).id, next }]);

  await engine.append(topic, new Map([[0, batchOf(['old'])]]));
  await engine.ensureGroup(topic, earliest('aside', { aside: true }));
  await engine.ensureGroup(topic, earliest('first'));
  await engine.ensureGroup(topic, earliest('later'));
  await engine.append(topic, new Map([[0, batchOf(['new'])]]));
  expect(['aside', 'first', 'later'].map(start)).toEqual([1, 0, 1]);
  expect(await held()).toEqual(['old', 'new']);

  await Promise.all([ack('first', 2), ack('aside', 2)]);
  expect(await held()).toEqual(['new']);
  await engine.deleteGroup(topic, engine.group(topic, 'later'));
  expect(topic.partitions[0].tailBytes).toBe(0);
});

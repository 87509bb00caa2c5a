import { expect, test } from '@jest/globals';
import { topic } from '../../index.ts';
import { client, join, record, scene, signal, spec, store, until } from './tools.ts';

export function memberCases(url) {
  test.concurrent('unacknowledged messages outlast 25 members, in order', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['g'], { partitions: 1 });
    const count = s.connection.capabilities.window + 10;
    const records = Array.from({ length: count }, (_, index) => record(`m${index}`));
    await store(handle, ...records);
    const window = records.slice(0, -10).map(({ id }) => id);
    for (let round = 0; round < 25; round++) {
      await using member = await join(handle, 'g');
      expect(await member.ids(window.length)).toEqual(window);
      expect(member.records[0].properties).toBeUndefined();
    }
  });

  test.concurrent('an ack that is followed at once by leaving holds', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['g'], { partitions: 1 });
    await store(handle, ...Array.from({ length: 10 }, (_, index) => record(`m${index}`)));
    for (let round = 0; round < 10; round++) {
      await using other = await s.another();
      await using member = await join(await other.openTopic(spec(s.name), signal), 'g');
      expect((await member.ids(1))[0]).toBe(`m${round}`);
      await member.leases[0].ack(member.records[0].receipt);
    }
  });

  test.concurrent('confirmed acks take nothing from the member, and fail once its queue is gone', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['g'], { partitions: 1 });
    await using member = await join(handle, 'g');
    for (const [index, id] of ['a', 'b', 'c'].entries()) {
      await store(handle, record(id));
      await member.ids(index + 1);
      if (id !== 'c') await member.leases[0].ack(member.records[index].receipt, true);
    }
    expect([await member.ids(3), member.leases.length]).toEqual([['a', 'b', 'c'], 1]);
    await s.native.deleteQueue(s.part('first:0'));
    await expect(member.leases[0].ack(member.records[2].receipt, true)).rejects.toMatchObject({ name: 'RedomqError' });
  });

  test.concurrent('the ack of a member that has left changes nothing', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['g'], { partitions: 1 });
    await store(handle, record('a'));
    const gone = await join(handle, 'g');
    await gone.ids(1);
    await gone[Symbol.asyncDispose]();
    {
      await using next = await join(handle, 'g');
      await next.ids(1);
      await expect(gone.leases[0].ack(gone.records[0].receipt)).rejects.toMatchObject({ code: 'LEASE_LOST' });
    }
    await using last = await join(handle, 'g');
    expect(await last.ids(1)).toEqual(['a']);
  });

  test.concurrent('members get even shares, on one connection or several', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['g'], { partitions: 6 });
    await using first = await join(handle, 'g');
    await using second = await join(await (await s.another()).openTopic(spec(s.name), signal), 'g');
    await using third = await join(handle, 'g');
    const members = [first, second, third];
    await store(handle, ...[0, 1, 2, 3, 4, 5].map((partition) => record('a', { partition })));
    await until(() => members.flatMap(({ records }) => records).length === 6);
    expect(members.map(({ records }) => records.length)).toEqual([2, 2, 2]);
  });

  test.concurrent('a key in back-off does not stop its partition when another member joins', async () => {
    await using s = await scene(url);
    await using mq = await client(url);
    const work = topic(s.name, { partitions: 2 });
    const keys = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'];
    const [stuck, done] = [new Set(), new Set()];
    const listener = ({ key, partition }) => {
      if (!key.startsWith('stuck')) return done.add(key);
      stuck.add(partition);
      throw new Error('Not yet');
    };
    const options = { group: 'g', retry: { attempts: Infinity, delay: 60_000 } };
    await mq.consume(work, options, listener);
    await mq.producer(work).sendBatch(keys.map((key) => ({ body: 0, key: `stuck-${key}` })));
    await until(() => stuck.size === 2);

    const newcomer = await mq.consume(work, options, listener);
    await mq.producer(work).sendBatch(keys.map((key) => ({ body: 0, key })));
    await until(() => done.size === keys.length);
    expect(newcomer.partitions).toHaveLength(1);
  });
}

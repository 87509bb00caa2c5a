import { randomUUID } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { group, join, record, scene, signal, spec, store } from './tools.ts';

export function topologyCases(url) {
  test.concurrent('clients that race to create a topic with different counts all get the same one', async () => {
    await using s = await scene(url);
    const racers = await Promise.all([1, 2, 3, 5, 7, 9].map(async (count) => ({ count, client: await s.another() })));
    const handles = await Promise.all(
      racers.map(({ count, client }) => client.openTopic(spec(s.name, { partitions: count }), signal)),
    );
    const { partitions } = await s.admin.describeTopic(s.name, signal);
    expect(handles.map((handle) => handle.partitions)).toEqual(racers.map(() => partitions));
    for (const handle of handles) await store(handle, record('a', { partition: partitions - 1 }));
    await handles[0].ensureGroup(group('g'), signal);
    expect((await s.lag('g')).at(-1)).toBe(racers.length);
  });

  test.concurrent('of groups that race to be the first, one gets what was sent before, and all get the rest', async () => {
    await using s = await scene(url);
    const handle = await s.topic([], { partitions: 1 });
    await store(handle, record('before'));
    const names = ['a', 'b', 'c', 'a'];
    const handles = await Promise.all(names.map(async () => (await s.another()).openTopic(spec(s.name), signal)));
    await Promise.all(names.map((name, index) => handles[index].ensureGroup(group(name), signal)));
    await store(handle, record('after'));
    expect((await Promise.all(['a', 'b', 'c'].map(s.lag))).flat().toSorted((x, y) => x - y)).toEqual([1, 1, 2]);
  });

  test.concurrent('a group that stands aside leaves the earlier messages to the first group', async () => {
    await using s = await scene(url);
    const handle = await s.topic();
    await store(handle, record('before'));
    await handle.ensureGroup(group('redomq.aside', { aside: true }), signal);
    await store(handle, record('after'));
    await handle.ensureGroup(group('first'), signal);
    expect([await s.lag('redomq.aside'), await s.lag('first')]).toEqual([
      [1, 0],
      [2, 0],
    ]);
  });

  test.concurrent("a first group from 'latest' gets nothing earlier, and no queue is left to fill", async () => {
    await using s = await scene(url);
    const handle = await s.topic();
    await store(handle, record('before'));
    await handle.ensureGroup(group('g', { from: 'latest' }), signal);
    await handle.ensureGroup(group('later'), signal);
    await store(handle, record('after'));
    expect([await s.lag('g'), await s.lag('later')]).toEqual([
      [1, 0],
      [1, 0],
    ]);
    s.native.on('error', () => {});
    await expect(s.native.checkQueue(s.part('first:0'))).rejects.toMatchObject({ code: 404 });
  });

  test.concurrent('a deleted first group leaves the others alone, and starts afresh if it returns', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['first', 'second']);
    await store(handle, record('a'));
    await s.admin.deleteGroup(s.name, 'first', signal);
    await store(handle, record('b'));
    expect(await s.admin.describeTopic(s.name, signal)).toEqual({ partitions: 2, groups: ['second'] });
    await expect(s.lag('first')).rejects.toMatchObject({ code: 'GROUP_NOT_FOUND' });
    await handle.ensureGroup(group('first'), signal);
    await store(handle, record('c'));
    expect([await s.lag('first'), await s.lag('second')]).toEqual([
      [1, 0],
      [3, 0],
    ]);
  });

  test.concurrent.each([[['only']], [['first', 'second']]])(
    'with %j deleted, sends wait for the next group',
    async (groups) => {
      await using s = await scene(url);
      const handle = await s.topic(groups);
      await store(handle, record('old'));
      for (const name of groups) await s.admin.deleteGroup(s.name, name, signal);
      await store(handle, record('new'));
      await handle.ensureGroup(group('next'), signal);
      await using member = await join(handle, 'next');
      expect(await member.ids(1)).toEqual(['new']);
    },
  );

  test.concurrent('every group gets the new partitions, and other clients find them', async () => {
    await using s = await scene(url);
    await s.topic(['first', 'second']);
    const other = await s.another();
    await Promise.all([s.admin.growTopic(s.name, 3, signal), other.admin.growTopic(s.name, 5, signal)]);
    const grown = await (await s.another()).openTopic(spec(s.name, { autoCreate: false }), signal);
    expect([grown.partitions, (await s.topic()).partitions]).toEqual([5, 5]);
    await store(grown, record('a', { partition: 4 }));
    expect([await s.lag('first'), await s.lag('second')]).toEqual([
      [0, 0, 0, 0, 1],
      [0, 0, 0, 0, 1],
    ]);
  });

  test.concurrent('a deleted topic is unlisted, fails sends, and comes back with no trace of its past', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['first', 'second']);
    await s.admin.growTopic(s.name, 3, signal);
    await store(handle, record('old'));
    expect(await s.admin.listTopics(signal)).toContain(s.name);
    await s.admin.deleteTopic(s.name, signal);
    expect(await s.admin.listTopics(signal)).not.toContain(s.name);
    await expect(store(handle, record('lost'))).rejects.toMatchObject({ code: 'TOPIC_NOT_FOUND' });
    await expect(s.topic([], { autoCreate: false })).rejects.toMatchObject({ code: 'TOPIC_NOT_FOUND' });

    const anew = await s.topic([], { partitions: 1 });
    expect(await s.admin.describeTopic(s.name, signal)).toEqual({ partitions: 1, groups: [] });
    await store(anew, record('new'));
    await anew.ensureGroup(group('second'), signal);
    expect(await s.lag('second')).toEqual([1]);
  });

  test.concurrent.each([
    ['reserved', `amq.${randomUUID()}`],
    ['long', `redomq.${randomUUID()}.${'x'.repeat(400)}`],
  ])('a %s name is mapped to one that the broker takes', async (_, name) => {
    await using s = await scene(url, name);
    const groups = [`${'g'.repeat(300)}1`, `${'g'.repeat(300)}2`];
    await store(await s.topic(groups), record('a'));
    expect(await s.admin.describeTopic(name, signal)).toEqual({ partitions: 2, groups });
    expect(await Promise.all(groups.map(s.lag))).toEqual([
      [1, 0],
      [1, 0],
    ]);
  });

  test.concurrent("another program's exchange of that name is left alone, and the difference is named", async () => {
    await using s = await scene(url);
    await s.native.assertExchange(s.name, 'topic');
    await expect(s.topic()).rejects.toMatchObject({
      code: 'TOPOLOGY_MISMATCH',
      message: expect.stringContaining("'type'"),
    });
    await expect(s.admin.deleteTopic(s.name, signal)).rejects.toMatchObject({ code: 'TOPIC_NOT_FOUND' });
    await s.native.checkExchange(s.name);
    await s.native.deleteExchange(s.name);
  });

  test.concurrent('more copies than the URL tells of nodes are refused', async () => {
    await using s = await scene(url);
    await expect(s.topic([], { replication: 'raft3' })).rejects.toMatchObject({ code: 'UNSUPPORTED' });
    await s.topic([], { replication: 'single' });
    await store(await s.topic(['first', 'second']), record('a'));
    expect(await s.lag('second')).toEqual([1, 0]);
  });
}

import { expect, test } from '@jest/globals';
import { group, join, record, scene, signal, store, until } from './tools.ts';

export function adminCases(url) {
  test.concurrent('findTopics follows a topic as another client makes and deletes it', async () => {
    await using s = await scene(url);
    const watcher = await s.another();
    const found = () => watcher.findTopics([`${s.name}-never`, s.name], signal);
    expect(await found()).toEqual([]);
    for (let round = 0; round < 2; round++) {
      await s.topic(['g']);
      expect([await found(), await found()]).toEqual([[s.name], [s.name]]);
      expect(await s.lag('g')).toEqual([0, 0]);
      await s.admin.deleteTopic(s.name, signal);
      expect([await found(), await found()]).toEqual([[], []]);
    }
  });

  test.concurrent('trim frees only what waits for a first group, and only beside a group that stands aside', async () => {
    await using s = await scene(url);
    const handle = await s.topic([], { partitions: 1 });
    const waiting = async () => (await s.native.checkQueue(s.part('first:0'))).messageCount;
    await store(handle, record('a'));
    await s.admin.trim(s.name, signal);
    expect(await waiting()).toBe(1);

    await handle.ensureGroup(group('redomq.aside', { aside: true }), signal);
    await store(handle, record('b'));
    await s.admin.trim(s.name, signal);
    expect([await waiting(), await s.lag('redomq.aside')]).toEqual([0, [1]]);

    await store(handle, record('c'));
    await handle.ensureGroup(group('first'), signal);
    await s.admin.trim(s.name, signal);
    expect(await s.lag('first')).toEqual([1]);
  });

  test.concurrent('a group shows a member while it has one', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['g']);
    const members = () => s.admin.members(s.name, 'g', signal);
    expect(await members()).toEqual([]);
    {
      await using _ = await join(handle, 'g');
      expect(await members()).toHaveLength(1);
    }
    await until(async () => (await members()).length === 0);
  });

  test.concurrent('seeking to the end skips the backlog of that group alone, and there is no history to seek or keep', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['first', 'second']);
    await store(handle, record('a'), record('b', { partition: 1 }));
    await s.admin.seek(s.name, 'first', 'end', signal);
    expect([await s.lag('first'), await s.lag('second')]).toEqual([
      [0, 0],
      [1, 1],
    ]);
    await expect(s.admin.seek(s.name, 'second', 'start', signal)).rejects.toMatchObject({ code: 'UNSUPPORTED' });
    await expect(s.admin.setRetention(s.name, 1000, signal)).rejects.toMatchObject({ code: 'UNSUPPORTED' });
    await s.admin.setRetention(s.name, Infinity, signal);
  });
}

import assert from 'node:assert/strict';
import { RedomqError } from '../../index.ts';
import { check } from '../check.ts';

export const starts = [
  check('the first group gets what was sent before any group existed', async (scene) => {
    const [sender, reader] = await Promise.all([scene.connect(), scene.connect()]);
    const topic = scene.topic({ partitions: 2 });
    await sender.send(topic, 1, 2, 3);
    await sender.mq.close();
    assert.deepEqual(await reader.read(topic), [1, 2, 3]);
  }),

  check('groups that are declared on the topic miss nothing', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic({ groups: ['a', 'b'] });
    await session.send(topic, 1, 2);
    assert.deepEqual(await (await session.join(topic, { group: 'b' })).before(2), [1]);
    assert.deepEqual(await session.read(topic, { group: 'a' }), [1, 2]);
  }),

  check('a group gets all that is sent after it was made, though it has no member', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic({ groups: ['first'] });
    await (await session.join(topic)).consumer.close();
    await session.send(topic, 1, 2);
    await (await session.join(topic, { group: 'first' })).take(2);
    assert.deepEqual(await session.read(topic), [1, 2]);
  }),

  check(
    'a later group starts at the oldest message where there is history, and elsewhere at the end',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic();
      await session.send(topic, 1, 2);
      const first = await session.join(topic, { group: 'first' });
      await first.take(2);
      await first.consumer.close();
      await session.send(topic, 3);
      assert.deepEqual(await session.read(topic), scene.backend.capabilities.history ? [1, 2, 3] : []);
    },
  ),

  check("from 'latest' skips earlier messages, for a first group too", async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.send(topic, 1, 2);
    assert.deepEqual(await session.read(topic, { from: 'latest' }), []);
  }),

  check("from 'latest' applies only when the group is made", async (scene) => {
    const [first, second] = await Promise.all([scene.connect(), scene.connect()]);
    const topic = scene.topic({ groups: ['first'] });
    await first.send(topic, 'before');
    await (await first.join(topic, { from: 'latest' })).consumer.close();
    await first.send(topic, 'between');
    assert.deepEqual(await second.read(topic, { from: 'latest' }), ['between']);
  }),

  check('a gap that the driver finds is reported, and the group goes on', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const member = await session.join(topic);
    for (const sink of session.tap.subscriptions) sink.report(new RedomqError('RETENTION_GAP', 'A gap, on purpose.'));
    await scene.until('the report', () => session.errors.some(({ code }) => code === 'RETENTION_GAP'));
    await session.send(topic, 1, 2);
    assert.deepEqual(await member.before(2), [1]);
  }),
];

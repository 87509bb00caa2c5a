import assert from 'node:assert/strict';
import { deadLetters, delayTopic, type Topic } from '../../../index.ts';
import { check } from '../../check.ts';
import { bury } from '../../tools/dead-letters.ts';
import { failure, range } from '../../tools/expect.ts';
import type { Scene } from '../../tools/scene.ts';
import { bodiesOf, type Member, type Session } from '../../tools/session.ts';

async function leave(scene: Scene, { mq }: Session, topic: Topic, { consumer }: Member<unknown>): Promise<void> {
  await consumer.close();
  await scene.until('the member to be gone', async () => (await mq.admin.members(topic, consumer.group)).length === 0);
}

export const administration = [
  check(
    'a topic is created, described, listed, and deleted with its dead letters and delayed messages',
    async (scene) => {
      const session = await scene.connect();
      const { admin } = session.mq;
      const topic = scene.topic({ partitions: 2, groups: ['h', 'g'] });
      const { name } = topic;
      const neighbour = scene.topic({ autoCreate: false }, scene.adopt({ name: `${name}.g` }).name);
      await failure(admin.describeTopic(topic), 'TOPIC_NOT_FOUND');
      const info = { name, partitions: 2, groups: ['g', 'h'] };
      assert.deepEqual([await admin.createTopic(topic), await admin.describeTopic(name)], [info, info]);
      await admin.createTopic(neighbour);
      await session.send(topic, 'poison');
      await bury(scene, session, topic, 1);
      await session.mq.producer(topic).send('later', { delay: 600_000 });

      const listed = async (internal: boolean) =>
        (await admin.listTopics({ internal })).filter((each) => each.includes(name));
      assert.deepEqual(await listed(false), [name, neighbour.name]);
      const all = [name, neighbour.name, deadLetters(topic, 'g').name, delayTopic(topic).name];
      assert.deepEqual(await listed(true), all.sort());
      await admin.deleteTopic(name);
      await scene.until('the topics to be gone', async () => (await listed(true)).join() === neighbour.name);
      await failure(admin.deleteTopic(name), 'TOPIC_NOT_FOUND');
    },
    'admin',
  ),

  check(
    'groups are listed with their members and their lag by partition, and deleted once they have no member',
    async (scene) => {
      const session = await scene.connect();
      const { admin } = session.mq;
      const topic = scene.topic({ partitions: 2, groups: ['g', 'idle'] });
      await session.mq.producer(topic).sendBatch(range(9).map((body) => ({ body, key: body })));
      const member = await session.join(topic);
      const received = await member.take(9);
      const partitions = range(2).map((index) => received.filter(({ partition }) => partition === index).length);
      assert.deepEqual(await admin.lag(topic, 'idle'), { total: 9, partitions });
      await scene.until('no lag', async () => (await admin.lag(topic, 'g')).total === 0);
      assert.deepEqual([(await admin.members(topic, 'g')).length, await admin.members(topic, 'idle')], [1, []]);
      await failure(admin.lag(topic, 'unknown'), 'GROUP_NOT_FOUND');

      await failure(admin.deleteGroup(topic, 'g'), 'GROUP_ACTIVE');
      await failure(admin.seek(topic, 'g', 'end'), 'GROUP_ACTIVE');
      assert.deepEqual(await admin.listGroups(topic), ['g', 'idle']);
      await leave(scene, session, topic, member);
      await admin.deleteGroup(topic, 'g');
      assert.deepEqual(await admin.listGroups(topic), ['idle']);
    },
    'admin',
  ),

  check(
    'a group seeks to the end, and where no history is kept, nowhere else',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic({ groups: ['g', 'other'] });
      await session.send(topic, 1, 2);
      await failure(session.mq.admin.seek(topic, 'g', 'middle' as never), 'INVALID_OPTION');
      if (!scene.backend.capabilities.history)
        for (const to of ['start', new Date()] as const)
          await failure(session.mq.admin.seek(topic, 'g', to), 'UNSUPPORTED');
      await session.mq.admin.seek(topic, 'g', 'end');
      assert.deepEqual([await session.read(topic), await session.read(topic, { group: 'other' })], [[], [1, 2]]);
    },
    'admin',
  ),

  check(
    'a group seeks to a time and to the start',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic({ groups: ['g'] });
      await session.send(topic, 1, 2);
      const between = Date.now() + 20;
      await scene.until('the clock to move on', () => Date.now() > between + 20);
      await session.send(topic, 3, 4);
      for (const [to, expected] of [
        [new Date(between), [3, 4]],
        ['start', [1, 2, 3, 4]],
      ] as const) {
        await session.mq.admin.seek(topic, 'g', to);
        const member = await session.join(topic);
        await member.before(4);
        assert.deepEqual(bodiesOf(member.finished), expected);
        await leave(scene, session, topic, member);
      }
    },
    'admin',
    'history',
  ),

  check(
    'partitions only grow, and not under a backlog, delivered or not, unless reordering is accepted',
    async (scene) => {
      const session = await scene.connect();
      const { admin } = session.mq;
      const topic = scene.topic({ groups: ['g'] });
      const grow = (partitions: number) => admin.alterTopic(topic, { partitions });
      await session.send(topic, 1);
      await failure(grow(2), 'BACKLOG_NOT_EMPTY');
      const gate = scene.gate();
      const member = await session.join(topic, {}, () => gate.opened);
      await scene.until('the listener', () => member.started.length > 0);
      await failure(grow(2), 'BACKLOG_NOT_EMPTY');
      assert.equal((await admin.describeTopic(topic)).partitions, 1);
      gate.open();
      await member.take(1);
      await scene.until('no lag', async () => (await admin.lag(topic, 'g')).total === 0);
      await leave(scene, session, topic, member);
      assert.equal((await grow(2)).partitions, 2);
      await failure(grow(1), 'INVALID_OPTION');

      await session.send(topic, 2);
      assert.equal((await admin.alterTopic(topic, { partitions: 3, acceptReordering: true })).partitions, 3);
      assert.deepEqual([bodiesOf(member.finished), bodiesOf(await (await session.join(topic)).take(1))], [[1], [2]]);
    },
    'admin',
  ),

  check(
    "a topic's retention is altered where the topic has one, and otherwise that is refused",
    async (scene) => {
      const { admin } = (await scene.connect()).mq;
      const topic = scene.topic();
      await admin.createTopic(topic);
      await failure(admin.alterTopic(topic, { retention: 0 }), 'INVALID_OPTION');
      const { maxRetention } = scene.backend.capabilities;
      const altered = admin.alterTopic(topic, { retention: 3_600_000 });
      if (maxRetention === undefined) assert.equal((await altered).name, topic.name);
      else await failure(altered, 'UNSUPPORTED');
    },
    'admin',
    'history',
  ),
];

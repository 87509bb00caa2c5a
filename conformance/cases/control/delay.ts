import assert from 'node:assert/strict';
import { Conflict, delayTopic, limits } from '../../../index.ts';
import { alone, check } from '../../check.ts';
import { runProgram, runUntilKilled, topicForChild } from '../../tools/child.ts';
import { provisionDelay } from '../../tools/delays.ts';
import { fail, range } from '../../tools/expect.ts';
import { bodiesOf, keyed } from '../../tools/session.ts';

const day = 24 * 3_600_000;

export const delay = [
  check(
    'kill -9 while moving loses nothing',
    async (scene) => {
      const topic = scene.topic({ groups: ['g'] }, await topicForChild(scene, 'delay'));
      const count = 100;
      const before = await runUntilKilled(scene, 'dieMoving', { topic: topic.name, count });
      const member = await (await scene.connect()).join(topic);
      await scene.until('every delayed message', () => {
        const arrived = new Set([...before, ...bodiesOf(member.finished)]);
        return range(count).every((body) => arrived.has(body));
      });
    },
    'durable',
  ),

  check('a message waits in the broker until a process that only moves has stored it anew', async (scene) => {
    const [sender, first, second] = await Promise.all([scene.connect(), scene.connect(), scene.connect()]);
    const topic = scene.topic({ groups: ['g'] });
    await provisionDelay(scene, topic);
    await sender.mq.producer(topic).send('late', { delay: 1, id: 'late' });
    await sender.mq.close();
    assert.equal(sender.tap.opened.find(({ name }) => name === delayTopic(topic).name)?.retention, Infinity);

    first.tap.holdAppends();
    await first.mq.moveDelayed(topic);
    await scene.until('the first try to move it', () => first.tap.appends.length > 0);
    await first.mq.close({ timeout: 300 });
    assert.deepEqual(first.tap.acked, []);

    const moving = await second.mq.moveDelayed(topic);
    await scene.until('the move', () => second.tap.acked.includes('late'));
    await moving[Symbol.asyncDispose]();
    assert.equal(second.tap.subscriptions.size, 0);
    assert.equal((await (await second.join(topic)).take(1))[0]!.body, 'late');
  }),

  check(
    "a running member moves messages into their key's order as they fall due, also a transaction's",
    async (scene) => {
      const [sender, receiver] = await Promise.all([scene.connect(), scene.connect()]);
      const topic = scene.topic({ partitions: 2 });
      await provisionDelay(scene, topic);
      const member = await receiver.join(topic);
      const producer = sender.mq.producer(topic);
      await producer.send('plain', keyed);
      await assert.rejects(
        sender.mq.transaction(async () => {
          await producer.send('rolled back', { ...keyed, delay: 600 });
          fail();
        }),
      );
      await sender.mq.transaction(async ({ attempt }) => {
        for (const body of range(20)) await producer.send(body, { ...keyed, delay: 600 });
        if (attempt < 3) throw new Conflict();
      });
      await producer.send('marker', { ...keyed, delay: 600 });
      assert.deepEqual(await member.before('marker'), ['plain', ...range(20)]);

      await producer.send('next month', { ...keyed, delay: 30 * day });
      await producer.send('now', keyed);
      assert.ok(!(await member.before('now')).includes('next month'));
      assert.equal(new Set(member.finished.map(({ partition }) => partition)).size, 1);
    },
  ),

  check('a process that only moves stays alive for that, and then exits', async (scene) => {
    await runProgram(scene, 'onlyMove', { topic: await topicForChild(scene, 'delay'), count: 300 });
  }),

  alone(
    check(
      'a message comes whole, never early, and within a second however many long delays are ahead',
      async (scene) => {
        const session = await scene.connect();
        const topic = scene.topic<{ delay: number; due: number }>();
        await provisionDelay(scene, topic);
        const producer = session.mq.producer(topic);
        const key = 'schlüssel\n%"';
        const message = (wait: number) => ({ body: { delay: wait, due: Date.now() + wait }, delay: wait, key });
        assert.ok(limits.delay >= 30 * day);
        await producer.sendBatch([limits.delay, ...range(40).map(() => 30 * day), 600_000].map(message));
        const lateness = new Map<number, number[]>();
        const member = await session.join(topic, {}, ({ body }) => {
          lateness.getOrInsert(body.delay, []).push(Date.now() - body.due);
        });

        const calledAt = Date.now();
        const whole = { id: 'whole', key, tag: 'tag', sequence: 7, properties: { via: 'web' } };
        await producer.sendBatch([{ ...message(501), ...whole }]);
        const { id, tag, sequence, properties, timestamp, key: arrivedKey } = (await member.take(1))[0]!;
        assert.deepEqual({ id, key: arrivedKey, tag, sequence, properties: { ...properties } }, whole);
        assert.ok(calledAt <= timestamp && timestamp < calledAt + 501);

        const delays = [2600, 1200, 700, 300, 1];
        for (let round = 0; round < 3; round++) {
          await producer.sendBatch(delays.map(message));
          await scene.until('the shortest delay', () => (lateness.get(1)?.length ?? 0) > round);
        }
        await member.take(1 + 3 * delays.length);
        const all = JSON.stringify([...lateness]);
        assert.ok(Math.min(...[...lateness.values()].flat()) >= 0, `Early: ${all}`);
        // The bound is for an idle machine, and a busy one can only add to it, so the best of three shows it.
        for (const wait of delays) assert.ok(Math.min(...lateness.get(wait)!) <= 1000, `Late: ${all}`);
      },
    ),
  ),
];

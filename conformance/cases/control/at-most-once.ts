import assert from 'node:assert/strict';
import { check } from '../../check.ts';
import { runUntilKilled, topicForChild } from '../../tools/child.ts';
import { takeDeadLetters } from '../../tools/dead-letters.ts';
import { fail, quiesce, range } from '../../tools/expect.ts';
import { bodiesOf } from '../../tools/session.ts';

const delivery = 'at-most-once';

export const atMostOnce = [
  check(
    'kill -9 in a listener causes no second run, and loses at most a window',
    async (scene) => {
      const topic = scene.topic({ groups: ['g'] }, await topicForChild(scene));
      const ran = await runUntilKilled(scene, 'dieAtMostOnce', { topic: topic.name, count: 25 });
      assert.deepEqual(ran, range(10));
      const rest = (await (await scene.connect()).read(topic, { delivery })) as number[];
      assert.ok(rest[0]! >= 10 && rest[0]! <= 13, `The next member began at ${rest[0]}.`);
      assert.deepEqual(rest, range(25).slice(rest[0]));
    },
    'durable',
  ),

  check(
    'no listener runs before the broker has confirmed the ack, and one that fails is not run again',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic();
      await session.send(topic, 'poison', 'next');
      const gate = scene.gate();
      const confirms: unknown[] = [];
      session.tap.onAck = async (confirm, pass) => {
        confirms.push(confirm);
        await pass();
        await gate.opened;
      };
      const member = await session.join(topic, { delivery }, ({ body }) => body === 'poison' && fail());
      await scene.until('the ack', () => confirms.length > 0);
      await quiesce();
      assert.deepEqual([member.started, confirms], [[], [true]]);
      gate.open();
      await member.before('next');
      assert.deepEqual(bodiesOf(member.started), ['poison', 'next']);
      assert.equal((await takeDeadLetters(session, topic))[0]!.id, 'poison');
    },
  ),

  check('a member that closes runs all that it has acknowledged, so nothing is lost', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.send(topic, ...range(20));
    const gate = scene.gate();
    const first = await session.join(topic, { delivery, window: 5 }, () => gate.opened);
    await scene.until('the first listener', () => first.started.length > 0);
    const closed = first.consumer.close();
    gate.open();
    await scene.within('the close', closed);
    assert.deepEqual([...bodiesOf(first.finished), ...(await session.read(topic, { delivery }))], range(20));
  }),
];

import assert from 'node:assert/strict';
import type { Topic } from '../../../index.ts';
import { check } from '../../check.ts';
import { takeDeadLetters } from '../../tools/dead-letters.ts';
import { fail } from '../../tools/expect.ts';
import type { Scene } from '../../tools/scene.ts';
import { bodiesOf, keyed, type Session } from '../../tools/session.ts';

const patient = { wait: 600_000 };

async function sendNumbered({ mq }: Session, topic: Topic, ...numbers: number[]): Promise<void> {
  await mq.producer(topic).sendBatch(numbers.map((sequence) => ({ body: sequence, sequence, ...keyed })));
}

function elapse(scene: Scene, milliseconds: number): Promise<void> {
  const end = performance.now() + milliseconds;
  return scene.until('time to pass', () => performance.now() > end);
}

export const resequencing = [
  check(
    "several producers' messages run by their numbers, without repeats, while other keys go on",
    async (scene) => {
      const [one, two] = await Promise.all([scene.connect(), scene.connect()]);
      const topic = scene.topic();
      const member = await one.join(topic, { resequence: patient });
      await sendNumbered(one, topic, 2, 4, 4, 6);
      await one.sendApart(topic, 'unnumbered');
      assert.deepEqual(await member.before('unnumbered'), []);
      await sendNumbered(two, topic, 1, 3, 2, 5, 1, 7);
      assert.deepEqual(await member.before(7), ['unnumbered', 1, 2, 3, 4, 5, 6]);
      assert.equal(member.finished.at(-1)!.sequence, 7);

      // Some brokers take an idle partition away, and give it back with the next message.
      await elapse(scene, scene.backend.capabilities.shared ? 4000 : 0);
      await sendNumbered(two, topic, 7, 9, 8);
      assert.deepEqual((await member.before(9)).slice(-3), [6, 7, 8]);
      assert.deepEqual(one.errors, []);
    },
    'readsAhead',
  ),

  check(
    'a gap is waited for and then reported, and its message is dead-lettered if it comes after all',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic();
      const member = await session.join(topic, { resequence: { wait: 300 } });
      const began = performance.now();
      await sendNumbered(session, topic, 1, 4);
      assert.deepEqual(await member.before(4), [1]);
      assert.ok(performance.now() - began >= 299);
      assert.deepEqual(
        session.errors.map(({ code, message }) => [code, /"k".+2 to 3/.test(message)]),
        [['SEQUENCE_GAP', true]],
      );
      await sendNumbered(session, topic, 2, 5);
      assert.deepEqual(await member.before(5), [1, 4]);
      const { sequence, deadLetter } = (await takeDeadLetters(session, topic))[0]!;
      assert.deepEqual([sequence, deadLetter?.reason], [2, 'late']);
      if (!scene.backend.administers) return;
      await session.mq.admin.redrive(topic, 'g');
      assert.deepEqual(await member.before(2), [1, 4, 5]);
    },
    'readsAhead',
  ),

  check(
    'a number that a pause or a retry keeps outside the window is not taken for a gap',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic();
      await session.sendApart(topic, 'stuck');
      await sendNumbered(session, topic, 1, 3, 2);
      let isMended = false;
      const options = { window: 3, resequence: { wait: 1000 }, retry: { attempts: Infinity, delay: 10, maxDelay: 10 } };
      const member = await session.join(topic, options, ({ body }) => body === 'stuck' && !isMended && fail());
      await scene.until('the whole backlog', () => session.tap.delivered.length === 4);
      await elapse(scene, 1200);
      member.consumer.pause();
      await elapse(scene, 1200);
      isMended = true;
      member.consumer.resume();
      assert.deepEqual([await member.before(3), session.errors], [[1, 'stuck', 2], []]);
    },
    'readsAhead',
  ),

  check(
    'after a restart a key goes on from where `next` says, or else from the lowest number that comes in time',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic();
      const first = await session.join(topic, { resequence: patient });
      await sendNumbered(session, topic, 1, 2, 4);
      await scene.until('the held message', () => session.tap.delivered.length === 3 && first.finished.length === 2);
      await first.consumer.close();

      await sendNumbered(session, topic, 2, 3);
      const second = await session.join(topic, { resequence: { ...patient, next: () => Promise.resolve(3) } });
      assert.deepEqual(bodiesOf(await second.take(2)), [3, 4]);
      await second.consumer.close();

      await sendNumbered(session, topic, 6, 5);
      const third = await session.join(topic, { resequence: { wait: 1000 } });
      assert.deepEqual([bodiesOf(await third.take(2)), session.errors], [[5, 6], []]);
    },
    'readsAhead',
  ),
];

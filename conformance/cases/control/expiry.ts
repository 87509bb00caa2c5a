import assert from 'node:assert/strict';
import { check } from '../../check.ts';
import { takeDeadLetters } from '../../tools/dead-letters.ts';
import { fail } from '../../tools/expect.ts';
import type { Scene } from '../../tools/scene.ts';
import { bodiesOf, keyed } from '../../tools/session.ts';

function outlive(scene: Scene, ttl: number): Promise<void> {
  const end = Date.now() + ttl;
  return scene.until('the ttl to pass', () => Date.now() > end);
}

export const expiry = [
  check(
    "past its own ttl, or else its topic's, a message goes to dead letters and not to the listener",
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic({ ttl: 100 });
      const unaware = session.mq.producer(scene.topic({}, topic.name));
      const producer = session.mq.producer(topic);
      await unaware.send(0, { ...keyed, id: 'own ttl', ttl: 50 });
      await unaware.send(0, { ...keyed, id: "the consumer's topic" });
      await producer.send(0, { ...keyed, id: "the sender's topic" });
      await producer.send('longer', { ...keyed, ttl: 600_000 });
      await producer.send('for ever', { ...keyed, ttl: Infinity });
      await outlive(scene, 100);
      const reasons: string[] = [];
      session.mq.on('deadLetter', ({ reason }) => reasons.push(reason));
      const member = await session.join(topic);
      await member.take(2);
      assert.deepEqual(bodiesOf(member.started), ['longer', 'for ever']);
      assert.deepEqual(reasons, ['expired', 'expired', 'expired']);
      assert.deepEqual(
        (await takeDeadLetters(session, topic, 3)).map(({ id, deadLetter }) => [id, deadLetter?.reason]),
        ['own ttl', "the consumer's topic", "the sender's topic"].map((id) => [id, 'expired']),
      );
      if (!scene.backend.administers) return;
      await session.mq.admin.redrive(topic, 'g');
      await member.take(5);
    },
  ),

  check('a message can expire between its attempts, and behind another of its key', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const retry = { attempts: Infinity, delay: 20, maxDelay: 20 };
    const member = await session.join(topic, { retry }, ({ body }) => body === 'failing' && fail());
    await session.mq.producer(topic).sendBatch([
      { body: 'failing', ttl: 1000, ...keyed },
      { body: 'behind', ttl: 900, ...keyed },
      { body: 'marker', ...keyed },
    ]);
    assert.deepEqual(await member.before('marker'), []);
    const dead = await takeDeadLetters(session, topic, 2);
    assert.deepEqual(
      dead.map(({ deadLetter }) => deadLetter?.reason),
      ['expired', 'expired'],
    );
  }),
];

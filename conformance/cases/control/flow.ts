import assert from 'node:assert/strict';
import { check } from '../../check.ts';
import { failure, range } from '../../tools/expect.ts';
import { bodiesOf, keyed } from '../../tools/session.ts';

/** A late timer may catch up by this many milliseconds. */
const slack = 25;

export const flow = [
  check(
    "a producer's rate limit spreads its sends, in order, and one that it leaves no room for times out",
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic();
      await session.send(topic, 'warm');
      const producer = session.mq.producer(topic, { rateLimit: 50 });
      const began = performance.now();
      const sends = range(25).map((body) => producer.send(body, keyed).then(() => performance.now() - began));
      for (const [index, elapsed] of (await Promise.all(sends)).entries()) assert.ok(elapsed >= index * 20 - slack);

      const slow = session.mq.producer(topic, { rateLimit: 0.01, timeout: 200 });
      await slow.sendBatch([{ body: 'first' }]).catch(() => {});
      const { stored, message } = await failure(slow.send('second', keyed), 'TIMEOUT');
      assert.deepEqual([stored, message.includes('rateLimit')], ['no', true]);
      assert.deepEqual(
        (await session.read(topic)).filter((body) => body !== 'first'),
        ['warm', ...range(25)],
      );
    },
  ),

  check('a send that is held back is withdrawn by its signal', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const producer = session.mq.producer(topic, { rateLimit: 0.001, timeout: 600_000 });
    await producer.send('first', keyed);
    const [ahead, behind] = [new AbortController(), new AbortController()];
    const sends = [ahead, behind].map(({ signal }) => failure(producer.send('held', { ...keyed, signal })));
    behind.abort();
    await scene.within('the later send to be withdrawn', sends[1]!);
    ahead.abort();
    for (const { code, stored } of await Promise.all(sends)) assert.deepEqual([code, stored], ['ABORTED', 'no']);
    assert.equal(session.mq.health().bufferedBytes, 0);
    assert.deepEqual(await session.read(topic), ['first']);
  }),

  check("a consumer's rate limit spreads its listeners over all partitions", async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic({ partitions: 2 });
    await session.mq.producer(topic).sendBatch(range(25).map((body) => ({ body })));
    const times: number[] = [];
    await (await session.join(topic, { rateLimit: 50 }, () => times.push(performance.now()))).take(25);
    assert.ok(times.at(-1)! - times[0]! >= 24 * 20 - 4 * slack);
  }),

  check(
    'maxLag holds sends back while any group is that far behind, and lets them go as it catches up',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic({ groups: ['g', 'slow'] });
      const fast = await session.join(topic);
      const producer = session.mq.producer(topic, { maxLag: 5, timeout: 600_000 });
      for (const body of range(5)) await producer.send(body, keyed);
      const impatient = session.mq.producer(topic, { maxLag: 5, timeout: 500 });
      const { stored, message } = await failure(impatient.send('too much', keyed), 'TIMEOUT');
      assert.deepEqual([stored, message.includes('maxLag')], ['no', true]);

      const held = Promise.all(range(10, 5).map((body) => producer.send(body, keyed)));
      await fast.take(5);
      assert.equal(session.tap.sent.length, 5);
      const slow = await session.join(topic, { group: 'slow' });
      await scene.within('the held sends', held);
      assert.deepEqual(bodiesOf(await slow.take(15)), range(15));
    },
    'admin',
  ),

  check("a member that is paused for longer than a broker's session or lock keeps its partition", async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const paused = Promise.withResolvers<void>();
    const member = await session.join(topic, {}, () => paused.promise);
    await session.send(topic, 1, 2);
    await scene.until('the delivery', () => member.started.length > 0 && session.tap.delivered.length === 2);
    member.consumer.pause();
    paused.resolve();
    const end = performance.now() + (scene.backend.capabilities.shared ? 17_000 : 500);
    await scene.until('a long time', () => performance.now() > end);
    assert.deepEqual([bodiesOf(member.started), member.consumer.partitions, session.errors], [[1], [0], []]);
    member.consumer.resume();
    assert.deepEqual(bodiesOf(await member.take(2)), [1, 2]);
    assert.equal(session.tap.delivered.length, 2);
  }),
];

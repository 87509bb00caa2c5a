import assert from 'node:assert/strict';
import type { RetryEvent } from '../../index.ts';
import { check } from '../check.ts';
import { fail, range } from '../tools/expect.ts';
import { bodiesOf } from '../tools/session.ts';

const endless = { delay: 600_000, maxDelay: 600_000 };

export const retries = [
  check('throwing retries in place, with no help from the broker', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const events: RetryEvent[] = [];
    session.mq.on('retry', (event) => events.push(event));
    await session.send(topic, 1, 2);
    const member = await session.join(
      topic,
      { retry: { delay: 1 } },
      ({ body, attempt }) => body === 1 && attempt < 3 && fail(),
    );
    await member.take(2);
    assert.deepEqual(
      member.started.map(({ id, attempt }) => `${id}#${attempt}`),
      ['1#1', '1#2', '1#3', '2#1'],
    );
    assert.deepEqual([session.tap.sent.length, session.tap.delivered.length], [2, 2]);
    assert.deepEqual(
      events.map(({ message, group, error }) => [message.id, message.attempt, group, (error as Error).message]),
      [1, 2].map((attempt) => ['1', attempt, 'g', 'failed on purpose']),
    );
  }),

  check('a back-off holds back only its key, and takes up no listener', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    for (const body of ['a1', 'a2', 'b1', 'b2', 'c1']) await session.mq.producer(topic).send(body, { key: body[0] });
    const member = await session.join(topic, { concurrency: 1, retry: endless }, ({ body }) => body === 'a1' && fail());
    assert.deepEqual(new Set(bodiesOf(await member.take(3))), new Set(['b1', 'b2', 'c1']));
    assert.deepEqual([member.started.length, session.tap.acked], [4, []]);
  }),

  check('the back-off starts near 100 ms, is jittered, grows, and is waited for', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const delays: number[][] = [[], [], [], []];
    const due = new Map<string, number>();
    const early: number[] = [];
    session.mq.on('retry', ({ message, delay }) => {
      delays[message.attempt - 1]!.push(delay);
      due.set(message.id, due.get(message.id)! + delay);
    });
    await session.mq.producer(topic).sendBatch(range(24).map((key) => ({ key, body: key })));
    const member = await session.join(topic, {}, ({ id, attempt }) => {
      // Timers count whole milliseconds.
      if (performance.now() < (due.get(id) ?? 0) - 2) early.push(attempt);
      due.set(id, performance.now());
      if (attempt <= 4) fail();
    });
    await member.take(24);
    const [first = [], , , fourth = []] = delays;
    assert.ok(
      first.every((delay) => delay >= 0 && delay <= 200),
      `First delays: ${first.join()}`,
    );
    assert.ok(new Set(first).size > 1, 'There is no jitter.');
    assert.ok(Math.max(...first) >= 50 && Math.max(...fourth) > 200, `Delays: ${delays.join(' | ')}`);
    assert.deepEqual(early, []);
  }),

  check('attempts: Infinity never skips, and maxDelay bounds the back-off', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const delays: number[] = [];
    session.mq.on('retry', ({ delay }) => delays.push(delay));
    await session.send(topic, 1, 2);
    const retry = { attempts: Infinity, delay: 1, maxDelay: 2 };
    const member = await session.join(topic, { retry }, ({ body, attempt }) => body === 1 && attempt <= 70 && fail());
    assert.deepEqual(
      (await member.take(2)).map(({ body, attempt }) => [body, attempt]),
      [
        [1, 71],
        [2, 1],
      ],
    );
    assert.ok(delays.length === 70 && delays.every((delay) => delay >= 0 && delay <= 2), delays.join());
  }),

  check('a handover cancels the back-off, and attempts count anew', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.send(topic, 1);
    const member = await session.join(topic, { retry: { attempts: 2, ...endless } }, fail);
    await scene.until('the first attempt', () => member.started.length > 0);
    session.tap.loseLeases();
    await scene.until('the attempt under the next lease', () => member.started.length > 1);
    const heir = await (await scene.connect()).join(topic, { retry: endless });
    await scene.within('the handover', member.consumer.close({ timeout: 600_000 }));
    await heir.take(1);
    assert.deepEqual(new Set([...member.started, ...heir.started].map(({ attempt }) => attempt)), new Set([1]));
  }),

  check('no broker limit drops a message that 25 members in turn leave unacknowledged', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.send(topic, 'poison', 'behind it');
    for (const restart of range(25)) {
      const { started, consumer } = await session.join(topic, { retry: endless }, fail);
      await scene.until(`delivery ${restart + 1}`, () => started.length > 0);
      await consumer.close();
      assert.deepEqual(bodiesOf(started), ['poison']);
    }
    const heir = await session.join(topic);
    assert.deepEqual(await heir.before('behind it'), ['poison']);
    assert.deepEqual({ ...heir.started[0]!.properties }, {});
  }),
];

import assert from 'node:assert/strict';
import type { Message } from '../../index.ts';
import { check } from '../check.ts';
import { fail, failure, isPending, quiesce, range } from '../tools/expect.ts';
import { bodiesOf } from '../tools/session.ts';

export const consuming = [
  check('consume resolves only once the member has joined', async (scene) => {
    const session = await scene.connect();
    const admission = scene.gate();
    let asked = false;
    session.tap.beforeSubscribe = () => {
      asked = true;
      return admission.opened;
    };
    const joining = session.join(scene.topic());
    await scene.until('the attempt to join', () => asked);
    assert.ok(await isPending(joining));
    admission.open();
    await joining;
    assert.equal(session.tap.subscriptions.size, 1);
  }),

  check('returning acknowledges, and the next member goes on from there', async (scene) => {
    const [first, second] = await Promise.all([scene.connect(), scene.connect()]);
    const topic = scene.topic();
    const member = await first.join(topic);
    await first.send(topic, 1, 2, 3);
    await member.take(3);
    await member.consumer.close();
    await first.send(topic, 4);
    assert.deepEqual(await second.read(topic), [4]);
  }),

  check(
    'acknowledgements reach the broker while the member stays',
    async (scene) => {
      const session = await scene.connect();
      const admin = await scene.admin();
      const topic = scene.topic({ groups: ['g'] });
      const lagIs = (lag: number) =>
        scene.until(`a lag of ${lag}`, async () => (await admin.lag(topic.name, 'g', scene.signal))[0] === lag);
      await session.send(topic, 1, 2, 3);
      await lagIs(3);
      await (await session.join(topic)).take(3);
      await lagIs(0);
    },
    'admin',
  ),

  check(
    'progress outlives the client',
    async (scene) => {
      const topic = scene.topic();
      const { driver, provisionUrl } = scene.target;
      const open = () => (provisionUrl === undefined ? scene.connectThrough(driver) : scene.connect());
      const first = await open();
      const member = await first.join(topic);
      await first.send(topic, 'done');
      await member.take(1);
      await member.consumer.close();
      await first.send(topic, 'waiting');
      await first.mq.close();
      assert.deepEqual(await (await open()).read(topic), ['waiting']);
    },
    'durable',
  ),

  check('a listener may be an object with onMessage', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const listener = {
      bodies: [] as unknown[],
      onMessage({ body }: Message) {
        this.bodies.push(body);
      },
    };
    const consumer = await session.mq.consume(topic, { group: 'g' }, listener);
    await session.send(topic, 1, 2);
    await scene.until('two messages', () => listener.bodies.length === 2);
    assert.deepEqual(listener.bodies, [1, 2]);
    assert.equal(consumer.listener, listener);
  }),

  check('a consumer describes itself, and the client lists those that are open', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const [a, b] = [await session.join(topic, { group: 'a' }), await session.join(topic, { group: 'b', window: 5 })];
    await session.send(topic, 1);
    await a.take(1);
    const { sessionId, group, options, partitions } = a.consumer;
    assert.ok(sessionId.length > 0 && sessionId !== b.consumer.sessionId);
    assert.equal(a.consumer.topic, topic);
    assert.deepEqual([group, [...partitions]], ['a', [0]]);
    assert.deepEqual([options.concurrency, options.window, options.from], [32, 1024, 'earliest']);
    assert.deepEqual([options.retry?.attempts, options.retry?.delay, options.retry?.maxDelay], [16, 100, 60_000]);
    assert.equal(b.consumer.options.window, 5);
    const listed = () => session.mq.consumers.map((consumer) => consumer.group);
    assert.deepEqual(listed(), ['a', 'b']);
    await a.consumer[Symbol.asyncDispose]();
    assert.deepEqual([listed(), [...a.consumer.partitions]], [['b'], []]);
  }),

  ...[undefined, 3].map((concurrency) =>
    check(`${concurrency ?? 'by default 32'} listeners run at once, in one partition`, async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic();
      const limit = concurrency ?? 32;
      await session.mq.producer(topic).sendBatch(range(limit + 8).map((key) => ({ key, body: key })));
      const gate = scene.gate();
      const member = await session.join(topic, concurrency ? { concurrency } : {}, () => gate.opened);
      const deliverable = Math.min(limit + 8, scene.backend.capabilities.window);
      await scene.until('the deliveries', () => session.tap.delivered.length >= deliverable);
      await quiesce();
      assert.equal(member.started.length, Math.min(limit, deliverable));
      gate.open();
      await member.take(limit + 8);
    }),
  ),

  check('other keys run at most a window past a stuck one', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.sendApart(topic, ...range(8));
    const gate = scene.gate();
    const member = await session.join(topic, { window: 4 }, ({ body }) => body === 0 && gate.opened);
    await member.take(3);
    await quiesce();
    assert.deepEqual(bodiesOf(member.started), range(4));
    gate.open();
    await member.take(8);
  }),

  check(
    'a stuck key does not hold back other keys that are sent later',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic();
      const gate = scene.gate();
      const member = await session.join(topic, {}, ({ body }) => body === 'stuck' && gate.opened);
      await session.send(topic, 'stuck', 'behind it');
      await scene.until('the stuck listener', () => member.started.length > 0);
      await session.mq.producer(topic).send('later', { key: 'other' });
      assert.deepEqual(await member.before('later'), []);
    },
    'readsAhead',
  ),

  check('a backlog of many windows is consumed to its end', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic<number>();
    await session.mq.producer(topic).sendBatch(range(1_200).map((body) => ({ key: body % 50, body })));
    const messages = await (await session.join(topic, { window: 64 })).take(1_200);
    assert.deepEqual(
      bodiesOf(messages).sort((a, b) => a - b),
      range(1_200),
    );
  }),

  check('a paused consumer starts nothing, and resumes where it was', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const gate = scene.gate();
    await session.send(topic, 1, 2, 3);
    const member = await session.join(topic, {}, () => gate.opened);
    await scene.until('the first listener', () => member.started.length > 0 && session.tap.delivered.length > 1);
    member.consumer.pause();
    gate.open();
    await scene.until('the first ack', () => session.tap.acked.length > 0);
    await session.send(topic, 4);
    assert.deepEqual(bodiesOf(member.started), [1]);
    assert.equal(session.tap.subscriptions.size, 1);
    member.consumer.resume();
    assert.deepEqual(await member.before(4), [1, 2, 3]);
  }),

  check('a listener that outlasts its timeout is aborted and tried again', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const member = await session.join(topic, { timeout: 200, retry: { delay: 1 } }, async ({ attempt, signal }) => {
      if (attempt > 1) return;
      await scene.until('the abort', () => signal.aborted);
      fail();
    });
    await session.send(topic, 1);
    assert.equal((await member.take(1))[0]!.attempt, 2);
    assert.deepEqual(
      member.started.map(({ signal }) => signal.aborted),
      [true, false],
    );
  }),

  check('bad options are refused', async (scene) => {
    const { mq } = await scene.connect();
    const topic = scene.topic();
    const bad = [
      { group: undefined },
      { concurrency: 0 },
      { window: 1.5 },
      { from: 'now' },
      { retry: { attempts: 0 } },
      { grup: 'g' },
    ];
    for (const options of bad) {
      await failure(() => mq.consume(topic, { group: 'g', ...(options as object) }, () => {}), 'INVALID_OPTION');
    }
    await failure(() => mq.consume(topic, { group: 'g' }, {} as never), 'INVALID_OPTION');
    assert.equal(mq.consumers.length, 0);
  }),
];

import assert from 'node:assert/strict';
import { check } from '../check.ts';
import { failure, isPending, quiesce, range } from '../tools/expect.ts';
import { bodiesOf, keyed } from '../tools/session.ts';

export const sending = [
  check('a message arrives with all that was sent', async (scene) => {
    const session = await scene.connect();
    const orders = scene.topic();
    const member = await session.join(orders);
    const earliest = Date.now();
    const sent = await session.mq
      .producer(orders)
      .send({ sku: 'a', n: [1] }, { key: 'c1', properties: { via: 'web' } });
    const latest = Date.now();
    const { id, topic, partition, key, properties, body, attempt, timestamp, signal } = (await member.take(1))[0]!;
    assert.deepEqual(
      { id, topic, partition, key, properties: { ...properties }, body, attempt },
      {
        id: sent.id,
        topic: orders.name,
        partition: 0,
        key: 'c1',
        properties: { via: 'web' },
        body: { sku: 'a', n: [1] },
        attempt: 1,
      },
    );
    assert.ok(earliest <= timestamp && timestamp <= latest, `${timestamp} is not between ${earliest} and ${latest}`);
    assert.equal(signal.aborted, false);
  }),

  check('a send resolves only once the broker has confirmed it', async (scene) => {
    const { mq, tap } = await scene.connect();
    const confirmation = scene.gate();
    tap.onAppend = (_, pass) => pass().finally(() => confirmation.opened);
    const send = mq.producer(scene.topic()).send(1);
    await scene.until('the append', () => tap.appends.length > 0);
    assert.ok(await isPending(send));
    confirmation.open();
    assert.deepEqual({ ...(await send) }, { id: tap.sent[0]!.id });
  }),

  check('a batch is sent in order, with ids given or made', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const producer = session.mq.producer(topic);
    assert.deepEqual(await producer.sendBatch([]), []);
    const results = await producer.sendBatch(
      range(50).map((body) => ({ body, ...keyed, id: body === 7 ? 'mine' : undefined })),
    );
    const ids = results.map(({ id }) => id);
    assert.equal(ids[7], 'mine');
    assert.equal(new Set(ids).size, 50);
    const messages = await (await session.join(topic)).take(50);
    assert.deepEqual(
      messages.map(({ id, body }) => [id, body]),
      ids.map((id, body) => [id, body]),
    );
  }),

  check('two messages with one id are both delivered', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    for (const body of [1, 2]) await session.mq.producer(topic).send(body, { id: 'same', ...keyed });
    assert.deepEqual(await session.read(topic), [1, 2]);
  }),

  check('messages without a key all arrive, and use more than one partition', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic<number>({ partitions: 2 });
    const member = await session.join(topic);
    const producer = session.mq.producer(topic);
    for (const body of range(40)) await producer.send(body);
    const messages = await member.take(40);
    assert.deepEqual(new Set(bodiesOf(messages)), new Set(range(40)));
    assert.deepEqual(new Set(messages.map(({ key }) => key)), new Set([undefined]));
    assert.deepEqual(new Set(messages.map(({ partition }) => partition)), new Set([0, 1]));
  }),

  check("7, 7n and '7' are one key", async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic({ partitions: 3 });
    await session.mq.producer(topic).sendBatch([7, 7n, '7'].map((key, body) => ({ key, body })));
    const messages = await (await session.join(topic)).take(3);
    assert.deepEqual(
      messages.map(({ key, body }) => [key, body]),
      range(3).map((body) => ['7', body]),
    );
    assert.equal(new Set(messages.map(({ partition }) => partition)).size, 1);
  }),

  check(
    "a key is placed where the broker's own client would place it",
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic({ partitions: 8 });
      const keys = Object.keys(scene.harness.keyPlacement!);
      await session.mq.producer(topic).sendBatch(keys.map((key) => ({ key, body: 0 })));
      const messages = await (await session.join(topic)).take(keys.length);
      assert.deepEqual(Object.fromEntries(messages.map(({ key, partition }) => [key, partition])), {
        ...scene.harness.keyPlacement,
      });
    },
    'keyPlacement',
  ),

  check('concurrent sends share requests', async (scene) => {
    const { mq, tap } = await scene.connect();
    const producer = mq.producer(scene.topic());
    await producer.send('opens the topic');
    await Promise.all(range(200).map((body) => producer.send(body, { key: body })));
    const { limits } = await (await scene.operator()).openTopic(tap.opened[0]!, scene.signal);
    const most = 2 + Math.ceil(200 / Math.min(limits.batchRecords, 32));
    assert.ok(tap.appends.length <= most, `200 sends took ${tap.appends.length - 1} requests`);
  }),

  check('a lone send waits for no timer', async (scene) => {
    const { mq, tap } = await scene.connect();
    const producer = mq.producer(scene.topic());
    await producer.send('opens the topic');
    for (const id of range(20).map(String)) {
      const send = producer.send(0, { id });
      await quiesce();
      const last = tap.sent.at(-1)!.id;
      await send;
      assert.equal(last, id);
    }
  }),

  check('a producer tells its topic and options, and closing it waits for its sends', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const producer = session.mq.producer(topic, { timeout: 40_000 });
    assert.equal(producer.topic, topic);
    assert.equal(producer.options.timeout, 40_000);
    assert.equal(session.mq.producer(topic).options.timeout, 30_000);
    assert.deepEqual(session.tap.opened, []);

    const release = session.tap.holdAppends();
    const send = producer.send('under way', keyed);
    const closing = producer.close();
    assert.equal((await failure(producer.send('late', keyed), 'CLOSED')).stored, 'no');
    assert.ok(await isPending(closing));
    release();
    await Promise.all([closing, send]);
    assert.deepEqual(await session.read(topic), ['under way']);
  }),
];

import assert from 'node:assert/strict';
import { setImmediate as turn } from 'node:timers/promises';
import { z } from 'zod';
import type { TopicOptions } from '../../index.ts';
import { check } from '../check.ts';
import { failure, hex, range } from '../tools/expect.ts';
import type { Scene } from '../tools/scene.ts';
import { bodiesOf, keyed } from '../tools/session.ts';

const utf8 = (text: string) => hex(Buffer.from(text));

async function roundTrip<T, Input>(scene: Scene, options: TopicOptions<T, Input>, bodies: Input[]) {
  const session = await scene.connect();
  const topic = scene.topic(options);
  const producer = session.mq.producer(topic);
  await Promise.all(bodies.map((body) => producer.send(body, keyed)));
  const received = bodiesOf(await (await session.join(topic)).take(bodies.length));
  return { received, onWire: session.tap.delivered.map(({ body }) => hex(body)), producer };
}

export const bodies = [
  check('JSON is the default codec, and travels as it is', async (scene) => {
    const sent = [{ a: [1, { b: 'żółć 😀' }] }, '', 0, false, null, []];
    const { received, onWire, producer } = await roundTrip<unknown, unknown>(scene, {}, sent);
    assert.deepEqual(received, sent);
    assert.deepEqual(
      onWire,
      sent.map((body) => utf8(JSON.stringify(body))),
    );
    const circular: unknown[] = [];
    circular.push(circular);
    for (const body of [undefined, 1n, circular]) await failure(producer.send(body), 'INVALID_MESSAGE');
  }),

  check('text travels as UTF-8, even when empty', async (scene) => {
    const sent = ['żółć 😀', '', '\uFEFFmarked', '\0\n'];
    const { received, onWire } = await roundTrip<string, string>(scene, { codec: 'text' }, sent);
    assert.deepEqual([received, onWire], [sent, sent.map(utf8)]);
  }),

  check('bytes travel as they are, even none', async (scene) => {
    const all = Uint8Array.from(range(256));
    const sent = [all, new Uint8Array(0), all.subarray(10, 20), Uint8Array.of(0)];
    const { received } = await roundTrip<Uint8Array, Uint8Array>(scene, { codec: 'bytes' }, sent);
    assert.deepEqual(received.map(hex), sent.map(hex));
  }),

  check("a codec of one's own is used both ways, and may refuse a send", async (scene) => {
    const codec = {
      encode: (body: number) => Uint8Array.of(z.int().parse(body)),
      decode: (bytes: Uint8Array) => bytes[0]!,
    };
    const { received, onWire, producer } = await roundTrip<number, number>(scene, { codec }, [1, 255]);
    assert.deepEqual(
      [received, onWire],
      [
        [1, 255],
        ['01', 'ff'],
      ],
    );
    assert.ok((await failure(producer.send(0.5), 'INVALID_MESSAGE')).cause instanceof z.ZodError);
  }),

  check("a schema checks the sender's input, and the listener gets its output", async (scene) => {
    const schema = z.object({ amount: z.string().transform(Number) });
    const { received, onWire, producer } = await roundTrip(scene, { schema }, [{ amount: '12' }]);
    assert.deepEqual([received, onWire], [[{ amount: 12 }], [utf8('{"amount":"12"}')]]);
    const error = await failure(producer.send({ amount: 12 } as never), 'INVALID_MESSAGE');
    assert.match(error.message, /amount/);
  }),

  check('an asynchronous schema keeps the order on both sides', async (scene) => {
    const schema = z.number().refine(async (body) => {
      for (let turns = body; turns < 10; turns++) await turn();
      return true;
    });
    assert.deepEqual((await roundTrip(scene, { schema }, range(10))).received, range(10));
  }),

  check("on the wire, each message is one record with the sender's key and properties", async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.mq.producer(topic).send(1, { id: 'a', key: 7, properties: { via: 'web' } });
    await session.mq.producer(topic).send(2, { id: 'b' });
    await (await session.join(topic)).take(2);
    assert.deepEqual(
      session.tap.delivered.map(({ id, key, body, properties }) => [id, key, hex(body), { ...properties }]),
      [
        ['a', '7', utf8('1'), { via: 'web' }],
        ['b', undefined, utf8('2'), {}],
      ],
    );
  }),

  check("another client's record is read, though it has no id and is a tombstone", async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    session.tap.rewrite = ({ key, timestamp, receipt }) => ({
      id: undefined,
      key,
      timestamp,
      body: null,
      properties: undefined,
      receipt,
    });
    await session.mq.producer(topic).send('erased', keyed);
    const { id, key, body, properties } = (await (await session.join(topic)).take(1))[0]!;
    assert.deepEqual([key, body, { ...properties }], ['k', null, {}]);
    assert.match(id, /./);
  }),
];

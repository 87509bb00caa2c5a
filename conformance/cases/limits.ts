import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { reservedProperties } from '../../core/ports/index.ts';
import type { MessageOptions } from '../../index.ts';
import { check } from '../check.ts';
import { takeDeadLetters } from '../tools/dead-letters.ts';
import { fail, failure, range } from '../tools/expect.ts';
import type { Scene } from '../tools/scene.ts';
import { keyed } from '../tools/session.ts';

/** 64 properties, of 8 KiB with their names. */
const fullProperties = Object.fromEntries(range(64, 10).map((index) => [`p${index}`, 'v'.repeat(125)]));
const longest = `${'ż'.repeat(127)}x`;

async function assertCarried<Field extends 'id' | 'key' | 'properties'>(
  scene: Scene,
  field: Field,
  values: MessageOptions[Field][],
) {
  const session = await scene.connect();
  const topic = scene.topic<number>();
  await session.mq.producer(topic).sendBatch(values.map((value, body) => ({ body, [field]: value })));
  const messages = await (await session.join(topic)).take(values.length);
  const carried = messages
    .sort((a, b) => a.body - b.body)
    .map((message) => ({ ...message, id: message.id, key: message.key, properties: { ...message.properties } })[field]);
  assert.deepEqual(carried, values);
}

async function assertRefused(scene: Scene, field: keyof MessageOptions, values: unknown[]) {
  const { mq, tap } = await scene.connect();
  const producer = mq.producer(scene.topic());
  for (const value of values) {
    const sent = producer.send(0, { [field]: value });
    const error = await failure(sent, 'INVALID_MESSAGE', 'MESSAGE_TOO_LARGE').catch((cause: unknown) => {
      throw new Error(`The ${field} ${JSON.stringify(value)} must be refused.`, { cause });
    });
    assert.equal(error.stored, 'no');
  }
  assert.deepEqual(tap.sent, []);
}

export const limits = [
  check('a message that is at every limit at once passes, and can be dead-lettered', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic<Uint8Array>({ codec: 'bytes' });
    const producer = session.mq.producer(topic);
    const body = randomBytes(1_000_000);
    await failure(producer.send(new Uint8Array(1_000_001)), 'MESSAGE_TOO_LARGE');
    await producer.send(body, { id: longest, key: longest, properties: fullProperties });
    const member = await session.join(topic, { retry: { attempts: 1 } }, () => {
      throw new Error('語'.repeat(5_000));
    });
    const [dead] = await takeDeadLetters(session, topic as never);
    for (const message of [member.started[0]!, dead!]) {
      assert.ok(body.equals(message.body));
      assert.deepEqual([message.id, message.key, { ...message.properties }], [longest, longest, fullProperties]);
    }
    assert.ok(dead!.deadLetter!.error.length <= 1_000);
  }),

  check('the body limit can be raised, for dead letters too', async (scene) => {
    const session = await scene.connect({ maxBodyBytes: 2_500_000 });
    const topic = scene.topic<Uint8Array>({ codec: 'bytes' });
    const body = randomBytes(2_500_000);
    await session.mq.producer(topic).send(body);
    await session.join(topic, { retry: { attempts: 1 } }, fail);
    assert.ok(body.equals((await takeDeadLetters(session, topic as never))[0]!.body));
  }),

  check('large messages that are sent together all pass', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic<Uint8Array>({ codec: 'bytes' });
    const bodies = range(8).map(() => randomBytes(600_000));
    await session.mq.producer(topic).sendBatch(bodies.map((body) => ({ body, ...keyed })));
    const messages = await (await session.join(topic)).take(8);
    assert.ok(messages.every(({ body }, index) => bodies[index]!.equals(body)));
  }),

  check('a key may be any 255 bytes of UTF-8', (scene) =>
    assertCarried(scene, 'key', [
      longest,
      `${'ż'.repeat(127)}y`,
      'x'.repeat(63),
      'x'.repeat(64),
      ' ',
      ' a b ',
      '\0\x01\x02\n',
      '😀',
      '#.*',
      '\uFEFFa',
    ]),
  ),

  check('other keys are refused', (scene) =>
    assertRefused(scene, 'key', ['', `${longest}x`, 'ż'.repeat(128), '\ud800', 2 ** 53, Number.NaN, {}, true]),
  ),

  check('an id may be 255 bytes of UTF-8', (scene) =>
    assertCarried(scene, 'id', [longest, 'a b', ' ', '0', 'order/7:😀']),
  ),

  check('other ids are refused', (scene) => assertRefused(scene, 'id', ['', `${longest}x`, 'a\nb', 7])),

  check("properties are the sender's only, case-sensitive, and may be empty or oddly named", (scene) =>
    assertCarried(scene, 'properties', [
      {},
      { trace: 'lower', Trace: 'mixed', TRACE: 'upper', cc: 'x', tags: 'y' },
      { empty: '', blank: ' ', padded: ' a ', text: 'żółć 😀', number: '1', quoted: '"a=b,c";%20' },
      { constructor: 'a', toString: 'b', hasOwnProperty: 'c', length: '1' } as never,
      { 'a.b:c/d-e_f': '1', '0': '2', ['n'.repeat(128)]: '3', 'content-type': 'text/plain', 'x-mine': '4' },
      { large: 'v'.repeat(8_000) },
      Object.fromEntries(range(64).map((index) => [`empty${index}`, ''])),
    ]),
  ),

  check('reserved, malformed and excessive properties are refused', (scene) => {
    const names = [
      'redomq-id',
      'redomq-anything',
      ...reservedProperties,
      '',
      '_a',
      '__proto__',
      'a b',
      'é',
      'n'.repeat(129),
    ];
    return assertRefused(scene, 'properties', [
      ...names.map((name) => ({ [name]: 'v' })),
      ...['a\nb', '\x01', 1, null, {}].map((value) => ({ name: value })),
      Object.fromEntries(range(65).map((index) => [`p${index}`, ''])),
      { ...fullProperties, p10: 'v'.repeat(126) },
      { name: 'ż'.repeat(4_100) },
    ]);
  }),
];

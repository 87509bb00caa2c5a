import assert from 'node:assert/strict';
import { z } from 'zod';
import { deadLetters, RedomqError, type DeadLetterEvent } from '../../index.ts';
import { check } from '../check.ts';
import { takeDeadLetters } from '../tools/dead-letters.ts';
import { fail, hex, range } from '../tools/expect.ts';
import { bodiesOf, keyed } from '../tools/session.ts';
import { allFailed } from '../tools/tap.ts';

const properties = { via: 'web', empty: '' };

export const deadLettering = [
  check('after 16 attempts a message is dead-lettered with all it had, and its key moves on', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const events: DeadLetterEvent[] = [];
    session.mq.on('deadLetter', (event) => events.push(event));
    const { id } = await session.mq.producer(topic).send('poison', { ...keyed, properties });
    await session.send(topic, 'next');
    const thrown = new Error('first line\nsecond line');
    const earliest = Date.now();
    const member = await session.join(
      topic,
      { retry: { delay: 1, maxDelay: 1 } },
      ({ body }) => body === 'poison' && Promise.reject(thrown),
    );
    assert.deepEqual(await member.before('next'), []);
    assert.deepEqual(
      member.started.map(({ attempt }) => attempt),
      [...range(16, 1), 1],
    );
    assert.equal(member.started[0]!.deadLetter, undefined);

    const dead = (await takeDeadLetters(session, topic))[0]!;
    assert.deepEqual(
      [dead.id, dead.key, Buffer.from(dead.body).toString(), { ...dead.properties }],
      [id, 'k', '"poison"', properties],
    );
    const { error, at, ...info } = dead.deadLetter!;
    const expected = { topic: topic.name, group: 'g', partition: 0, reason: 'attempts', attempts: 16 };
    assert.deepEqual(info, expected);
    assert.match(error, /first line.+second line/s);
    assert.ok(earliest <= at && at <= Date.now());
    assert.deepEqual(
      events.map((event) => ({ ...event })),
      [{ ...expected, at, id, key: 'k', error: thrown }],
    );
  }),

  check('a `when` that says no dead-letters at once', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.send(topic, 'hopeless', 'flaky');
    const retry = {
      delay: 1,
      when: (error: unknown, { body }: { body: unknown }) => Error.isError(error) && body === 'flaky',
    };
    const member = await session.join(topic, { retry }, ({ attempt }) => attempt === 1 && fail());
    await member.take(1);
    assert.deepEqual(bodiesOf(member.started), ['hopeless', 'flaky', 'flaky']);
    const { id, deadLetter } = (await takeDeadLetters(session, topic))[0]!;
    assert.deepEqual([id, deadLetter?.reason, deadLetter?.attempts], ['hopeless', 'refused', 1]);
  }),

  check('a body that the codec or the schema refuses is dead-lettered at once, intact', async (scene) => {
    const session = await scene.connect();
    const raw = scene.topic<Uint8Array>({ codec: 'bytes' });
    const typed = scene.topic({ schema: z.string() }, raw.name);
    const poison = [
      Buffer.from('{oops'),
      Buffer.of(0x22, 0xff, 0xfe, 0x22),
      Buffer.alloc(0),
      Buffer.from('{ "a" : 1.0 }'),
    ];
    await session.mq
      .producer(raw)
      .sendBatch([...poison, Buffer.from('"good"')].map((body) => ({ body, properties, ...keyed })));
    const member = await session.join(typed, { retry: { attempts: Infinity } });
    await member.take(1);
    assert.deepEqual(bodiesOf(member.started), ['good']);
    const dead = await takeDeadLetters(session, typed as never, poison.length);
    assert.deepEqual(
      dead.map((message) => [hex(message.body), { ...message.properties }, message.deadLetter?.reason]),
      poison.map((body) => [hex(body), properties, 'undecodable']),
    );
  }),

  check('dead letters are kept until someone deals with them, and for their group only', async (scene) => {
    const first = await scene.connect();
    const topic = scene.topic({ groups: ['g', 'other'] });
    await first.send(topic, 'poison', 'next');
    await (await first.join(topic, { retry: { attempts: 1 } }, ({ body }) => body === 'poison' && fail())).take(1);
    await first.mq.close();
    const dead = deadLetters(topic, 'g');
    const spec = first.tap.opened.find(({ name }) => name === dead.name);
    assert.deepEqual([spec?.partitions, spec?.retention], [1, Infinity]);

    const later = await scene.connect();
    assert.equal((await takeDeadLetters(later, topic))[0]!.id, 'poison');
    assert.deepEqual(await later.read(topic, { group: 'other' }), ['poison', 'next']);
  }),

  ...(['BROKER_UNAVAILABLE', 'BROKER_REFUSED'] as const).map((code) =>
    check(
      `while its dead letter fails with ${code}, a message is not acknowledged and its key waits`,
      async (scene) => {
        const session = await scene.connect();
        const topic = scene.topic();
        await session.send(topic, 'poison', 'next');
        let refusals = 0;
        session.tap.onAppend = (append) => {
          refusals++;
          return Promise.resolve(allFailed(append, new RedomqError(code, 'Refused on purpose.')));
        };
        const member = await session.join(topic, { retry: { attempts: 1 } }, ({ body }) => body === 'poison' && fail());
        await scene.until('three tries to store the dead letter', () => refusals >= 3);
        assert.deepEqual([bodiesOf(member.started), session.tap.acked], [['poison'], []]);
        if (code === 'BROKER_REFUSED') assert.equal(session.mq.health().status, 'degraded');
        session.tap.onAppend = (_, pass) => pass();
        await member.before('next');
        assert.equal((await takeDeadLetters(session, topic))[0]!.id, 'poison');
        await scene.until('good health', () => session.mq.health().status === 'ok');
      },
    ),
  ),

  check('a message whose dead letter was never stored goes to the next member', async (scene) => {
    const [first, second] = await Promise.all([scene.connect(), scene.connect()]);
    const topic = scene.topic();
    await second.send(topic, 'poison');
    first.tap.holdAppends();
    await first.join(topic, { retry: { attempts: 1 } }, fail);
    await scene.until('the dead letter', () => first.tap.appends.length > 0);
    await scene.within('the deadline', first.mq.close({ timeout: 100 }));
    assert.deepEqual(await second.read(topic), ['poison']);
  }),
];

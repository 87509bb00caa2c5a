import assert from 'node:assert/strict';
import { RedomqError } from '../../index.ts';
import { check } from '../check.ts';
import { failure, range } from '../tools/expect.ts';
import { Ledger } from '../tools/ledger.ts';
import type { Scene } from '../tools/scene.ts';
import { keyed } from '../tools/session.ts';
import { allFailed } from '../tools/tap.ts';

const refusal = () => new RedomqError('BROKER_REFUSED', 'Refused on purpose.', { stored: 'no' });

/** A client whose topic is open, with one send on the wire and held there. */
async function stalled(scene: Scene, ...options: Parameters<Scene['connect']>) {
  const session = await scene.connect(...options);
  const topic = scene.topic();
  const producer = session.mq.producer(topic);
  await producer.send('opening', keyed);
  const release = session.tap.holdAppends();
  const held = producer.send('held', keyed);
  held.catch(() => {});
  await scene.until('the append', () => session.tap.appends.length === 2);
  return { session, topic, producer, held, release };
}

export const sendFailures = [
  check('a failed send says whether it may have been stored', async (scene) => {
    const { mq, tap } = await scene.connect();
    const producer = mq.producer(scene.topic());
    tap.onAppend = (append) => Promise.resolve(allFailed(append, refusal()));
    const refused = await failure(producer.send(1), 'BROKER_REFUSED');
    assert.deepEqual([refused.stored, refused.retryable], ['no', false]);
    tap.onAppend = () => Promise.reject(new RedomqError('BROKER_REFUSED', 'No word on what was stored.'));
    assert.equal((await failure(producer.send(2), 'BROKER_REFUSED')).stored, 'maybe');
  }),

  check('a send that was in doubt once stays in doubt', async (scene) => {
    const { mq, tap } = await scene.connect();
    tap.onAppend = async (append, pass) => {
      if (tap.appends.length > 1) return allFailed(append, refusal());
      await pass();
      throw new RedomqError('TIMEOUT', 'The reply was lost on purpose.');
    };
    assert.equal((await failure(mq.producer(scene.topic()).send(1))).stored, 'maybe');
  }),

  check('when the broker fails a send, those of its key behind it fail too, and no others', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const producer = session.mq.producer(topic);
    const verdict = scene.gate();
    session.tap.onAppend = (append, pass) =>
      session.tap.appends.length > 1 ? pass() : verdict.opened.then(() => allFailed(append, refusal()));
    const first = failure(producer.send(1, keyed), 'BROKER_REFUSED');
    await scene.until('the append', () => session.tap.appends.length > 0);
    const behind = [2, 3].map((body) => failure(producer.send(body, keyed), 'EARLIER_SEND_FAILED'));
    const others = [producer.send('other', { key: 'other' }), producer.send('keyless')];
    verdict.open();
    const [errors] = await Promise.all([Promise.all([first, ...behind]), ...others]);
    assert.deepEqual(
      errors.map(({ stored }) => stored),
      ['no', 'no', 'no'],
    );
    await producer.send(4, keyed);
    assert.deepEqual(
      (await session.read(topic)).filter((body) => typeof body === 'number'),
      [4],
    );
  }),

  check('a send that validation refuses fails alone', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const producer = session.mq.producer(topic);
    const [, refused] = await Promise.all([
      producer.send(1, keyed),
      failure(producer.send(2, { ...keyed, properties: { 'redomq-x': '' } }), 'INVALID_MESSAGE'),
      producer.send(3, keyed),
    ]);
    assert.equal(refused.stored, 'no');
    assert.deepEqual(await session.read(topic), [1, 3]);
  }),

  check('one invalid entry refuses its whole batch', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const batch = session.mq.producer(topic).sendBatch([
      { body: 1, ...keyed },
      { body: 2, key: '' },
    ]);
    assert.equal((await failure(batch, 'INVALID_MESSAGE')).stored, 'no');
    assert.deepEqual(await session.read(topic), []);
  }),

  check('one oversized send among 500 fails alone, before it reaches the wire', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic<number>();
    const producer = session.mq.producer(topic);
    const ledger = new Ledger(25, scene.until);
    const oversized = 'x'.repeat(1_000_001) as never;
    const [, error] = await Promise.all([
      ledger.send(producer, 10),
      failure(producer.send(oversized, { key: ledger.keys[0], id: 'big' }), 'MESSAGE_TOO_LARGE'),
      ledger.send(producer, 10),
    ]);
    assert.equal(error.stored, 'no');
    assert.ok(session.tap.sent.every(({ id }) => id !== 'big'));
    await session.join(topic, {}, ledger.listener());
    await ledger.settle();
  }),

  check(
    'a send to a topic that was deleted behind the client fails with a code, or recreates it',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic({ groups: ['g'] });
      await session.send(topic, 'old');
      await (await scene.admin()).deleteTopic(topic.name, scene.signal);
      const stored = await session.send(topic, 'new').then(
        () => ['new'],
        (error: Error) => failure(Promise.reject(error), 'TOPIC_NOT_FOUND').then(() => []),
      );
      assert.deepEqual(await (await scene.connect()).read(topic), stored);
    },
    'admin',
  ),

  check(
    'a send to a deleted topic that may not be recreated fails',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic();
      await session.send(topic, 'creates it');
      const { mq } = await scene.connect({ autoCreate: false });
      await mq.producer(topic).send('opens it');
      await session.mq.close();
      await (await scene.admin()).deleteTopic(topic.name, scene.signal);
      await failure(mq.producer(topic).send('lost'), 'TOPIC_NOT_FOUND');
    },
    'admin',
  ),

  check("a send times out as 'maybe' on the wire, and as 'no' before it", async (scene) => {
    const { session, topic, held, release } = await stalled(scene);
    const hasty = session.mq.producer(topic, { timeout: 300 });
    assert.equal((await failure(hasty.send('queued', { key: 'a' }), 'TIMEOUT')).stored, 'no');
    release();
    await held;
    session.tap.holdAppends();
    assert.equal((await failure(hasty.send('on the wire', { key: 'b' }), 'TIMEOUT')).stored, 'maybe');
    assert.ok(session.tap.sent.every(({ key }) => key !== 'a'));
  }),

  check("a signal withdraws a send: as 'maybe' on the wire, and as 'no' before it", async (scene) => {
    const { session, topic, producer, held, release } = await stalled(scene);
    assert.equal((await failure(producer.send('never', { signal: AbortSignal.abort() }), 'ABORTED')).stored, 'no');
    const withdraw = async (key: string, ready: () => boolean) => {
      const controller = new AbortController();
      const outcome = failure(producer.send(key, { key, signal: controller.signal }), 'ABORTED');
      await scene.until('the send to get under way', ready);
      controller.abort();
      return (await outcome).stored;
    };
    assert.equal(await withdraw('queued', () => true), 'no');
    release();
    await held;
    assert.deepEqual(await session.read(topic), ['opening', 'held']);
    session.tap.holdAppends();
    assert.equal(await withdraw('wire', () => session.tap.sent.some(({ key }) => key === 'wire')), 'maybe');
  }),

  check('past the buffer, sends wait in call order and in bounded number', async (scene) => {
    const { session, topic, producer, release } = await stalled(scene, { sendBufferBytes: 100_000 });
    // Alternating sizes tempt a small send to slip past a large one.
    const bodies = range(100).map((index) => `${index}:`.padEnd(index % 2 === 0 ? 15_000 : 5_000, 'x'));
    const outcomes = Promise.allSettled(bodies.slice(0, 30).map((body) => producer.send(body, keyed)));
    const excess = bodies.slice(30).map((body) =>
      producer.send(body, { key: 'excess' }).then(
        () => {},
        (error: RedomqError) => error,
      ),
    );
    const refused = await scene.within('a refusal', Promise.race(excess));
    assert.deepEqual([refused?.code, refused?.stored, refused?.retryable], ['BUFFER_FULL', 'no', true]);
    assert.ok(session.mq.health().bufferedBytes <= 420_000);
    release();
    assert.ok((await outcomes).every(({ status }) => status === 'fulfilled'));
    const admitted = (await Promise.all(excess)).filter((error) => !error).length;
    assert.ok(admitted <= 12, `${admitted} sends were let in past four times the buffer`);
    assert.equal(session.mq.health().bufferedBytes, 0);
    const read = await session.read(topic);
    assert.deepEqual(
      read.filter((body) => bodies.slice(0, 30).includes(body as string)),
      bodies.slice(0, 30),
    );
  }),

  check('the buffer is 32 MiB, and a send waits for room only until its timeout', async (scene) => {
    const { session, topic, producer } = await stalled(scene);
    const bytes = session.mq.producer(scene.topic({ codec: 'bytes' }, topic.name));
    const body = new Uint8Array(2 ** 19);
    const refused: number[] = [];
    for (const index of range(250)) bytes.send(body).catch(() => refused.push(index));
    const waiting = session.mq.producer(topic, { timeout: 300 }).send('no room');
    assert.equal((await failure(waiting, 'TIMEOUT')).stored, 'no');
    assert.deepEqual(refused, []);
    await failure(Promise.all(range(10).map(() => bytes.send(body))), 'BUFFER_FULL');
    await session.mq.close({ timeout: 1 });
    await failure(producer.send('closed'), 'CLOSED');
  }),

  check('sends that are made while the broker is down go out in order when it is back', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.send(topic, 0);
    const restore = session.tap.takeDown();
    await scene.until('an attempt to reconnect', () => session.tap.connects > 1);
    const sends = Promise.all([1, 2, 3].map((body) => session.send(topic, body)));
    const hasty = session.mq.producer(topic, { timeout: 200 }).send('hasty', { key: 'other' });
    assert.equal((await failure(hasty, 'TIMEOUT')).stored, 'no');
    restore();
    await sends;
    assert.deepEqual(await session.read(topic), [0, 1, 2, 3]);
  }),
];

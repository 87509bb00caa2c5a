import assert from 'node:assert/strict';
import { check } from '../check.ts';
import { fail, failure, isPending, quiesce, range } from '../tools/expect.ts';
import { bodiesOf, keyed, type Member, type Session } from '../tools/session.ts';

/** Far beyond any case's patience, so that a close which waits for it fails the case. */
const unhurried = { timeout: 600_000 };

const closers = {
  consumer: (_: Session, { consumer }: Member<unknown>) => consumer,
  client: ({ mq }: Session) => mq,
};

const ofEither = Object.entries(closers).flatMap(([what, closerOf]) => [
  check(`closing a ${what} lets a running listener finish, acknowledges it and starts no other`, async (scene) => {
    const [session, heir] = await Promise.all([scene.connect(), scene.connect()]);
    const topic = scene.topic();
    const gate = scene.gate();
    await session.send(topic, 1, 2);
    const member = await session.join(topic, {}, () =>
      gate.opened.then(() => session.send(topic, 'from the listener')),
    );
    await scene.until('the listener', () => member.started.length > 0);
    const closes = [closerOf(session, member).close(unhurried), closerOf(session, member).close(unhurried)];
    assert.ok(await isPending(Promise.race(closes)));
    gate.open();
    await scene.within('both calls of close', Promise.all(closes));
    await closerOf(session, member).close();
    assert.deepEqual([bodiesOf(member.started), member.started[0]!.signal.aborted], [[1], false]);
    assert.deepEqual(await heir.read(topic), [2, 'from the listener']);
  }),

  check(`closing a ${what} keeps its deadline, and aborts a listener that does not finish`, async (scene) => {
    const [session, heir] = await Promise.all([scene.connect(), scene.connect()]);
    const topic = scene.topic();
    const gate = scene.gate();
    await session.send(topic, 1);
    const member = await session.join(topic, {}, () => gate.opened);
    await scene.until('the listener', () => member.started.length > 0);
    await promptly(closerOf(session, member).close({ timeout: 200 }));
    assert.equal(member.started[0]!.signal.aborted, true);
    gate.open();
    assert.deepEqual(await heir.read(topic), [1]);
  }),

  check(`a listener may close its own ${what}, and is acknowledged`, async (scene) => {
    const [session, heir] = await Promise.all([scene.connect(), scene.connect()]);
    const topic = scene.topic();
    const member: Member<unknown> = await session.join(topic, {}, () => closerOf(session, member).close(unhurried));
    await heir.send(topic, 1, 2);
    await member.take(1);
    await scene.within('the close', closerOf(session, member).close(unhurried));
    assert.deepEqual(await heir.read(topic), [2]);
  }),
]);

/** Loose enough for a busy machine, and well short of a default timeout. */
async function promptly(closing: Promise<void>): Promise<void> {
  const late = Promise.withResolvers<never>();
  using _ = setTimeout(() => late.reject(new Error('close() had not resolved after 10 s.')), 10_000);
  await Promise.race([closing, late.promise]);
}

export const shutdown = [
  ...ofEither,

  check('close does not wait for a back-off, and the message is kept', async (scene) => {
    const [session, heir] = await Promise.all([scene.connect(), scene.connect()]);
    const topic = scene.topic();
    await session.send(topic, 1);
    const member = await session.join(topic, { retry: { attempts: 2, delay: 600_000, maxDelay: 600_000 } }, fail);
    await scene.until('the first attempt', () => member.started.length > 0);
    await promptly(session.mq.close(unhurried));
    assert.equal(member.started.length, 1);
    assert.deepEqual(await heir.read(topic), [1]);
  }),

  check('close does not wait for a long poll, and the poll takes no message with it', async (scene) => {
    const [session, heir] = await Promise.all([scene.connect(), scene.connect()]);
    const topic = scene.topic();
    const member = await session.join(topic);
    await heir.send(topic, 1);
    await scene.until('the ack', () => session.tap.acked.length > 0);
    await promptly(session.mq.close(unhurried));
    await heir.send(topic, 2, 3);
    assert.deepEqual([await heir.read(topic), bodiesOf(member.started)], [[2, 3], [1]]);
  }),

  check('close stores the sends that are buffered, and refuses what comes later', async (scene) => {
    const { mq } = await scene.connect();
    const topic = scene.topic();
    const producer = mq.producer(topic);
    const sends = Promise.all(range(40).map((body) => producer.send(body, keyed)));
    const closing = mq[Symbol.asyncDispose]();
    assert.equal((await failure(producer.send('late', keyed), 'CLOSED')).stored, 'no');
    await closing;
    assert.ok(!(await isPending(sends)));
    await sends;
    await failure(() => mq.consume(topic, { group: 'g' }, () => {}), 'CLOSED');
    await failure(() => mq.transaction(() => {}), 'CLOSED');
    assert.deepEqual([mq.health().status, mq.health().connected], ['closed', false]);
    assert.deepEqual(await (await scene.connect()).read(topic), range(40));
  }),

  check('close waits for an open transaction', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const gate = scene.gate();
    const committed = session.mq.transaction(() => gate.opened.then(() => session.send(topic, 1)));
    const closing = session.mq.close(unhurried);
    assert.ok(await isPending(closing));
    gate.open();
    await scene.within('the close', Promise.all([closing, committed]));
    assert.deepEqual(await (await scene.connect()).read(topic), [1]);
  }),

  check('with the broker dead, close keeps its deadline, rejects the sends and revives nothing', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.join(topic);
    const restore = session.tap.takeDown();
    await scene.until('an attempt to reconnect', () => session.tap.connects > 1);
    const send = failure(session.send(topic, 1), 'CLOSED');
    await promptly(session.mq.close({ timeout: 200 }));
    assert.equal((await send).stored, 'no');
    const { connects } = session.tap;
    restore();
    assert.deepEqual(await (await scene.connect()).read(topic), []);
    assert.deepEqual([session.tap.connects, session.tap.subscriptions.size], [connects, 0]);
  }),

  check('with the broker silent, close keeps its deadline, and a send on the wire is in doubt', async (scene) => {
    const session = await scene.connect();
    session.tap.holdAppends();
    const send = failure(session.send(scene.topic(), 1), 'CLOSED');
    await scene.until('the append', () => session.tap.appends.length > 0);
    await promptly(session.mq.close({ timeout: 200 }));
    assert.equal((await send).stored, 'maybe');
  }),

  check('closing while a consumer joins leaves no member', async (scene) => {
    const session = await scene.connect();
    const admission = scene.gate();
    let asked = false;
    session.tap.beforeSubscribe = () => ((asked = true), admission.opened);
    const joining = failure(session.join(scene.topic()), 'CLOSED');
    await scene.until('the attempt to join', () => asked);
    await promptly(session.mq.close({ timeout: 200 }));
    admission.open();
    await joining;
    await quiesce();
    assert.deepEqual([session.tap.subscriptions.size, session.mq.consumers.length], [0, 0]);
  }),
];

import assert from 'node:assert/strict';
import { deadLetters, RedomqError } from '../../../index.ts';
import { check } from '../../check.ts';
import { bury, takeDeadLetters } from '../../tools/dead-letters.ts';
import { fail, failure, hex, range } from '../../tools/expect.ts';
import { bodiesOf, idsOf, keyed } from '../../tools/session.ts';
import { allFailed } from '../../tools/tap.ts';

export const redrive = [
  check(
    'dead letters can be listed and inspected, redriven by id, by filter and all, and purged',
    async (scene) => {
      const session = await scene.connect();
      const { admin } = session.mq;
      const topic = scene.topic();
      const listed = async (options?: object) => idsOf(await admin.deadLetters(topic, 'g', options)).join('');
      assert.equal(await listed(), '');
      const bodies = ['a', 'b', 'c', 'd', 'e', 'f'];
      await session.send(topic, ...bodies);
      await bury(scene, session, topic, bodies.length);

      const { id, key, body, bytes, reason, attempts, error } = (
        await admin.deadLetters(topic, 'g', { ids: ['c'] })
      )[0]!;
      assert.deepEqual(
        [id, key, body, hex(bytes), reason, attempts, error],
        ['c', 'k', 'c', hex(Buffer.from('"c"')), 'attempts', 1, 'failed on purpose'],
      );
      assert.deepEqual([await listed({ limit: 2 }), await listed()], ['ab', 'abcdef']);
      // An ack that fails once must not leave a redriven message among the dead letters.
      session.tap.onAck = () => {
        session.tap.onAck = (_, pass) => pass();
        return Promise.reject(new RedomqError('BROKER_UNAVAILABLE', 'Refused on purpose.'));
      };
      assert.equal(await admin.redrive(topic, 'g', { ids: ['d', 'unknown'] }), 1);
      assert.equal(await admin.redrive(topic, 'g', { filter: (letter) => letter.body === 'b' }), 1);
      assert.equal(await admin.purge(topic, 'g', { ids: ['e'] }), 1);
      assert.equal(await listed(), 'acf');
      assert.deepEqual([await admin.redrive(topic, 'g'), await admin.purge(topic, 'g')], [3, 0]);
      assert.deepEqual(await session.read(topic), ['d', 'b', 'a', 'c', 'f']);
    },
    'admin',
  ),

  check(
    'a redriven message reaches only the group that failed, with all it had, whatever an alerting group has read',
    async (scene) => {
      const session = await scene.connect();
      const topic = scene.topic<Uint8Array>({ codec: 'bytes', groups: ['g', 'other'] });
      const producer = session.mq.producer(topic);
      const alerts = await session.join(deadLetters(topic, 'g'), { group: 'alerts' });
      const other = await session.join(topic, { group: 'other' });
      let isMended = false;
      const member = await session.join(topic, { retry: { attempts: 1 } }, () => isMended || fail());
      const sent = { id: 'poison', key: 'k', tag: 'urgent', sequence: 4, properties: { via: 'web' } };
      await producer.send(Buffer.of(0, 0xff), sent);
      await producer.send(Buffer.of(1), { id: 'stays', ...keyed });
      await alerts.take(2);
      await scene.until('the alerts to be acknowledged', () => session.tap.acked.length >= 6);

      isMended = true;
      assert.equal(await session.mq.admin.redrive(topic, 'g', { ids: ['poison'] }), 1);
      const { id, key, tag, sequence, properties, body, timestamp, attempt, deadLetter } = (await member.take(1))[0]!;
      assert.deepEqual({ id, key, tag, sequence, properties: { ...properties } }, sent);
      assert.deepEqual(
        [hex(body), timestamp, attempt, deadLetter],
        ['00ff', member.started[0]!.timestamp, 1, undefined],
      );

      isMended = false;
      await producer.send(Buffer.of(2), { id: 'marker', ...keyed });
      for (const each of [other, alerts]) assert.deepEqual(idsOf(await each.take(3)), ['poison', 'stays', 'marker']);
    },
    'admin',
  ),

  check(
    "more dead letters than the broker's window are listed, thinned and redriven in order",
    async (scene) => {
      const session = await scene.connect();
      const { admin } = session.mq;
      const topic = scene.topic();
      const { window } = scene.backend.capabilities;
      const bodies = range(window < Infinity ? window + 50 : 1100);
      await session.mq.producer(topic).sendBatch(bodies.map((body) => ({ body })));
      await bury(scene, session, topic, bodies.length);
      const order = (await admin.deadLetters(topic, 'g', { limit: 2000 })).map(({ body }) => body as number);
      assert.deepEqual(
        order.toSorted((a, b) => a - b),
        bodies,
      );
      assert.equal(await admin.purge(topic, 'g', { filter: ({ body }) => body === order[7] }), 1);
      const kept = order.toSpliced(7, 1);
      assert.equal(await admin.redrive(topic, 'g'), kept.length);
      const redriven = session.tap.sent.slice(-kept.length).map(({ body }) => Number(Buffer.from(body!).toString()));
      assert.deepEqual(redriven, kept);
      const arrived = bodiesOf(await (await session.join(topic)).take(kept.length));
      assert.deepEqual(new Set(arrived), new Set(kept));
      assert.deepEqual(await admin.deadLetters(topic, 'g'), []);
    },
    'admin',
  ),

  check(
    'a redrive that fails, or has no group to go to, keeps the dead letters',
    async (scene) => {
      const session = await scene.connect();
      const { admin } = session.mq;
      const topic = scene.topic();
      await session.send(topic, 'poison');
      await bury(scene, session, topic, 1);
      await failure(admin.redrive(topic, 'g', { ids: undefined }), 'INVALID_OPTION');
      await failure(admin.purge(topic, 'g', { filter: (() => Promise.resolve(false)) as never }), 'INVALID_OPTION');
      session.tap.onAppend = async (append) => allFailed(append, new RedomqError('FORBIDDEN', 'Refused on purpose.'));
      await failure(admin.redrive(topic, 'g'), 'FORBIDDEN');
      session.tap.onAppend = (_, pass) => pass();
      await scene.until('the member to be gone', async () => (await admin.members(topic, 'g')).length === 0);
      await admin.deleteGroup(topic, 'g');
      await failure(admin.redrive(topic, 'g'), 'GROUP_NOT_FOUND');
      assert.deepEqual(idsOf(await admin.deadLetters(topic, 'g')), ['poison']);
    },
    'admin',
  ),

  check(
    'two clients that redrive at once redrive each message once',
    async (scene) => {
      const sessions = await Promise.all([scene.connect(), scene.connect()]);
      const topic = scene.topic();
      await sessions[0].send(topic, 'stays', 1, 2, 3);
      await bury(scene, sessions[0], topic, 4);
      const redrives = sessions.map(({ mq }) => mq.admin.redrive(topic, 'g', { ids: ['1', '2', '3'] }));
      const counts = await Promise.all(redrives);
      assert.equal(counts[0]! + counts[1]!, 3);
      assert.deepEqual(await sessions[0].read(topic), [1, 2, 3]);
      assert.deepEqual(idsOf(await sessions[1].mq.admin.deadLetters(topic, 'g')), ['stays']);
    },
    'admin',
  ),

  check("a message above the consumer's own size limit can be dead-lettered", async (scene) => {
    const [sender, receiver] = await Promise.all([scene.connect({ maxBodyBytes: 1_500_000 }), scene.connect()]);
    const topic = scene.topic({ groups: ['g'] });
    await sender.mq.producer(topic).send('x'.repeat(1_400_000));
    await bury(scene, receiver, topic, 1);
    assert.equal((await takeDeadLetters(receiver, topic))[0]!.body.length, 1_400_002);
  }),
];

import assert from 'node:assert/strict';
import { setImmediate as turn } from 'node:timers/promises';
import { RedomqError, type ConnectOptions } from '../../index.ts';
import { check } from '../check.ts';
import { fail, range } from '../tools/expect.ts';
import { Ledger } from '../tools/ledger.ts';
import type { Scene } from '../tools/scene.ts';
import { keyed, type Member } from '../tools/session.ts';
import { allFailed } from '../tools/tap.ts';

async function workload(scene: Scene, partitions: number, options?: ConnectOptions) {
  const session = await scene.connect(options);
  const topic = scene.topic<number>({ partitions });
  return { session, topic, producer: session.mq.producer(topic), ledger: new Ledger(12, scene.until) };
}

export const order = [
  check('sends that nobody awaits keep their call order, across producers and batches', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic({ partitions: 3 });
    const sends: Promise<unknown>[] = [];
    for (const body of range(120)) {
      const producer = session.mq.producer(topic);
      sends.push(body % 3 === 0 ? producer.sendBatch([{ body, ...keyed }]) : producer.send(body, keyed));
      if (body % 17 === 0) await turn();
    }
    await Promise.all(sends);
    assert.deepEqual(await session.read(topic), range(120));
  }),

  check('clients that take turns on a key keep its order', async (scene) => {
    const sessions = await Promise.all([scene.connect(), scene.connect()]);
    const topic = scene.topic({ partitions: 3 });
    for (const body of range(20)) await sessions[body % 2]!.send(topic, body);
    assert.deepEqual(await sessions[0].read(topic), range(20));
  }),

  check('each key runs one message at a time, in send order, through retries', async (scene) => {
    const { session, topic, producer, ledger } = await workload(scene, 2);
    const flaky = ledger.listener(async ({ body, key = '', attempt }) => {
      await turn();
      if (attempt <= (body + key.length) % 3) fail();
    });
    const member = await session.join(topic, { retry: { delay: 1, maxDelay: 2 } }, flaky);
    await ledger.send(producer, 20);
    await ledger.settle();
    assert.equal(member.finished.length, 240);
  }),

  check('order holds when replies are lost and appends are refused for a time', async (scene) => {
    const { session, topic, producer, ledger } = await workload(scene, 2);
    const { tap } = session;
    tap.onAppend = async (append, pass) => {
      const count = tap.appends.length;
      if (count === 5) return allFailed(append, new RedomqError('BROKER_UNAVAILABLE', 'Refused on purpose.'));
      const failures = await pass();
      if (count === 2 || count === 8) throw new RedomqError('TIMEOUT', 'The reply was lost on purpose.');
      return failures;
    };
    await session.join(topic, {}, ledger.listener());
    await ledger.sendDuring(producer, () => scene.until('a dozen appends', () => tap.appends.length >= 12));
    await ledger.settle();
  }),

  check('a resend after a lost reply is the same message, ahead of those behind it', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const producer = session.mq.producer(topic);
    let behind: Promise<unknown> | undefined;
    session.tap.onAppend = async (_, pass) => {
      const failures = await pass();
      if (behind) return failures;
      behind = producer.send(2, keyed);
      throw new RedomqError('TIMEOUT', 'The reply was lost on purpose.');
    };
    const { id } = await producer.send(1, keyed);
    await behind;
    assert.deepEqual(
      session.tap.sent.slice(0, 2).map((record) => record.id),
      [id, id],
    );
    assert.match((await session.read(topic)).join(), /^(1,)+2$/);
  }),

  check('a send that follows an abandoned one is not taken for its duplicate', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    session.tap.onAppend = async (_, pass) => {
      const failures = await pass();
      if (session.tap.appends.length > 1) return failures;
      throw new RedomqError('BROKER_REFUSED', 'Stored, and then failed on purpose.');
    };
    await assert.rejects(session.send(topic, 'abandoned'));
    await session.send(topic, 'next');
    assert.deepEqual(await session.read(topic), ['abandoned', 'next']);
  }),

  check('order holds while members join and leave under load', async (scene) => {
    const { topic, producer, ledger } = await workload(scene, 3);
    const members: Member<number>[] = [];
    const runs = () => members.reduce((sum, { finished }) => sum + finished.length, 0);
    const listener = ledger.listener(() => new Promise((resolve) => setTimeout(resolve, 3)));
    await ledger.sendDuring(producer, async () => {
      for (const leaver of [undefined, undefined, 0, undefined, 2, undefined, 1]) {
        if (leaver === undefined) members.push(await (await scene.connect()).join(topic, {}, listener));
        else await members[leaver]!.consumer.close();
        const goal = runs() + 60;
        await scene.until('progress', () => runs() >= goal);
      }
    });
    await ledger.settle();
  }),

  check('order holds when the connection is cut under load', async (scene) => {
    const { session, topic, producer, ledger } = await workload(scene, 2);
    const { finished } = await session.join(topic, {}, ledger.listener());
    await ledger.sendDuring(producer, async () => {
      for (const connects of [2, 3]) {
        const goal = finished.length + 60;
        await scene.until('progress', () => finished.length >= goal);
        session.tap.cut();
        await scene.until('the reconnect', () => session.tap.connects >= connects && session.mq.health().connected);
      }
    });
    await ledger.settle();
  }),

  check(
    'order holds when partitions grow under a backlog, and a producer that never pauses takes up the new ones',
    async (scene) => {
      const { session, topic, producer, ledger } = await workload(scene, 1, { refreshInterval: 200 });
      const gate = scene.gate();
      // Only the old partition is slow, so a key that moved too early would overtake itself.
      const listener = ledger.listener(({ partition }) => partition === 0 && gate.opened);
      const member = await (await scene.connect({ refreshInterval: 200 })).join(topic, {}, listener);
      await ledger.send(producer, 2);
      await scene.until('the first listener', () => member.started.length > 0);
      const refreshes = () => {
        const goal = session.tap.opened.length + 4;
        return scene.until('the producer to look again', () => session.tap.opened.length >= goal);
      };
      await (await scene.admin()).growTopic(topic.name, 3, scene.signal);
      await refreshes();
      await ledger.send(producer, 2);
      const keyedSends = session.tap.sent.filter(({ key }) => key !== undefined);
      assert.deepEqual(new Set(keyedSends.map(({ partition }) => partition)), new Set([0]));
      gate.open();
      await ledger.sendDuring(producer, () =>
        scene.until('a message in a new partition', () => member.finished.some(({ partition }) => partition > 0)),
      );
      await ledger.settle();
      assert.equal(producer.partitions, 3);
    },
    'admin',
  ),
];

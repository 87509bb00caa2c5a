import assert from 'node:assert/strict';
import { check } from '../check.ts';
import { quiesce } from '../tools/expect.ts';
import { Ledger } from '../tools/ledger.ts';
import { bodiesOf, type Member } from '../tools/session.ts';
import type { Tap } from '../tools/tap.ts';

const losses = { 'its lease': (tap: Tap) => tap.loseLeases(), 'its connection': (tap: Tap) => tap.cut() };

export const groups = [
  check('each group gets every message, at its own pace', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const gate = scene.gate();
    const slow = await session.join(topic, { group: 'a.b' }, () => gate.opened);
    const quick = await session.join(topic, { group: 'a_b' });
    await session.send(topic, 1, 2, 3);
    assert.deepEqual(await quick.before(3), [1, 2]);
    gate.open();
    assert.deepEqual(await slow.before(3), [1, 2]);
  }),

  check('a group belongs to one topic', async (scene) => {
    const session = await scene.connect();
    const [short, long] = [scene.topic({}, scene.name('a')), scene.topic({}, scene.name('a.b'))];
    const pairs = [
      [short, 'b.c'],
      [long, 'c'],
      [long, 'b.c'],
    ] as const;
    const members = await Promise.all(pairs.map(([topic, group]) => session.join(topic, { group })));
    for (const topic of [short, long]) await session.send(topic, topic.name, 'marker');
    assert.deepEqual(
      await Promise.all(members.map((member) => member.before('marker'))),
      pairs.map(([{ name }]) => [name]),
    );
  }),

  check('members share the partitions', async (scene) => {
    const topic = scene.topic<number>({ partitions: 4 });
    const producer = (await scene.connect()).mq.producer(topic);
    const ledger = new Ledger(24, scene.until);
    const members: Member<number>[] = [];
    // Some brokers share by a hash, which may give one member everything, so members join until two have work.
    for (let busy = 0; busy < 2;) {
      assert.ok(members.length < 12, 'One of 12 members got all the messages.');
      members.push(await (await scene.connect()).join(topic, {}, ledger.listener()));
      await ledger.send(producer);
      await ledger.settle();
      const earlier = members.map(({ finished }) => finished.length);
      for (let round = 0; round < 3; round++) {
        await ledger.send(producer);
        await ledger.settle();
      }
      busy = members.filter(({ finished }, index) => finished.length > earlier[index]!).length;
    }
  }),

  check('two members in one client run each message once', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic<number>({ partitions: 2 });
    const ledger = new Ledger(8, scene.until);
    const members = [
      await session.join(topic, {}, ledger.listener()),
      await session.join(topic, {}, ledger.listener()),
    ];
    await ledger.send(session.mq.producer(topic), 5);
    await ledger.settle();
    assert.equal(members.flatMap(({ started }) => started).length, 40);
  }),

  ...Object.entries(losses).map(([what, lose]) =>
    check(
      `a member that loses ${what} aborts its listener, starts no other and acknowledges nothing`,
      async (scene) => {
        const session = await scene.connect();
        const topic = scene.topic();
        const [listening, rejoining] = [scene.gate(), scene.gate()];
        await session.send(topic, 1, 2);
        const member = await session.join(topic, {}, () => listening.opened);
        await scene.until('the listener', () => member.started.length > 0);
        session.tap.beforeSubscribe = () => rejoining.opened;
        lose(session.tap);
        await scene.until('the abort', () => member.started[0]!.signal.aborted);
        listening.open();
        await member.take(1);
        await quiesce();
        assert.deepEqual([bodiesOf(member.started), session.tap.acked], [[1], []]);
        rejoining.open();
        assert.deepEqual(await member.before(2), [1, 1]);
        assert.equal(member.started[1]!.signal.aborted, false);
      },
    ),
  ),

  check("a redelivery waits for the member's earlier run of that key", async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const gate = scene.gate();
    await session.send(topic, 1);
    const member = await session.join(topic, {}, () => gate.opened);
    await scene.until('the listener', () => member.started.length > 0);
    session.tap.cut();
    await scene.until('the redelivery', () => session.tap.delivered.length > 1);
    await quiesce();
    assert.equal(member.started.length, 1);
    gate.open();
    await member.take(2);
  }),

  check('after a crash, an unfinished message comes again though later ones had finished', async (scene) => {
    const [crashing, heir] = await Promise.all([scene.connect(), scene.connect()]);
    const topic = scene.topic();
    await heir.sendApart(topic, 'early', 'stuck', 'late');
    const gate = scene.gate();
    await (await crashing.join(topic, {}, ({ body }) => body === 'stuck' && gate.opened)).take(2);
    await scene.until('the finished prefix to be acknowledged', () => crashing.tap.acked.length > 0);
    crashing.tap.takeDown();
    await (await heir.join(topic)).before('stuck');
    assert.deepEqual(crashing.tap.acked, ['early']);
  }),
];

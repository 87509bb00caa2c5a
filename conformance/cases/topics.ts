import assert from 'node:assert/strict';
import { deadLetters, topic } from '../../index.ts';
import { check } from '../check.ts';
import { takeDeadLetters } from '../tools/dead-letters.ts';
import { fail, failure } from '../tools/expect.ts';

export const topics = [
  check('a topic is a value, of 8 partitions by default', () => {
    const { name, options } = topic('Orders_2.eu-west');
    assert.deepEqual([name, options.partitions, [...options.groups]], ['Orders_2.eu-west', 8, []]);
    const dead = deadLetters(topic('orders'), 'billing');
    assert.deepEqual([dead.name, dead.options.partitions], ['redomq.dead.orders.billing', 1]);
    assert.notEqual(deadLetters(topic('a.b'), 'c').name, deadLetters(topic('a'), 'b.c').name);
  }),

  check('bad names and options are refused', async (scene) => {
    const { mq } = await scene.connect();
    for (const name of ['', '.a', '-a', '_a', 'a b', 'a/b', 'a%b', 'é', 'a\n', 'redomq.mine', 'x'.repeat(101)]) {
      await failure(() => topic(name), 'INVALID_OPTION');
      await failure(() => topic('orders', { groups: [name] }), 'INVALID_OPTION');
      await failure(() => mq.consume(scene.topic(), { group: name }, () => {}), 'INVALID_OPTION');
    }
    const bad = [
      { groups: ['g'.repeat(65)] },
      { partitions: 0 },
      { partitions: 1.5 },
      { codec: 'xml' },
      { replication: 2 },
      { retention: -1 },
      { partition: 1 },
    ];
    for (const options of bad) await failure(() => topic('orders', options as never), 'INVALID_OPTION');
  }),

  check('pack is refused, not ignored', async () => {
    await failure(() => topic('orders', { pack: true } as never), 'INVALID_OPTION');
  }),

  check('names that a broker might confuse stay apart', async (scene) => {
    const session = await scene.connect();
    const lookalikes = ['a.b', 'a_b', 'a-b', 'A.b'].map((suffix) => scene.topic({}, scene.name(suffix)));
    for (const each of lookalikes) await session.send(each, each.name);
    assert.deepEqual(
      await Promise.all(lookalikes.map((each) => session.read(each))),
      lookalikes.map(({ name }) => [name]),
    );
  }),

  check('the longest names work, dead letters included', async (scene) => {
    const session = await scene.connect();
    const room = 100 - scene.name('x').length;
    const [one, other] = ['1', '2'].map((last) => scene.topic({}, scene.name(last.padStart(room + 1, 'x.'))));
    const group = 'g.'.repeat(32);
    assert.equal(one!.name.length, 100);
    await session.join(one!, { group, retry: { attempts: 1 } }, fail);
    await session.send(one!, 'poison');
    assert.deepEqual(await session.read(other!, { group }), []);
    assert.equal((await takeDeadLetters(session, one!, 1, group))[0]!.id, 'poison');
  }),

  check(
    'first use creates the topic, with its partitions and groups',
    async (scene) => {
      const session = await scene.connect();
      const admin = await scene.admin();
      const declared = scene.topic({ partitions: 3, groups: ['a.b', 'c'] });
      session.mq.producer(declared);
      await failure(admin.describeTopic(declared.name, scene.signal), 'TOPIC_NOT_FOUND');
      await session.send(declared, 1);
      const { partitions, groups } = await admin.describeTopic(declared.name, scene.signal);
      assert.deepEqual([partitions, [...groups].sort()], [3, ['a.b', 'c']]);
      assert.ok((await admin.listTopics(scene.signal)).includes(declared.name));
    },
    'admin',
  ),

  check('replication and retention reach the broker, which otherwise chooses them', async (scene) => {
    const session = await scene.connect();
    const [plain, tuned] = [scene.topic(), scene.topic({ replication: 'single', retention: 3_600_000 })];
    await Promise.all([session.send(plain, 1), session.send(tuned, 1)]);
    const asked = [plain, tuned].map(({ name }) => session.tap.opened.find((spec) => spec.name === name)!);
    assert.deepEqual(
      asked.map(({ replication, retention }) => [replication, retention]),
      [
        [undefined, undefined],
        ['single', 3_600_000],
      ],
    );
    assert.deepEqual(await session.read(tuned), [1]);
  }),

  check('a topic with halfMessages takes plain sends', async (scene) => {
    const session = await scene.connect();
    const half = scene.topic({ halfMessages: true });
    await session.send(half, 'plain');
    const { id, key, body, properties } = (await (await session.join(half)).take(1))[0]!;
    assert.deepEqual([id, key, body, { ...properties }], ['plain', 'k', 'plain', {}]);
    assert.equal(session.tap.opened[0]!.halfMessages, true);
  }),

  check('with autoCreate off, a missing topic is named and an existing one is used', async (scene) => {
    const [strict, lax] = await Promise.all([scene.connect({ autoCreate: false }), scene.connect()]);
    const missing = scene.topic();
    const error = await failure(strict.send(missing, 1), 'TOPIC_NOT_FOUND');
    assert.ok(error.message.includes(missing.name), error.message);
    assert.equal(error.stored, 'no');
    await failure(strict.join(missing), 'TOPIC_NOT_FOUND');
    await failure(lax.send(scene.topic({ autoCreate: false }, missing.name), 1), 'TOPIC_NOT_FOUND');
    assert.equal(strict.mq.consumers.length, 0);

    const existing = scene.topic({ groups: ['g'] });
    await lax.send(existing, 1);
    assert.deepEqual(await strict.read(existing), [1]);
  }),

  check(
    'a deleted topic starts afresh when it is made again',
    async (scene) => {
      const first = await scene.connect();
      const reused = scene.topic();
      await first.send(reused, 1, 2, 3);
      await first.read(reused);
      await first.mq.close();
      await (await scene.admin()).deleteTopic(reused.name, scene.signal);
      const second = await scene.connect();
      await second.send(reused, 'new');
      assert.deepEqual(await second.read(reused), ['new']);
    },
    'admin',
  ),
];

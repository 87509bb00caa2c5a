import assert from 'node:assert/strict';
import { RedomqError } from '../../index.ts';
import { check } from '../check.ts';
import { runProgram } from '../tools/child.ts';
import { failure, range } from '../tools/expect.ts';
import { Ledger } from '../tools/ledger.ts';
import type { Scene } from '../tools/scene.ts';

async function assertBothGroupsGot(scene: Scene, name: string, count: number) {
  const session = await scene.connect();
  const topic = scene.topic<number>({}, name);
  for (const group of ['g', 'other']) {
    const messages = await (await session.join(topic, { group })).take(count);
    assert.deepEqual(
      messages.map(({ body }) => body).sort((a, b) => a - b),
      range(count),
    );
  }
}

export const setUp = [
  check("the broker's partition count wins over the declared one", async (scene) => {
    const made = scene.topic<number>({ partitions: 2 });
    const ledger = new Ledger(12, scene.until);
    await ledger.send((await scene.connect()).mq.producer(made));
    for (const partitions of [5, 1]) {
      const producer = (await scene.connect()).mq.producer(scene.topic<number>({ partitions }, made.name));
      assert.equal(producer.partitions, partitions);
      await ledger.send(producer);
      assert.equal(producer.partitions, 2);
    }
    const member = await (await scene.connect()).join(scene.topic<number>({}, made.name), {}, ledger.listener());
    await ledger.settle();
    assert.equal(new Set(member.finished.map(({ key, partition }) => `${key} in ${partition}`)).size, 12);
  }),

  check('a topic that exists with other settings is used as it is, or the difference is named', async (scene) => {
    const made = scene.topic({ retention: 3_600_000, groups: ['g'] });
    await (await scene.connect()).send(made, 'kept');
    for (const options of [{ retention: 7_200_000 }, { replication: 'single' }, { halfMessages: true }] as const) {
      const { mq } = await scene.connect({ maxBodyBytes: 2_000 });
      await mq
        .producer(scene.topic(options, made.name))
        .send('more', { key: 'other' })
        .catch(async (error: Error) => {
          const { message } = await failure(Promise.reject(error), 'TOPOLOGY_MISMATCH');
          assert.ok(message.includes(made.name), message);
        });
    }
    assert.ok((await (await scene.connect()).read(made)).includes('kept'));
  }),

  check('without the right to create a topic, a send and a consumer fail at once', async (scene) => {
    // A connection that cannot administer its broker lacks that right by nature. Elsewhere the refusal is injected.
    const { administers } = scene.backend;
    const session = await (administers ? scene.connect() : scene.connectThrough(scene.target.driver));
    const topic = scene.topic();
    if (administers) {
      session.tap.beforeOpen = ({ name }) =>
        Promise.reject(new RedomqError('FORBIDDEN', `${name} may not be created.`));
    }
    const code = administers ? 'FORBIDDEN' : 'TOPIC_NOT_FOUND';
    const error = await failure(session.send(topic, 1), code);
    assert.deepEqual([error.stored, error.retryable, error.message.includes(topic.name)], ['no', false, true]);
    await failure(scene.within('the refusal', session.join(topic)), code);
  }),

  check(
    'ten clients that create one topic at once agree on it, and lose nothing',
    async (scene) => {
      const sessions = await Promise.all(range(10).map(() => scene.connect()));
      const name = scene.name();
      const producers = sessions.map(({ mq }, index) =>
        mq.producer(scene.topic({ partitions: 2 + (index % 2), groups: ['g', 'other'] }, name)),
      );
      await Promise.all(producers.map((producer, index) => producer.send(index, { key: index })));
      assert.equal(new Set(producers.map(({ partitions }) => partitions)).size, 1);
      await assertBothGroupsGot(scene, name, 10);
    },
    'admin',
  ),

  check(
    'ten processes that create one topic at once lose nothing',
    async (scene) => {
      const name = scene.name();
      const start = scene.gate();
      let ready = 0;
      const whenAllAreReady = () => {
        if (++ready === 10) start.open();
        return start.opened;
      };
      await Promise.all(
        range(10).map((index) => runProgram(scene, 'race', { topic: name, count: index }, whenAllAreReady)),
      );
      await assertBothGroupsGot(scene, name, 10);
    },
    'admin',
    'shared',
  ),
];

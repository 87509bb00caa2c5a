import assert from 'node:assert/strict';
import { limits } from '../../../index.ts';
import { check } from '../../check.ts';
import { fail, failure } from '../../tools/expect.ts';
import { overridingDriver } from '../../tools/overriding.ts';

export const conflicts = [
  check('send options that make no sense, alone or together, are refused with the reason', async (scene) => {
    const { mq, tap } = await scene.connect();
    const topic = scene.topic();
    const bad: [object, RegExp][] = [
      [{ delay: -1 }, /delay/],
      [{ delay: '5' }, /delay/],
      [{ delay: NaN }, /delay/],
      [{ delay: limits.delay + 1 }, /366 days/],
      [{ ttl: 0 }, /ttl/],
      [{ ttl: 100, delay: 100 }, /ttl.+before a delay/],
      [{ sequence: 1 }, /needs a key/],
      [{ sequence: 1.5, key: 'k' }, /whole number/],
      [{ tag: 'a b' }, /tag/],
    ];
    for (const [options, reason] of bad) {
      assert.match((await failure(mq.producer(topic).send(1, options), 'INVALID_OPTION')).message, reason);
      await failure(mq.producer(topic).sendBatch([{ body: 0 }, { body: 1, ...options }]), 'INVALID_OPTION');
    }
    await failure(mq.producer(scene.topic({ ttl: 100 })).send(1, { delay: 200 }), 'INVALID_OPTION');
    for (const options of [{ rateLimit: 0 }, { maxLag: 0 }])
      await failure(() => mq.producer(topic, options), 'INVALID_OPTION');
    assert.deepEqual(tap.sent, []);
  }),

  check('consumer options that cannot work together are refused with the reason', async (scene) => {
    const { mq, tap } = await scene.connect();
    const topic = scene.topic();
    const dedup = { claim: fail, complete: fail, release: fail };
    const bad: [object, RegExp][] = [
      [{ delivery: 'at-most-once', retry: { attempts: 2 } }, /running a message again/],
      [{ delivery: 'at-most-once', inbox: true }, /running a message again/],
      [{ delivery: 'at-most-once', dedup }, /running a message again/],
      [{ delivery: 'at-most-once', resequence: true }, /would lose/],
      [{ resequence: true, tags: ['a'] }, /gaps/],
      [{ resequence: true, window: 1 }, /window/],
      [{ inbox: true }, /needs a store/],
      [{ tags: [] }, /tags/],
    ];
    for (const [options, reason] of bad) {
      for (const call of [
        mq.consume(topic, { group: 'g', ...options }, fail),
        mq.consumeBatch(topic, { group: 'g', size: 1, ...options }, fail),
      ].map((each) => failure(each, 'INVALID_OPTION')))
        assert.match((await call).message, reason);
    }
    const tooWide = await failure(mq.consumeBatch(topic, { group: 'g', size: 9, window: 8 }, fail), 'INVALID_OPTION');
    assert.match(tooWide.message, /size exceeds window/);
    await failure(mq.consume(topic, { group: 'g', size: 9 } as never, fail), 'INVALID_OPTION');
    assert.deepEqual([mq.consumers, tap.opened], [[], []]);
  }),

  check('options that a connection cannot serve are refused when they are given', async (scene) => {
    const { mq } = await scene.connectThrough(
      overridingDriver(scene.driver, ({ capabilities }) => ({
        admin: undefined,
        capabilities: { ...capabilities, readsAhead: false },
      })),
    );
    const topic = scene.topic();
    assert.match((await failure(() => mq.producer(topic, { maxLag: 5 }), 'UNSUPPORTED')).message, /admin calls/);
    await failure(mq.admin.listTopics(), 'UNSUPPORTED');
    await failure(mq.admin.redrive(topic, 'g'), 'UNSUPPORTED');
    await failure(mq.consume(topic, { group: 'g', resequence: true }, fail), 'UNSUPPORTED');
  }),
];

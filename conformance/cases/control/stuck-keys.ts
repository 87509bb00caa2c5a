import assert from 'node:assert/strict';
import { once } from 'node:events';
import { RedomqError } from '../../../index.ts';
import { check } from '../../check.ts';
import { takeDeadLetters } from '../../tools/dead-letters.ts';
import { fail } from '../../tools/expect.ts';
import { bodiesOf } from '../../tools/session.ts';

export const stuckKeys = [
  check('inspect shows each held key, and skip dead-letters its message, whether it waits or runs', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.send(topic, 'poison', 'next');
    await session.sendApart(topic, 'hung');
    const thrown = new Error('the dependency is down');
    const retry = { attempts: Infinity, delay: 600_000 };
    const began = performance.now();
    const member = await session.join(topic, { retry }, ({ body, signal }) =>
      body === 'poison' ? Promise.reject(thrown) : body === 'hung' && once(signal, 'abort'),
    );
    const { consumer } = member;
    const shown = (key: string) => consumer.inspect().find((held) => held.key === key);
    await scene.until(
      'both keys to be held for a while',
      () => shown('k')?.lastError && (shown('hung')?.age ?? 0) > 50,
    );
    assert.deepEqual(
      [shown('k')!, shown('hung')!].map(({ message, state, attempt, lastError }) => [
        message.body,
        state,
        attempt,
        lastError,
      ]),
      [
        ['poison', 'retrying', 1, thrown],
        ['hung', 'running', 1, undefined],
      ],
    );
    assert.ok(consumer.inspect().every(({ age }) => age <= performance.now() - began + 1));

    assert.deepEqual([await consumer.skip('unknown'), await consumer.skip('next')], [false, false]);
    assert.deepEqual([await consumer.skip('poison'), await consumer.skip('hung')], [true, true]);
    await member.before('next');
    assert.deepEqual([consumer.inspect(), member.started.length], [[], 3]);
    const dead = await takeDeadLetters(session, topic, 2);
    assert.deepEqual(Object.fromEntries(dead.map(({ id, deadLetter }) => [id, deadLetter?.reason])), {
      poison: 'skipped',
      hung: 'skipped',
    });
    assert.equal(dead.find(({ id }) => id === 'poison')!.deadLetter!.error, thrown.message);
  }),

  check('health reports a partition whose window is full behind a retry, until it moves again', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.sendApart(topic, 'poison', 1);
    let isMended = false;
    const options = { window: 4, retry: { attempts: Infinity, delay: 20, maxDelay: 20 } };
    const member = await session.join(topic, options, ({ body }) => body === 'poison' && !isMended && fail());
    await scene.until('a retry', () => member.started.length > 2);
    assert.equal(session.mq.health().status, 'ok');
    await session.sendApart(topic, 2, 3, 4);
    await scene.until('the report', () => session.mq.health().status === 'degraded');
    const { source, error } = session.mq.health().problems[0]!;
    assert.deepEqual([source, error.code], [`consumer ${topic.name}/g`, 'WINDOW_FULL']);
    assert.match(error.message, /partition 0.+"poison".+failed on purpose/);
    isMended = true;
    await member.take(5);
    assert.equal(session.mq.health().status, 'ok');
  }),

  check('a timeout counts as a failure, even if the listener then returns or never ends', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const gate = scene.gate();
    await session.send(topic, 'slow', 'next');
    const options = { timeout: 100, retry: { attempts: 2, delay: 1 } };
    const member = await session.join(topic, options, ({ body, attempt, signal }) =>
      body === 'slow' ? (attempt === 1 ? once(signal, 'abort') : gate.opened) : undefined,
    );
    await member.before('next');
    assert.deepEqual(bodiesOf(member.started), ['slow', 'slow', 'next']);
    const { reason } = member.started[1]!.signal;
    assert.ok(reason instanceof RedomqError && reason.code === 'TIMEOUT');
    const { deadLetter } = (await takeDeadLetters(session, topic))[0]!;
    assert.deepEqual([deadLetter?.reason, deadLetter?.attempts, deadLetter?.error], ['attempts', 2, reason.message]);
  }),
];

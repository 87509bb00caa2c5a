import assert from 'node:assert/strict';
import { RedomqError } from '../../index.ts';
import { check } from '../check.ts';
import { fail } from '../tools/expect.ts';

export const health = [
  check('an outage shows in events and in health, and delivery resumes unaided', async (scene) => {
    const session = await scene.connect();
    const { mq, tap, errors } = session;
    const topic = scene.topic();
    const member = await session.join(topic);
    assert.deepEqual({ ...mq.health() }, { status: 'ok', connected: true, bufferedBytes: 0, problems: [] });
    assert.deepEqual({ ...mq.capabilities }, { ...scene.backend.capabilities });

    const earliest = Date.now();
    const restore = tap.takeDown();
    await scene.until('two attempts to reconnect', () => tap.connects >= 3);
    const { status, connected, problems } = mq.health();
    assert.deepEqual([status, connected], ['degraded', false]);
    assert.ok(
      problems.some(({ source, error, since }) => source === 'connection' && error.retryable && since >= earliest),
    );
    assert.ok(errors.length > 0 && errors.every((error) => error instanceof RedomqError));

    restore();
    await (await scene.connect()).send(topic, 1);
    await member.take(1);
    await scene.until('good health', () => mq.health().status === 'ok');
  }),

  check('a consumer that cannot rejoin says so, and keeps trying', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const member = await session.join(topic);
    let tries = 0;
    session.tap.beforeSubscribe = () => {
      tries++;
      throw new RedomqError('FORBIDDEN', 'Forbidden on purpose.');
    };
    session.tap.loseLeases();
    await scene.until('two attempts to rejoin', () => tries >= 2);
    const { status, problems } = session.mq.health();
    assert.equal(status, 'degraded');
    assert.ok(problems.some(({ source, error }) => source.includes(topic.name) && error.code === 'FORBIDDEN'));
    session.tap.beforeSubscribe = () => {};
    await session.send(topic, 1);
    await member.take(1);
    await scene.until('good health', () => session.mq.health().status === 'ok');
  }),

  check('a handler can be removed', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    let calls = 0;
    const once = () => {
      calls++;
      session.mq.off('retry', once);
    };
    session.mq.on('retry', once);
    await session.send(topic, 1);
    await (await session.join(topic, { retry: { delay: 1 } }, ({ attempt }) => attempt < 4 && fail())).take(1);
    assert.equal(calls, 1);
  }),
];

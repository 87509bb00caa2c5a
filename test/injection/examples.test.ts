import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import pg from 'pg';
import { connect, topic } from 'redomq';
import { until } from '../../examples/support.ts';
import { withServer } from '../conformance/servers.ts';

async function start(framework, env) {
  const args = [
    '--conditions=redomq-source',
    '--import=./examples/injection/compile.ts',
    `examples/${framework}/main.ts`,
  ];
  const child = spawn(process.execPath, args, {
    env: { ...process.env, ...env, PORT: '0' },
    timeout: 110_000,
    killSignal: 'SIGKILL',
  });
  const ended = Promise.all([once(child, 'exit'), text(child.stderr)]).then(([[code], stderr]) => ({ code, stderr }));
  const [line] = await Promise.race([
    once(createInterface(child.stdout), 'line'),
    ended.then(({ stderr }) => [stderr]),
  ]);
  const [, origin] = /^Listening on (.+)/.exec(line) ?? [];
  if (!origin) {
    child.kill('SIGKILL');
    throw new Error(`The service did not start: ${line}`);
  }
  const stop = () => (child.kill(), ended);
  async function call(path, body?) {
    const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
    const response = await fetch(`${origin}${path}`, body && post);
    return { status: response.status, body: await response.json() };
  }
  return { call, stop, [Symbol.asyncDispose]: async () => void (await stop()) };
}

async function shopsOn(framework, postgresUrl, brokerUrl?) {
  const name = `shop_${randomUUID().slice(0, 8)}`;
  await using stack = new AsyncDisposableStack();
  const database = stack.adopt(new pg.Pool({ connectionString: postgresUrl, max: 1 }), (pool) => pool.end());
  await database.query(`CREATE SCHEMA ${name}`);
  stack.defer(async () => void (await database.query(`DROP SCHEMA ${name} CASCADE`)));
  const DATABASE_URL = new URL(postgresUrl);
  DATABASE_URL.searchParams.set('options', `-c search_path=${name}`);
  const REDOMQ_URL = brokerUrl ?? `file:${stack.use(await mkdtempDisposable(join(tmpdir(), 'redomq-shop-'))).path}`;

  // The broker holds one order twice, as after a relay's crash. The inbox must take it once.
  const early = { id: 'early', customer: 'ada', cents: 1000 };
  {
    await using mq = await connect(REDOMQ_URL);
    const twice = [1, 2].map(() => ({ body: early, key: 'ada', id: early.id }));
    await mq.producer(topic(name, { partitions: 2, groups: ['billing'] })).sendBatch(twice);
  }

  const shop = stack.use(await start(framework, { REDOMQ_URL, DATABASE_URL: DATABASE_URL.href, ORDERS_TOPIC: name }));
  const answers = [];
  for (const [id, cents] of [
    ['a', 1],
    ['b', 20],
    ['a', 1],
    ['bad', -5],
    ['c', 300],
  ]) {
    const { status, body } = await shop.call('/orders', { id, customer: 'ada', cents });
    answers.push(status === 201 ? body.isNew : status);
  }
  expect(answers).toEqual([true, true, false, 400, true]);
  // One key's orders are billed in order, so the last one's 300 shows that all have been.
  await until(async () => (await shop.call('/balances/ada')).body.cents % 1000 >= 300);
  expect((await shop.call('/balances/ada')).body).toEqual({ cents: 1321 });
  expect(await shop.call('/health')).toMatchObject({ status: 200, body: { status: 'ok' } });
  expect(await shop.stop()).toEqual({ code: 0, stderr: '' });
}

await withServer('postgres', async (postgres) => {
  const declare = (backend, url?) =>
    test.each(['inversify', 'nestjs'])(
      `the %s service runs on ${backend}`,
      (framework) => shopsOn(framework, postgres.url, url),
      120_000,
    );
  declare('file:');
  for (const name of ['kafka', 'rabbitmq', 'rocketmq'] as const)
    await withServer(name, ({ url }) => declare(name, url));
});

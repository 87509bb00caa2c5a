// What must hold when the store, the broker or the listeners are slow, and when calls overlap.
import { randomUUID } from 'node:crypto';
import { DatabaseSync } from 'node:sqlite';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { Redis } from 'ioredis';
import { Pool } from 'pg';
import { memory } from '../adapters/builtin/index.ts';
import { redis } from '../adapters/redis/index.ts';
import { postgres } from '../adapters/sql/postgres.ts';
import { sqlite } from '../adapters/sql/sqlite.ts';
import { connect, RedomqError, topic } from '../index.ts';
import { withServer } from './conformance/servers.ts';

const orders = topic('orders', { groups: ['g'] });
const keyed = (length) => Array.from({ length }, (_, key) => ({ body: key, key }));
const codeOf = (promise) =>
  promise.then(
    () => 'ok',
    ({ code }) => code,
  );
const forever = () => new Promise<never>(() => {});

async function until(isSo) {
  while (!(await isSo())) await sleep(5);
}

/** The real `memory:` driver, with a say in each append. */
function intercepting(intercept) {
  const forward = (target, overrides) =>
    new Proxy(target, {
      get: (_, name) =>
        overrides[name] ?? (typeof target[name] === 'function' ? target[name].bind(target) : target[name]),
    });
  async function open(url, signal) {
    const connection = await memory.connect(url, signal);
    return forward(connection, {
      async openTopic(spec, signal) {
        const handle = await connection.openTopic(spec, signal);
        return forward(handle, {
          append: async (records, signal) => intercept(spec.name) ?? handle.append(records, signal),
        });
      },
    });
  }
  return { memory: { connect: open } };
}

describe('sends that wait for their turn', () => {
  test('fail behind a refused send of their key', async () => {
    const refusals = [new RedomqError('BROKER_REFUSED', 'No.', { stored: 'no' })];
    const drivers = intercepting(() => (refusals.length > 0 ? Promise.reject(refusals.pop()) : undefined));
    await using mq = await connect({ url: 'memory:', drivers });
    const producer = mq.producer(orders, { rateLimit: 1 });
    const sends = ['a', 'a', 'b'].map((key) => codeOf(producer.send(1, { key })));
    expect(await Promise.all(sends)).toEqual(['BROKER_REFUSED', 'EARLIER_SEND_FAILED', 'ok']);
  });

  test('time out behind a schema that never answers', async () => {
    const validate = (value) => (value === 0 ? forever() : { value });
    await using mq = await connect('memory:');
    const checked = topic('t', { schema: { '~standard': { version: 1, vendor: 'test', validate } } });
    // The second runs out first, so that it fails by its own timeout and not behind the other's.
    const sends = [2000, 50].map((timeout, body) => codeOf(mq.producer(checked, { timeout }).send(body, { key: 'a' })));
    expect(await Promise.all(sends)).toEqual(['TIMEOUT', 'TIMEOUT']);
    expect(mq.health().bufferedBytes).toBe(0);
  });
});

test('tiny messages count against the buffer for the memory that they take', async () => {
  await using mq = await connect({ url: 'memory:', sendBufferBytes: 100_000 });
  const producer = mq.producer(orders);
  const codes = await Promise.all(keyed(2000).map(({ body }) => codeOf(producer.send(body))));
  expect(codes.indexOf('BUFFER_FULL')).toBeGreaterThan(400);
  expect(codes.indexOf('BUFFER_FULL')).toBeLessThan(600);
});

test('listeners that only compute let timers run between them', async () => {
  await using mq = await connect('memory:');
  await mq.producer(orders).sendBatch(keyed(20).map(({ body }) => ({ body, key: 'a' })));
  const events: string[] = [];
  await mq.consume(orders, { group: 'g' }, async () => {
    setTimeout(() => events.push('timer'), 1);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
    events.push('listener');
  });
  await until(() => events.length === 40);
  expect(events.join()).not.toContain('listener,listener');
});

test('an error whose message is no string is dead-lettered like any other', async () => {
  await using mq = await connect('memory:');
  const deadLettered = new Promise((resolve) => mq.on('deadLetter', resolve));
  await mq.consume(orders, { group: 'g', retry: { attempts: 1 } }, () => {
    throw Object.assign(new Error(), { message: ['total must be positive'] });
  });
  await mq.producer(orders).send(1);
  await deadLettered;
  expect(await mq.admin.deadLetters(orders, 'g')).toMatchObject([{ error: "[ 'total must be positive' ]" }]);
});

test('a due message that its topic refuses waits again, and holds up no other', async () => {
  const refusals = [new RedomqError('MESSAGE_TOO_LARGE', 'Too large.', { stored: 'no' })];
  const drivers = intercepting((name) =>
    name === 'orders' && refusals.length > 0 ? Promise.reject(refusals.pop()) : undefined,
  );
  await using mq = await connect({ url: 'memory:', drivers });
  const reported = new Promise((resolve) => mq.on('error', resolve));
  const seen: unknown[] = [];
  await mq.consume(orders, { group: 'g' }, ({ body }) => seen.push(body));
  await mq.producer(orders).send('refused', { delay: 1 });
  expect(await reported).toMatchObject({ code: 'MESSAGE_TOO_LARGE' });
  await mq.producer(orders).send('next', { delay: 1 });
  await until(() => seen.length > 0);
  expect(seen).toEqual(['next']);
});

describe('on SQLite', () => {
  test('waiting for the connection does not count against the timeout of an inbox listener', async () => {
    using db = new DatabaseSync(':memory:');
    await using mq = await connect({ url: 'memory:', store: sqlite(db) });
    await mq.producer(orders).sendBatch(keyed(32));
    const attempts: number[] = [];
    await mq.consume(orders, { group: 'g', inbox: true, timeout: 2000 }, async ({ attempt }) => {
      await sleep(100);
      attempts.push(attempt);
    });
    await until(() => attempts.length === 32);
    expect(new Set(attempts)).toEqual(new Set([1]));
  });

  test('the relay does not queue behind every inbox listener', async () => {
    using db = new DatabaseSync(':memory:');
    await using mq = await connect({ url: 'memory:', store: sqlite(db) });
    const invoices = topic('invoices');
    let commits = 0;
    const relayed = Promise.withResolvers<number>();
    await mq.consume(invoices, { group: 'g' }, () => relayed.resolve(commits));
    await mq.producer(orders).sendBatch(keyed(64));
    await mq.consume(orders, { group: 'g', inbox: true }, async (_, tx) => {
      await tx.send(invoices, 1);
      await sleep(20, commits++);
    });
    expect(await relayed.promise).toBeLessThan(32);
  });

  test('a topic that does not answer is set aside, and its rows follow in order once it does', async () => {
    using db = new DatabaseSync(':memory:');
    let isDown = true;
    const busy = new RedomqError('BROKER_UNAVAILABLE', 'No leader.', { stored: 'no' });
    const drivers = intercepting((name) => (isDown && name === 'slow' ? Promise.reject(busy) : undefined));
    await using mq = await connect({ url: 'memory:', store: sqlite(db), drivers });
    const errors: unknown[] = [];
    mq.on('error', (error) => errors.push(error));
    const seen: unknown[] = [];
    const slow = topic('slow');
    for (const each of [slow, orders]) await mq.consume(each, { group: 'g' }, ({ body }) => seen.push(body));
    for (const round of [1, 2]) {
      await mq.transaction((tx) => tx.send(slow, `slow ${round}`, { key: 'a' }));
      await until(() => mq.health().status === 'degraded');
      await mq.transaction((tx) => tx.send(orders, `quick ${round}`));
      await until(() => seen.length === round);
    }
    isDown = false;
    await until(async () => seen.length >= 4 && (await mq.outbox.status()).backlogs.length === 0);
    expect(seen).toEqual(['quick 1', 'quick 2', 'slow 1', 'slow 2']);
    // Had the others waited for it, it would first have had to time out.
    expect(errors).toEqual([]);
  });

  test('two memory: clients on one database keep their rows apart', async () => {
    using db = new DatabaseSync(':memory:');
    await using first = await connect({ url: 'memory:', store: sqlite(db) });
    await using second = await connect({ url: 'memory:', store: sqlite(db) });
    expect(first.outbox.destination).not.toBe(second.outbox.destination);
  });

  test('inside within(), a send beside a running savepoint is refused rather than rolled back with it', async () => {
    using db = new DatabaseSync(':memory:');
    await using mq = await connect({ url: 'memory:', store: sqlite(db), relay: false });
    db.exec('BEGIN');
    const sent = await mq.within(db, async (tx) => {
      const savepoint = mq.transaction(() => sleep(1));
      const code = await codeOf(tx.send(orders, 1));
      await savepoint;
      return code;
    });
    db.exec('COMMIT');
    expect(sent).toBe('TRANSACTION_OVERLAP');
  });
});

await withServer('postgres', ({ url }) => {
  async function open(stack: AsyncDisposableStack, max) {
    const prefix = `p${randomUUID().slice(0, 8)}_`;
    const pool = stack.adopt(new Pool({ connectionString: url, max }), (own) => own.end());
    await pool.query(`CREATE TABLE ${prefix}effects (name text)`);
    const mq = stack.use(await connect({ url: 'memory:', store: postgres(pool, { prefix }) }));
    const write = (tx, name) => tx.db.query(`INSERT INTO ${prefix}effects VALUES ($1)`, [name]);
    const effects = async () => (await pool.query(`SELECT name FROM ${prefix}effects`)).rows.map(({ name }) => name);
    return { mq, write, effects };
  }

  describe('on PostgreSQL', () => {
    test('a savepoint that outlives its transaction writes nothing, there or in the next', async () => {
      await using stack = new AsyncDisposableStack();
      const { mq, write, effects } = await open(stack, 1);
      const [entered, goOn] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
      let stray;
      const outer = mq.transaction(async () => {
        stray = mq.transaction(async (tx) => {
          entered.resolve();
          await goOn.promise;
          await write(tx, 'stray');
        });
        await entered.promise;
      });
      expect(await codeOf(outer)).toBe('TRANSACTION_OVERLAP');
      await mq.transaction(async (tx) => {
        goOn.resolve();
        await expect(stray).rejects.toThrow();
        await write(tx, 'next');
      });
      expect(await effects()).toEqual(['next']);
    });

    test('an inbox listener that hangs past its timeout is cut off, and the retry has the one effect', async () => {
      await using stack = new AsyncDisposableStack();
      const { mq, write, effects } = await open(stack, 4);
      let hung;
      await mq.consume(orders, { group: 'g', inbox: true, timeout: 1000 }, async ({ attempt }, tx) => {
        await write(tx, `attempt ${attempt}`);
        hung ??= tx;
        if (attempt === 1) await forever();
      });
      await mq.producer(orders).send(1);
      await until(async () => (await effects()).length > 0);
      await expect(write(hung, 'late')).rejects.toThrow();
      expect(await effects()).toEqual(['attempt 2']);
    });

    test('the relay goes on while slow transactions want every connection', async () => {
      await using stack = new AsyncDisposableStack();
      const { mq } = await open(stack, 4);
      const relayed = Promise.withResolvers<unknown>();
      await mq.consume(orders, { group: 'g' }, ({ body }) => relayed.resolve(body));
      const sending = mq.transaction((tx) => tx.send(orders, 'through'));
      const slow = keyed(8).map(() => mq.transaction(() => relayed.promise));
      await sending;
      expect(new Set(await Promise.all(slow))).toEqual(new Set(['through']));
    });
  });
});

await withServer('redis', ({ url }) => {
  test.each([
    ['returns when its signal aborts', (signal) => new Promise((resolve) => signal.addEventListener('abort', resolve))],
    ['never returns', forever],
  ])('with dedup, a listener that times out and %s is run again', async (_, firstRun) => {
    const client = new Redis(url);
    using _client = { [Symbol.dispose]: () => client.disconnect() };
    await using mq = await connect('memory:');
    const again = Promise.withResolvers<number>();
    await mq.consume(orders, { group: 'g', dedup: redis(client), timeout: 200 }, ({ attempt, signal }) =>
      attempt === 1 ? firstRun(signal) : again.resolve(attempt),
    );
    await mq.producer(orders).send(1);
    expect(await again.promise).toBe(2);
  });
});

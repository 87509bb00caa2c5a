import { DatabaseSync } from 'node:sqlite';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { sqlite } from '../../adapters/sql/sqlite.ts';
import { Conflict, connect, topic } from '../../index.ts';

const orders = topic<number>('orders', { partitions: 1, groups: ['billing'] });

async function setUp() {
  const db = new DatabaseSync(':memory:');
  db.exec('CREATE TABLE invoices (number INTEGER)');
  const mq = await connect({ url: 'memory:', store: sqlite(db) });
  const dead: string[] = [];
  mq.on('deadLetter', ({ id }) => dead.push(id));
  return {
    mq,
    dead,
    send: (...numbers) => mq.producer(orders).sendBatch(numbers.map((body) => ({ body, id: `${body}`, key: 'k' }))),
    invoices: () =>
      mq.transaction((tx) =>
        tx.db
          .prepare('SELECT number FROM invoices ORDER BY rowid')
          .all()
          .map(({ number }) => number),
      ),
    async [Symbol.asyncDispose]() {
      await mq.close();
      db.close();
    },
  };
}

const bill = (tx, { body }) => tx.db.prepare('INSERT INTO invoices VALUES (?)').run(body);

async function until(condition) {
  while (!(await condition())) await sleep(5);
}

test('a batch and its inbox claims are one transaction, which leaves out repeats and keeps nothing of a failure', async () => {
  await using site = await setUp();
  await site.send(1, 2, 2, 3, 4, 5, 6, 7, 1, 3, 8);
  const runs: { numbers: number[]; committed: boolean }[] = [];
  const options = { group: 'billing', inbox: true, size: 4, wait: 0, retry: { attempts: 2, delay: 1 } } as const;
  await site.mq.consumeBatch(orders, options, (messages, tx) => {
    const run = { numbers: messages.map(({ body }) => body), committed: false };
    runs.push(run);
    tx.whileCommit(() => (run.committed = true));
    for (const message of messages) bill(tx, message);
    if (run.numbers.includes(5)) throw new Error('poison');
  });
  await until(async () => (await site.invoices()).includes(8));
  expect(await site.invoices()).toEqual([1, 2, 3, 4, 6, 7, 8]);
  expect(runs.slice(0, 2)).toEqual([
    { numbers: [1, 2, 3], committed: true },
    { numbers: [4, 5, 6, 7], committed: false },
  ]);
  expect(site.dead).toEqual(['5']);
});

test("a redriven message passes its group's inbox, once", async () => {
  await using site = await setUp();
  let isMended = false;
  await site.mq.consume(orders, { group: 'billing', inbox: true, retry: { attempts: 1 } }, (message, tx) => {
    bill(tx, message);
    if (!isMended) throw new Error('poison');
  });
  await site.send(1, 1);
  await until(() => site.dead.length === 2);
  isMended = true;
  expect(await site.mq.admin.redrive(orders, 'billing')).toBe(2);
  await site.send(2);
  await until(async () => (await site.invoices()).includes(2));
  expect(await site.invoices()).toEqual([1, 2]);
});

test('a delayed send in a stored transaction is made once, in order and never early, and only if it commits', async () => {
  await using site = await setUp();
  const { mq } = site;
  const delayed = { key: 'k', delay: 700 };
  const arrivals: { body: number; at: number }[] = [];
  await mq.consume(orders, { group: 'billing' }, ({ body }) => arrivals.push({ body, at: Date.now() }));
  const rolledBack = mq.transaction(async (tx) => {
    await tx.send(orders, 0, delayed);
    throw new Error('rolled back');
  });
  await expect(rolledBack).rejects.toThrow('rolled back');
  let calledAt = 0;
  await mq.transaction(async (tx) => {
    calledAt = Date.now();
    for (const body of [1, 2, 3]) await tx.send(orders, body, delayed);
    if (tx.attempt < 3) throw new Conflict();
  });
  await mq.transaction((tx) => tx.send(orders, 4, delayed));
  await until(() => arrivals.at(-1)?.body === 4);
  expect(arrivals.map(({ body }) => body)).toEqual([1, 2, 3, 4]);
  expect(arrivals[0].at).toBeGreaterThanOrEqual(calledAt + 700);
});

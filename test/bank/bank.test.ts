import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import pg from 'pg';
import { launch } from '../../conformance/launcher/index.ts';
import { isLeftOut } from '../conformance/servers.ts';
import { Program } from './program.ts';

const brokers = ['kafka', 'rabbitmq', 'rocketmq'] as const;
const brokerName = brokers.find((name) => name === (process.env.REDOMQ_TEST_BANK_BROKER || 'kafka'));
if (!brokerName) throw new Error(`REDOMQ_TEST_BANK_BROKER must be one of ${brokers.join(', ')}.`);
const seed = Number(process.env.REDOMQ_TEST_BANK_SEED || 1);
const patience = 180_000;

// The programs die in the same rounds, so that the waits for their leases overlap.
const faults = ['programs', 'programs', 'broker', 'database'] as const;
const schedule = fc.record({
  order: fc.shuffledSubarray([...faults], { minLength: faults.length }),
  delays: fc.array(fc.integer({ min: 0, max: 1500 }), { minLength: 8, maxLength: 8 }),
});

async function openBank(stack: AsyncDisposableStack) {
  const options = { own: true, progress: () => {} } as const;
  const database = stack.use(await launch('postgres', options));
  const broker = stack.use(await launch(brokerName!, options));
  const env = { DATABASE_URL: database.url, REDOMQ_URL: broker.url };
  const pool = new pg.Pool({ connectionString: database.url, max: 1 }).on('error', () => {});
  stack.defer(() => pool.end());

  const program = (name: string) => stack.use(new Program(name, env));
  await program('setup').run();
  const programs = ['producer', 'relay', 'consumer'].map(program);
  await Promise.all(programs.map((one) => one.start()));

  const rows = async (sql: string) => (await pool.query(sql)).rows;
  async function until(what: string, condition: string) {
    for (const end = performance.now() + patience; !(await rows(`SELECT ${condition} AS ok`))[0].ok; await sleep(200)) {
      for (const one of programs) one.assertWell();
      if (performance.now() < end) continue;
      throw new Error(
        `Gave up waiting until ${what}.\n${programs.map(({ output }) => output.slice(-1500)).join('\n')}`,
      );
    }
  }
  /** So that a fault finds every part at work. */
  async function flowing() {
    const [{ last }] = await rows('SELECT coalesce(max(id), 0) AS last FROM bank_transfers');
    await until(
      'new transfers reach the mirror',
      `(SELECT count(*) >= 50 FROM mirror_entries WHERE transfer > ${last})`,
    );
  }
  return { database, broker, programs, program, rows, until, flowing };
}

(isLeftOut(brokerName) || isLeftOut('postgres') ? test.skip : test)(
  `both ledgers end equal after kill -9 of every program, ${brokerName} and PostgreSQL (seed ${seed})`,
  async () => {
    const [{ order, delays }] = await fc.sample(fc.noBias(schedule), { seed, numRuns: 1 });
    const aMoment = () => sleep(delays.pop());
    await using stack = new AsyncDisposableStack();
    const bank = await openBank(stack);
    const [producer, relay, consumer] = bank.programs;

    for (const fault of order) {
      await bank.flowing();
      if (fault === 'programs') {
        await Promise.all(bank.programs.map((one) => aMoment().then(() => one.end('SIGKILL'))));
        await Promise.all(bank.programs.map((one) => one.start()));
      } else {
        await aMoment();
        await bank[fault].restart();
      }
    }
    await bank.flowing();
    await producer.end('SIGTERM');
    await bank.until(
      'every transfer is relayed and applied',
      `NOT EXISTS (TABLE redomq_outbox)
        AND NOT EXISTS (SELECT id FROM bank_transfers EXCEPT SELECT transfer FROM mirror_entries)`,
    );
    await Promise.all([relay.end('SIGTERM'), consumer.end('SIGTERM')]);

    const ledger = await bank.rows('SELECT * FROM bank_accounts ORDER BY id');
    expect(ledger).toHaveLength(20);
    expect(ledger.reduce((sum, { balance }) => sum + balance, 0)).toBe(20_000);
    expect(await bank.rows('SELECT * FROM mirror_accounts ORDER BY id')).toEqual(ledger);

    // A transfer takes its id while it has its payer's row locked, so one payer's ids rise in commit order.
    const committed = await bank.rows('SELECT payer, id FROM bank_transfers ORDER BY payer, id');
    const applied = await bank.rows(`SELECT payer, transfer AS id FROM mirror_entries AS entry
      LEFT JOIN bank_transfers ON bank_transfers.id = transfer ORDER BY payer, entry.id`);
    expect(applied).toEqual(committed);
    expect(await bank.rows('SELECT FROM bank_transfers WHERE runs > 1')).not.toHaveLength(0);

    const { length } = committed;
    const verdict = `${length} transfers committed, ${length} applied; 0 accounts differ.\n`;
    expect(await bank.program('compare').run()).toBe(verdict);
  },
  900_000,
);

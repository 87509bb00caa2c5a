// A process that the tests kill. Its first message gives the site; it answers once it has reached the place to die.
import { once } from 'node:events';
import { connect, topic } from '../../../index.ts';
import { type Kind, pools, query } from './databases.ts';

const [given] = await once(process, 'message');
process.on('disconnect', () => process.exit());
const { kind, url, prefix, brokerUrl, destination, first = 0 } = given;
const store = pools[kind as Kind](url, 4).store({ prefix });
const messages = topic<number>(`${prefix}topic`, { partitions: 2, groups: ['g'] });
const effect = (db: unknown, n: number) => query(db, `INSERT INTO ${prefix}effects VALUES (${n})`);
const report = (news: unknown = 'there') => process.send!(news);
const forever = () => new Promise<never>(() => {});

const roles = {
  /** Opens the store on a word, so that many do at once. */
  async opener() {
    report();
    await once(process, 'message');
    report((await store.open()).id);
  },

  /** Commits message 1, and stays in the transaction of message 2. */
  async producer() {
    const mq = await connect({ url: 'memory:', destination, store, relay: false });
    for (const n of [1, 2]) {
      await mq.transaction(async (tx) => {
        await effect(tx.db, n);
        await tx.send(messages, n, { key: 'k' });
        if (n === 1) return;
        report();
        await forever();
      });
    }
  },

  /** Commits and relays without end, and reports each commit. */
  async service() {
    const mq = await connect({ url: brokerUrl, destination, store });
    const writer = async (key: number) => {
      for (let n = first + key; ; n += 4) {
        await mq.transaction(async (tx) => {
          await effect(tx.db, n);
          await tx.send(messages, n, { key });
        });
        report(n);
      }
    };
    await Promise.all([0, 1, 2, 3].map(writer));
  },

  /** Adds 50 to a counter, one transaction and one message at a time. */
  async counter() {
    const mq = await connect({ url: 'memory:', destination, store, relay: false });
    for (let times = 0; times < 50; times++) {
      await mq.transaction(async (tx) => {
        await query(tx.db, `UPDATE ${prefix}counters SET n = n + 1 WHERE id = 1`);
        const [{ n }] = await query(tx.db, `SELECT n FROM ${prefix}counters WHERE id = 1`);
        await tx.send(messages, n, { key: 'k' });
      });
    }
    report();
  },

  async relay() {
    await connect({ url: 'memory:', destination, store });
    report();
  },

  /** Finishes messages 2 and 3, and stays between the claim and the commit of message 1. */
  async consumer() {
    const mq = await connect({ url: brokerUrl, store, relay: false });
    const others = [2, 3].map(() => Promise.withResolvers<void>());
    await mq.consume(messages, { group: 'g', inbox: true }, async ({ body }, tx) => {
      await effect(tx.db, body);
      if (body > 1) return tx.whileCommit(others[body - 2]!.resolve);
      // SQLite runs one transaction at a time.
      if (kind !== 'sqlite') await Promise.all(others.map(({ promise }) => promise));
      report();
      await forever();
    });
  },
};

export type Role = keyof typeof roles;

await roles[process.argv[2] as Role]();

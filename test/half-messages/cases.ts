import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { halfState } from '../../adapters/sql/dialects/common.ts';
import { RedomqError } from '../../index.ts';
import { query } from '../stores/tools/databases.ts';
import { Site, until } from '../stores/tools/site.ts';
import { bodiesOf, type Scene } from './scene.ts';
import { shop, shopped } from './shop.ts';
import { type Point, Taps } from './taps.ts';

type Cases = Record<string, (scene: Scene) => Promise<void>>;

const tapsWith = (settings: Partial<Taps>) => Object.assign(new Taps(), settings);

function killed(point: Point, outcome: 'commit' | 'rollback'): Cases {
  const orders = outcome === 'commit' ? [1] : [];
  return {
    async [`killed ${point}: a new process answers the check-back with ${outcome}`](scene) {
      await scene.kill(point);
      expect(await scene.visible()).toBe(0);
      const { taps } = await scene.service();
      await until('it has answered', () => taps.ids(`answer ${outcome}`).includes('one'));
      expect(taps.ids('append')).toEqual([]);
      await scene.noRowsLeft();
      expect(await scene.committedEffects()).toEqual(orders);
      const messages = await scene.delivered(orders.length);
      // A direct commit is confirmed and its row removed, so a further check-back makes no copy.
      expect(scene.transport === 'direct' ? messages.map(({ body }) => body) : bodiesOf(messages)).toEqual(orders);
    },
  };
}

/** Those that depend on the database. */
export const onEveryStore: Cases = {
  async 'commit, rollback, a savepoint and a redo'(scene) {
    const { mq, taps } = await scene.service();
    await shop(scene, mq, scene.orders);
    await mq.close();
    expect(taps.ids('prepare')).toHaveLength(3);
    expect(taps.ids('commit')).toHaveLength(3);
    await scene.noRowsLeft();
    expect(await scene.committedEffects()).toEqual([1, 2, 5]);
    const messages = new Map((await scene.delivered(3)).map((message) => [message.id, message]));
    expect([...messages.values()].map(({ body, key, properties }) => ({ body, key, properties }))).toEqual(shopped);
  },

  async 'before the commit the half message exists unseen, and no check-back rolls it back'(scene) {
    const owner = await scene.service({ taps: tapsWith({ isDeaf: true }) });
    const other = await scene.service();
    owner.taps.at['before the commit'] = async () => {
      expect(owner.taps.ids('prepare')).toEqual(['one']);
      await until('another client has looked for the row', () => other.taps.probes.length > 0);
      expect(new Set(other.taps.probes)).toEqual(new Set(['open']));
      expect(await scene.visible()).toBe(0);
      await other.mq.close();
    };
    await owner.order(1, 'one');
    expect(bodiesOf(await scene.delivered(1))).toEqual([1]);
    expect([other.taps.ids('answer rollback'), other.taps.ids('answer commit')]).toEqual([[], []]);
    await scene.noRowsLeft();
  },

  ...killed('before the commit', 'rollback'),
  ...killed('after the commit', 'commit'),
};

export const onPostgres: Cases = {
  ...killed('after the half message', 'rollback'),

  async 'killed after the commit: the relay sends the row when nobody answers'(scene) {
    await scene.kill('after the commit');
    const { taps } = await scene.service({ relay: true, declares: false });
    await until('the relay has sent it', () => taps.ids('append').includes('one'));
    expect(taps.probes).toEqual([]);
    await scene.noRowsLeft();
    expect(bodiesOf(await scene.delivered(1))).toEqual([1]);
  },

  async 'a service with another database does not answer'(scene) {
    await using elsewhere = new Site(scene.setup);
    const store = elsewhere.store();
    await scene.kill('after the commit');
    {
      const { mq, taps } = await scene.service({ store });
      await using _ = mq;
      await until('it is asked a second time', () => taps.ids('asked').length >= 2);
      expect([taps.probes, taps.ids('answer rollback'), taps.ids('answer commit')]).toEqual([[], [], []]);
    }
    const { taps } = await scene.service();
    await until('the owner has answered', () => taps.ids('answer commit').includes('one'));
    expect(bodiesOf(await scene.delivered(1))).toEqual([1]);
  },

  async 'a process leaves the check-backs of its own open transaction alone'(scene) {
    const { mq, taps, order } = await scene.service();
    taps.at['before the commit'] = () => until('it is asked', () => taps.ids('asked').length > 0);
    await order(1, 'one');
    await mq.close();
    expect([taps.ids('commit'), taps.probes]).toEqual([['one'], []]);
    expect(bodiesOf(await scene.delivered(1))).toEqual([1]);
  },

  async 'a conflict at COMMIT rolls the half message back, and the redo makes one message'(scene) {
    const { mq, taps } = await scene.service({ taps: tapsWith({ isDeaf: true }) });
    const { counters } = scene;
    // Each reads what the other writes, and the rival commits first.
    const skew = (row: number) => `SELECT * FROM ${counters}; UPDATE ${counters} SET n = n + 1 WHERE id = ${row}`;
    taps.at['before the commit'] = async () => {
      delete taps.at['before the commit'];
      await scene.query(`BEGIN ISOLATION LEVEL SERIALIZABLE; ${skew(2)}; COMMIT`);
    };
    await mq.transaction(
      async (tx) => {
        await query(tx.db, skew(1));
        await tx.send(scene.orders, tx.attempt);
      },
      { isolation: 'serializable' },
    );
    await mq.close();
    const [first, second, ...more] = taps.ids('prepare');
    expect([taps.ids('rollback'), taps.ids('commit'), more]).toEqual([[first], [second], []]);
    await scene.noRowsLeft();
    expect(await scene.delivered(1)).toMatchObject([{ id: second, body: 2 }]);
  },

  async "when COMMIT's answer is lost, the check-back finds out"(scene) {
    const { taps, order } = await scene.service();
    const lost = new RedomqError('STORE_UNAVAILABLE', 'No answer.', { stored: 'maybe' });
    for (const [n, point] of (['before the commit', 'after the commit'] as const).entries()) {
      taps.at[point] = () => Promise.reject(lost);
      await expect(order(n, point)).rejects.toMatchObject({ stored: 'maybe' });
      delete taps.at[point];
    }
    await until('one is rolled back', () => taps.ids('answer rollback').includes('before the commit'));
    await until('the other is committed', () => taps.ids('answer commit').includes('after the commit'));
    expect([taps.ids('commit'), taps.ids('rollback')]).toEqual([[], []]);
    await scene.noRowsLeft();
    expect(bodiesOf(await scene.delivered(1))).toEqual([1]);
  },

  async 'an unconfirmed commit that was lost is made good by the check-back, on a new connection too'(scene) {
    const { taps, order } = await scene.service({ taps: tapsWith({ losesCommits: true, isDeaf: true }) });
    await order(1, 'one');
    await until(
      'its row is marked as sent',
      async () => (await scene.count(`halves WHERE state = ${halfState.sent}`)) === 1,
    );
    expect(await scene.visible()).toBe(0);
    taps.isAnswering = false;
    taps.disconnect();
    await until('it has the topic open again', () => taps.isAnswering);
    taps.isDeaf = false;
    await until('it has answered', () => taps.ids('answer commit').includes('one'));
    await scene.noRowsLeft();
    expect(bodiesOf(await scene.delivered(1))).toEqual([1]);
  },

  async 'with the broker down, the row alone suffices'(scene) {
    const { mq, taps, order } = await scene.service({ relay: true, taps: tapsWith({ isDown: true }) });
    expect(mq.health().connected).toBe(false);
    await order(1, 'one');
    expect(await scene.count('outbox')).toBe(1);
    taps.isDown = false;
    await scene.noRowsLeft();
    expect([taps.ids('prepare'), taps.ids('append')]).toEqual([[], ['one']]);
    expect(bodiesOf(await scene.delivered(1))).toEqual([1]);
  },

  async 'a half message that the broker never confirms is rolled back, and its row relayed'(scene) {
    const { taps, order } = await scene.service({ relay: true });
    taps.at['after the half message'] = () => new Promise(() => {});
    await order(1, 'one');
    // The next transaction does not wait for that broker again.
    await order(2, 'two');
    expect(taps.ids('prepare')).toEqual(['one']);
    await until('the half message is rolled back', () => taps.ids('answer rollback').includes('one'));
    await scene.noRowsLeft();
    expect(new Set(taps.ids('append'))).toEqual(new Set(['one', 'two']));
    expect(bodiesOf(await scene.delivered(2))).toEqual([1, 2]);

    delete taps.at['after the half message'];
    await until('half messages are back in use', async () => {
      await order(3, 'three');
      return taps.ids('prepare').includes('three') || sleep(500);
    });
  },

  async "when the broker's commit fails, the row goes to the outbox at once"(scene) {
    const { mq, taps, order } = await scene.service();
    taps.at["before the broker's commit"] = () => Promise.reject(new RedomqError('BROKER_UNAVAILABLE', 'Busy.'));
    await order(1, 'one');
    await mq.close();
    expect([await scene.count('outbox'), await scene.count('halves'), await scene.visible()]).toEqual([1, 0, 0]);
    await scene.service({ relay: true });
    expect(bodiesOf(await scene.delivered(1))).toEqual([1]);
    await scene.noRowsLeft();
  },

  // In one large append, a distant broker would never finish within the relay's timeout, and no row would ever go.
  async 'a backlog is sent in small appends, since each record takes two round trips'(scene) {
    const { mq, taps } = await scene.service();
    await mq.producer(scene.orders).sendBatch(Array.from({ length: 100 }, (_, body) => ({ body, key: 'k' })));
    expect(taps.ids('append')).toHaveLength(100);
    expect(Math.max(...taps.batches)).toBeLessThanOrEqual(64);
  },

  async 'plain sends, and those inside a transaction that the user began, arrive'(scene) {
    const { mq, taps } = await scene.service({ relay: true });
    const producer = mq.producer(scene.orders);
    await producer.send(1, { key: 'k' });
    await producer.sendBatch([{ body: 2 }, { body: 3, key: 'k' }]);
    using handle = await scene.pool().borrow();
    await query(handle.db, 'BEGIN');
    await mq.within(handle.db, () => producer.send(4, { key: 'k' }));
    await query(handle.db, 'COMMIT');
    expect(bodiesOf(await scene.delivered(4))).toEqual([1, 2, 3, 4]);
    expect(taps.ids('prepare')).toEqual([]);
    await scene.noRowsLeft();
  },
};

/** They administer the broker, which the proxy cannot. */
export const onDirect: Cases = {
  async 'a delayed send in a transaction arrives'(scene) {
    const { mq } = await scene.service({ relay: true });
    await mq.transaction((tx) => tx.send(scene.orders, 1, { key: 'k', delay: 200 }));
    expect(bodiesOf(await scene.delivered(1))).toEqual([1]);
    await scene.noRowsLeft();
  },

  async 'a half message can be dead-lettered and redriven'(scene) {
    const { mq, order } = await scene.service();
    const attempts: number[] = [];
    mq.on('deadLetter', () => {});
    await mq.consume(scene.orders, { group: 'g', retry: { attempts: 1 } }, ({ body }) => {
      if (attempts.push(body) === 1) throw new Error('declined');
    });
    await order(1, 'one');
    await until('it is dead-lettered', async () => (await mq.admin.deadLetters(scene.orders, 'g')).length > 0);
    expect(await mq.admin.redrive(scene.orders, 'g')).toBe(1);
    await until('it comes again', () => attempts.length >= 2);
  },
};

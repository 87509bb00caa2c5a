import assert from 'node:assert/strict';
import { Conflict, type Transaction } from '../../index.ts';
import { check } from '../check.ts';
import { fail, quiesce } from '../tools/expect.ts';
import { transacting } from './transactions.ts';

function noting(calls: string[], tx: Transaction, label: string | number): void {
  tx.whileCommit(() => calls.push(`commit ${label}`));
  tx.whileRollback(() => calls.push(`rollback ${label}`));
}

export const hooks = [
  ...(['commit', 'rollback'] as const).map((outcome) =>
    check(`hooks run once, after the final ${outcome}, and those of a redone run are dropped`, async (scene) => {
      const { mq } = await transacting(scene);
      const calls: string[] = [];
      const work = async (tx: Transaction) => {
        noting(calls, tx, tx.attempt);
        await quiesce();
        calls.push(`end ${tx.attempt}`);
        if (tx.attempt === 1) throw new Conflict();
        if (outcome === 'rollback') fail();
      };
      await (outcome === 'commit' ? mq.transaction(work) : assert.rejects(mq.transaction(work), /on purpose/));
      await quiesce();
      assert.deepEqual(calls, ['end 1', 'end 2', `${outcome} 2`]);
    }),
  ),

  check("a savepoint's hooks wait for the final outcome, and tell its own", async (scene) => {
    const { mq } = await transacting(scene);
    const calls: string[] = [];
    await mq.transaction(async ({ attempt }) => {
      await mq.transaction((tx) => noting(calls, tx, `kept ${attempt}`));
      const dropped = (tx: Transaction) => {
        noting(calls, tx, `dropped ${attempt}`);
        fail();
      };
      await assert.rejects(mq.transaction(dropped));
      await quiesce();
      assert.equal(calls.length, 0);
      if (attempt === 1) throw new Conflict();
    });
    await quiesce();
    assert.deepEqual(calls.sort(), ['commit kept 2', 'rollback dropped 2']);
  }),

  check('a hook that fails is reported, and changes neither the outcome nor the other hooks', async (scene) => {
    const { session, mq } = await transacting(scene);
    const calls: string[] = [];
    const result = await mq.transaction((tx) => {
      tx.whileCommit(fail);
      tx.whileCommit(() => quiesce().then(fail));
      noting(calls, tx, 'last');
      return 'result';
    });
    await scene.until('the reports', () => session.errors.length === 2 && calls.length > 0);
    assert.deepEqual([result, calls], ['result', ['commit last']]);
    assert.deepEqual(
      session.errors.map(({ code }) => code),
      ['HOOK_FAILED', 'HOOK_FAILED'],
    );
  }),

  check('hooks inherit no transaction, not even one that is still open', async (scene) => {
    const { mq, send, stored } = await transacting(scene);
    const sends: Promise<unknown>[] = [];
    const outer = async (tx: Transaction) => {
      tx.whileRollback(() => sends.push(send('from whileRollback')));
      await mq.transaction((inner) => inner.whileCommit(() => sends.push(send('from whileCommit'))), {
        independent: true,
      });
      await quiesce();
      fail();
    };
    await assert.rejects(mq.transaction(outer), /on purpose/);
    await quiesce();
    await Promise.all(sends);
    assert.deepEqual(await stored(), ['from whileCommit', 'from whileRollback']);
  }),

  check('listeners and event handlers inherit no transaction', async (scene) => {
    const { session, mq, send, stored } = await transacting(scene);
    const input = scene.topic();
    const rolledBack = async () => {
      mq.on('retry', () => send('from the handler'));
      const member = await session.join(input, { retry: { delay: 1 } }, ({ body, attempt }) =>
        body === 'during' && attempt === 1 ? fail() : send(body),
      );
      await mq.producer(input).send('during', { transaction: false });
      await member.take(1);
      fail();
    };
    await assert.rejects(mq.transaction(rolledBack), /on purpose/);
    await session.send(input, 'after');
    await scene.until('the second listener', () => session.tap.acked.includes('after'));
    assert.deepEqual(await stored(), ['from the handler', 'during', 'after']);
  }),

  check("a listener's own transaction sends once, however often it is retried or redone", async (scene) => {
    const { session, mq, send, stored } = await transacting(scene);
    const input = scene.topic();
    await session.send(input, 1);
    const member = await session.join(input, { retry: { delay: 1 } }, (message) =>
      mq.transaction(async (tx) => {
        await send([message.attempt, tx.attempt]);
        if (tx.attempt === 1) throw new Conflict();
        if (message.attempt === 1) fail();
      }),
    );
    await member.take(1);
    assert.deepEqual(await stored(), [[2, 2]]);
  }),
];

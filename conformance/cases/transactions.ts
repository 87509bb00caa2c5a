import assert from 'node:assert/strict';
import { Conflict, RedomqError, type Transaction } from '../../index.ts';
import { check } from '../check.ts';
import { fail, failure, isPending, quiesce } from '../tools/expect.ts';
import type { Scene } from '../tools/scene.ts';
import { keyed } from '../tools/session.ts';
import { allFailed } from '../tools/tap.ts';

/** A client and a topic, with a `send` that joins whatever transaction it is called in. */
export async function transacting(scene: Scene) {
  const session = await scene.connect();
  const topic = scene.topic();
  const producer = session.mq.producer(topic);
  const send = (body: unknown) => producer.send(body, keyed);
  return { session, mq: session.mq, topic, producer, send, stored: () => session.read(topic) };
}

export const transactions = [
  check('a transaction that runs three times and commits once makes one message', async (scene) => {
    const { session, mq, topic, send } = await transacting(scene);
    const attempts: number[] = [];
    const id = await mq.transaction(async ({ attempt }) => {
      attempts.push(attempt);
      const result = await send(attempt);
      if (attempt < 3) throw new Conflict();
      return result.id;
    });
    assert.deepEqual(attempts, [1, 2, 3]);
    const member = await session.join(topic);
    await send('marker');
    assert.deepEqual(await member.before('marker'), [3]);
    assert.equal(member.finished[0]!.id, id);
  }),

  check('one that throws sends nothing, is not redone, and rejects with what was thrown', async (scene) => {
    const { mq, send, stored } = await transacting(scene);
    const thrown = new Error('rolled back');
    let runs = 0;
    const work = async () => {
      await send(++runs);
      throw thrown;
    };
    await assert.rejects(mq.transaction(work), (error) => error === thrown);
    assert.deepEqual([runs, await stored()], [1, []]);
  }),

  check('conflicts are bounded', async (scene) => {
    const { mq, send, stored } = await transacting(scene);
    let runs = 0;
    const work = async () => {
      await send(++runs);
      throw new Conflict();
    };
    assert.ok((await failure(mq.transaction(work, { attempts: 4 }), 'TOO_MANY_CONFLICTS')).cause instanceof Conflict);
    assert.deepEqual([runs, await stored()], [4, []]);
  }),

  check('sends of every form are held until the function returns, and stored before it resolves', async (scene) => {
    const { session, mq, topic, producer, send, stored } = await transacting(scene);
    await send(0);
    const release = session.tap.holdAppends();
    const committed = mq.transaction(async (tx) => {
      await send(1);
      await tx.send(topic, 2, keyed);
      await producer.sendBatch([3, 4].map((body) => ({ body, ...keyed })));
      await quiesce();
      void send(5);
      return session.tap.sent.length;
    });
    await scene.until('the append', () => session.tap.appends.length > 1);
    assert.ok(await isPending(committed));
    release();
    assert.equal(await committed, 1);
    assert.deepEqual(await stored(), [0, 1, 2, 3, 4, 5]);
  }),

  check('a transaction rejects if its sends cannot be stored', async (scene) => {
    const { session, mq, send } = await transacting(scene);
    session.tap.onAppend = (append) =>
      Promise.resolve(allFailed(append, new RedomqError('BROKER_REFUSED', 'Refused on purpose.')));
    let runs = 0;
    await failure(
      mq.transaction(() => send(++runs)),
      'BROKER_REFUSED',
    );
    assert.equal(runs, 1);
  }),

  check('a staged body is fixed, and checked, when it is sent', async (scene) => {
    const { mq, send, stored } = await transacting(scene);
    await mq.transaction(async () => {
      const body = { n: 1 };
      await send(body);
      body.n = 2;
      await failure(send('x'.repeat(1_000_001)), 'MESSAGE_TOO_LARGE');
    });
    assert.deepEqual(await stored(), [{ n: 1 }]);
  }),

  check('{ transaction: false } and an independent transaction outlive a rollback', async (scene) => {
    const { mq, producer, send, stored } = await transacting(scene);
    const work = async () => {
      await send('dropped');
      await producer.send('opted out', { ...keyed, transaction: false });
      await mq.transaction(() => send('independent'), { independent: true });
      fail();
    };
    await assert.rejects(mq.transaction(work), /on purpose/);
    assert.deepEqual(await stored(), ['opted out', 'independent']);
  }),

  check('transactions that interleave keep their sends apart, and leave in commit order', async (scene) => {
    const { mq, send, stored } = await transacting(scene);
    const gate = scene.gate();
    const slow = mq.transaction(() => send('began first').then(() => gate.opened));
    const doomed = assert.rejects(
      mq.transaction(() =>
        send('doomed')
          .then(() => gate.opened)
          .then(fail),
      ),
    );
    await mq.transaction(() => send('committed first'));
    await send('outside');
    gate.open();
    await Promise.all([slow, doomed]);
    assert.deepEqual(await stored(), ['committed first', 'outside', 'began first']);
  }),

  check('a nested transaction is a savepoint: rolling it back drops its sends only', async (scene) => {
    const { mq, send, stored } = await transacting(scene);
    await mq.transaction(async () => {
      await send(1);
      await mq.transaction(() => send(2));
      const dropped = async () => {
        await send('dropped');
        await mq.transaction(() => send('dropped with its parent'));
        fail();
      };
      await assert.rejects(mq.transaction(dropped), /on purpose/);
      await send(3);
    });
    await assert.rejects(mq.transaction(() => mq.transaction(() => send('released, then rolled back')).then(fail)));
    assert.deepEqual(await stored(), [1, 2, 3]);
  }),

  check('a conflict in a savepoint redoes the whole transaction', async (scene) => {
    const { mq, send, stored } = await transacting(scene);
    await mq.transaction(async ({ attempt }) => {
      await send(`outer ${attempt}`);
      await mq.transaction(async () => {
        await send(`inner ${attempt}`);
        if (attempt === 1) throw new Conflict();
      });
    });
    assert.deepEqual(await stored(), ['outer 2', 'inner 2']);
  }),

  check('two savepoints that overlap are refused', async (scene) => {
    const { mq, send, stored } = await transacting(scene);
    await mq.transaction(async () => {
      const gate = scene.gate();
      const first = mq.transaction(() => send('first').then(() => gate.opened));
      await failure(() => mq.transaction(() => send('second')), 'TRANSACTION_OVERLAP');
      gate.open();
      await first;
    });
    assert.deepEqual(await stored(), ['first']);
  }),

  check('a send that arrives after its transaction ended is refused', async (scene) => {
    const { mq, topic, send, stored } = await transacting(scene);
    const ended = scene.gate();
    const late: Promise<RedomqError>[] = [];
    const straggle = (tx: Transaction) => {
      for (const call of [() => send('implicit'), () => tx.send(topic, 'explicit', keyed)]) {
        late.push(failure(ended.opened.then(call), 'TRANSACTION_ENDED'));
      }
    };
    await mq.transaction((tx) => {
      straggle(tx);
      if (tx.attempt === 1) throw new Conflict();
    });
    const rolledBack = async (tx: Transaction) => {
      straggle(tx);
      await quiesce();
      fail();
    };
    await assert.rejects(mq.transaction(rolledBack));
    await mq.transaction(async () => {
      await assert.rejects(mq.transaction(rolledBack));
      ended.open();
      assert.deepEqual(
        (await Promise.all(late)).map((error) => error.stored),
        Array(8).fill('no'),
      );
    });
    assert.deepEqual(await stored(), []);
  }),
];

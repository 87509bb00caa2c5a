import assert from 'node:assert/strict';
import { setImmediate as turn } from 'node:timers/promises';
import type { Message } from '../../../index.ts';
import { check } from '../../check.ts';
import { takeDeadLetters } from '../../tools/dead-letters.ts';
import { fail, range } from '../../tools/expect.ts';
import { Ledger } from '../../tools/ledger.ts';
import { bodiesOf, keyed } from '../../tools/session.ts';

export const batches = [
  check('a full batch runs at once, even of one key, and a smaller one after its wait', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic({ groups: ['g', 'hasty'] });
    await session.send(topic, ...range(11));
    const full: unknown[][] = [];
    const listener = { onMessages: (messages: Message[]) => full.push(bodiesOf(messages)) };
    await session.mq.consumeBatch(topic, { group: 'g', size: 5, wait: 600_000 }, listener);
    await scene.until('two batches', () => full.length >= 2);

    const began = performance.now();
    const smaller: { bodies: unknown[]; after: number }[] = [];
    await session.mq.consumeBatch(topic, { group: 'hasty', size: 20, wait: 300 }, (messages) =>
      smaller.push({ bodies: bodiesOf(messages), after: performance.now() - began }),
    );
    await scene.until('all the rest', () => smaller.at(-1)?.bodies.at(-1) === 10);
    assert.deepEqual(
      smaller.flatMap(({ bodies }) => bodies),
      range(11),
    );
    assert.ok(smaller[0]!.after >= 300);
    assert.deepEqual(full, [range(5), range(5, 5)]);
  }),

  check('batches that run side by side, and fail, keep the order of each key', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic<number>({ partitions: 2 });
    const ledger = new Ledger(12, scene.until);
    const note = ledger.listener();
    let runs = 0;
    await ledger.send(session.mq.producer(topic), 20);
    await session.mq.consumeBatch(topic, { group: 'g', size: 7, wait: 5, retry: { delay: 1 } }, async (messages) => {
      const fails = ++runs % 4 === 0;
      await turn();
      if (fails) fail();
      for (const message of messages) await note(message);
    });
    await ledger.settle();
  }),

  check('a poison message in a batch is dead-lettered alone, and so is an undecodable one', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const texts = range(20).map((body) => (body === 13 ? '{oops' : String(body)));
    await session.mq
      .producer(scene.topic({ codec: 'text' }, topic.name))
      .sendBatch(texts.map((body) => ({ body, id: body, ...keyed })));
    const done: unknown[] = [];
    await session.mq.consumeBatch(topic, { group: 'g', size: 20, retry: { attempts: 3, delay: 1 } }, (messages) =>
      bodiesOf(messages).includes(6) ? fail() : done.push(...bodiesOf(messages)),
    );
    await scene.until('the last message', () => done.includes(19));
    assert.deepEqual(
      done,
      range(20).filter((body) => body !== 6 && body !== 13),
    );
    const dead = await takeDeadLetters(session, topic, 2);
    assert.deepEqual(
      dead.map(({ id, deadLetter }) => [id, deadLetter?.reason, deadLetter?.attempts]),
      [
        ['6', 'attempts', 3],
        ['{oops', 'undecodable', 1],
      ],
    );
  }),

  check('what still waits for its batch at close goes to the next member', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    await session.send(topic, 1, 2);
    const consumer = await session.mq.consumeBatch(topic, { group: 'g', wait: 600_000 }, fail);
    await scene.until('the delivery', () => session.tap.delivered.length === 2);
    await scene.within('the close', consumer.close());
    assert.deepEqual(await session.read(topic), [1, 2]);
  }),
];

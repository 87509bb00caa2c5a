import assert from 'node:assert/strict';
import { deadLetters } from '../../../index.ts';
import { check } from '../../check.ts';
import { fail } from '../../tools/expect.ts';
import { overridingDriver } from '../../tools/overriding.ts';
import { idsOf } from '../../tools/session.ts';

export const renewal = [true, false].map((administers) =>
  check(
    `where the broker deletes by age, a member ${administers ? 'with' : 'without'} admin calls writes dead letters anew, and drops none that come meanwhile`,
    async (scene) => {
      const forgetful = overridingDriver(scene.driver, ({ capabilities, admin }) => ({
        capabilities: { ...capabilities, maxRetention: 1500 },
        admin: administers ? admin : undefined,
      }));
      const session = await scene.connectThrough(forgetful);
      const topic = scene.topic();
      const dead = deadLetters(topic, 'g').name;
      const written = (id: string) =>
        session.tap.appends
          .flatMap((append) => (append.topic === dead ? append.records : []))
          .filter((record) => record.id === id);
      // A new dead letter comes behind the renewed one, while the scan is still reading.
      session.tap.ignoresPause = true;
      session.tap.onAck = async (confirm, pass) => {
        if (confirm && written('young').length === 0) {
          await session.send(topic, 'young');
          await scene.until(
            'the young dead letter',
            () => session.tap.delivered.filter(({ id }) => id === 'young').length > 1,
          );
        }
        return pass();
      };
      await session.send(topic, 'old');
      const { consumer } = await session.join(topic, { retry: { attempts: 1 } }, fail);
      await scene.until('two renewals of each', () => written('old').length > 2 && written('young').length > 2);
      await consumer.close();
      const [first, second] = written('old');
      assert.ok(second!.timestamp >= first!.timestamp + 500, 'It was written anew while it was young.');
      assert.deepEqual(second!.body, first!.body);
      if (!scene.backend.administers) return;
      const letters = await (await scene.connect()).mq.admin.deadLetters(topic, 'g');
      assert.deepEqual(new Set(idsOf(letters)), new Set(['old', 'young']));
      assert.deepEqual(new Set(letters.map(({ reason }) => reason)), new Set(['attempts']));
    },
    'readsAhead',
    ...(administers ? (['admin'] as const) : []),
  ),
);

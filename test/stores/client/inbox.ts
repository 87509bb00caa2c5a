import { expect } from '@jest/globals';
import { deadLetters, topic } from '../../../index.ts';
import { type Case, until } from '../tools/site.ts';

const quickRetry = { delay: 1 };

export const inboxCases: Case[] = [
  {
    name: 'with an inbox each group has its effect and its sends once, through repeats and a failure after the claim',
    onEveryBroker: true,
    async run(site) {
      await site.createUserTables();
      const mq = await site.connect();
      const source = topic<number>(site.topic.name, { partitions: 2, groups: ['g', 'h'] });
      const onward = topic<number>(`${site.prefix}onward`, { partitions: 1, groups: ['g'] });
      const passedOn: number[] = [];
      await mq.consume(onward, { group: 'g' }, ({ body }) => void passedOn.push(body));
      for (const [group, base] of Object.entries({ g: 10, h: 20 })) {
        await mq.consume(source, { group, inbox: true, retry: quickRetry }, async ({ body, attempt }, tx) => {
          await site.effect(tx.db, base + body);
          await mq.producer(onward).send(base + body, { key: group });
          if (attempt === 1) throw new Error('after the claim');
        });
      }
      await mq.producer(source).sendBatch([1, 1, 2, 1, 3].map((n) => ({ body: n, id: `id-${n}`, key: 'k' })));
      await until('both groups are through', () => passedOn.includes(13) && passedOn.includes(23));
      const once = [11, 12, 13, 21, 22, 23];
      expect([await site.committedEffects(), passedOn.sort((a, b) => a - b)]).toEqual([once, once]);
    },
  },
  {
    name: 'idOf names the id, and a message for which it has none is dead-lettered',
    async run(site) {
      await site.createUserTables();
      const mq = await site.connect();
      const dead: unknown[] = [];
      mq.on('deadLetter', () => {});
      await mq.consume(
        deadLetters(site.topic, 'g'),
        { group: 'g' },
        ({ body }) => void dead.push(Buffer.from(body!).toString()),
      );
      const options = { group: 'g', inbox: true, idOf: ({ body }: any) => body.order } as const;
      await mq.consume(site.topic, options, ({ body }, tx) => site.effect(tx.db, body.order));
      await mq
        .producer(site.topic)
        .sendBatch([{ order: 1 }, { order: 1 }, {}, { order: 2 }].map((body) => ({ body, key: 'k' })));
      await until('all are through', async () => dead.length > 0 && (await site.committedEffects()).includes(2));
      expect([await site.committedEffects(), dead]).toEqual([[1, 2], ['{}']]);
    },
  },
  {
    name: 'ids are pruned once their retention has passed',
    async run(site) {
      await site.createUserTables();
      const mq = await site.connect({ refreshInterval: 50 });
      for (const [group, remember] of Object.entries({ g: 1, h: 3_600_000 })) {
        await mq.consume(site.topic, { group, inbox: true, remember }, (_, tx) => site.effect(tx.db, remember));
      }
      const effects = (count: number) => until('it is consumed', async () => (await site.count('effects')) === count);
      await mq.producer(site.topic).send(1, { id: 'one' });
      await effects(2);
      await until('one id is pruned', async () => (await site.count('inbox')) === 1);
      await mq.producer(site.topic).send(1, { id: 'one' });
      await effects(3);
      expect(await site.committedEffects()).toEqual([1, 1, 3_600_000]);
    },
  },
];

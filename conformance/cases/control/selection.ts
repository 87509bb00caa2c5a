import assert from 'node:assert/strict';
import { check } from '../../check.ts';
import { fail, range } from '../../tools/expect.ts';
import { keyed } from '../../tools/session.ts';

export const selection = [
  check('messages without a key run side by side, past one that is slow and one that is retrying', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic();
    const producer = session.mq.producer(topic);
    for (const body of ['slow', 'failing']) await producer.send(body);
    await producer.sendBatch(range(10).map((body) => ({ body })));
    const [slow, together] = [scene.gate(), scene.gate()];
    const member = await session.join(topic, { retry: { delay: 600_000 } }, ({ body }) =>
      body === 'failing' ? fail() : (body === 'slow' ? slow : together).opened,
    );
    await scene.until('all to run at once', () => member.started.length === 12);
    together.open();
    await member.take(10);
    assert.deepEqual(session.tap.acked, []);
  }),

  check('tags or a filter give a group only some messages, and the others are acknowledged', async (scene) => {
    const session = await scene.connect();
    const topic = scene.topic<number>({ groups: ['tagged', 'filtered'] });
    const tags = ['a', 'b', undefined, 'c', 'A', 'a', 'b'];
    await session.mq.producer(topic).sendBatch(tags.map((tag, body) => ({ body, tag, ...keyed })));
    const tagged = await session.join(topic, { group: 'tagged', tags: ['a', 'c'] });
    const filtered = await session.join(topic, { group: 'filtered', filter: ({ body, tag }) => !tag || body === 4 });
    assert.deepEqual([await tagged.before(5), await filtered.before(4)], [[0, 3], [2]]);
    await scene.until('every ack', () => session.tap.acked.length === 2 * tags.length);
    assert.deepEqual([tagged.started.length, filtered.started.length], [3, 2]);
    assert.deepEqual([tagged.started[0]!.tag, { ...tagged.started[0]!.properties }], ['a', {}]);
  }),
];

import assert from 'node:assert/strict';
import { check } from '../check.ts';

const message = { key: 'customer-7', properties: { via: 'web', Trace: 'a b' } };

export const native = [
  check(
    'a native client reads what redomq sends',
    async (scene) => {
      const topic = scene.topic({ groups: ['g'] });
      await (await scene.connect()).mq.producer(topic).send({ n: 1 }, message);
      const { key, body, properties } = await scene.within(
        'the native client',
        scene.harness.native!.receive(topic.name, 'g'),
      );
      assert.deepEqual([key, body, properties['via'], properties['Trace']], [message.key, '{"n":1}', 'web', 'a b']);
    },
    'native',
  ),

  check(
    'redomq reads what a native client sends',
    async (scene) => {
      const topic = scene.topic();
      const member = await (await scene.connect()).join(topic);
      await scene.within('the native client', scene.harness.native!.send(topic.name, { ...message, body: '{"n":1}' }));
      const { id, key, body, properties } = (await member.take(1))[0]!;
      assert.deepEqual({ key, body, properties: { ...properties } }, { ...message, body: { n: 1 } });
      assert.match(id, /./);
    },
    'native',
  ),
];

import { describe, expect, test } from '@jest/globals';
import { toHalfMessage } from '../../adapters/rocketmq/message.ts';
import { sendHalf } from '../../adapters/rocketmq/direct/send.ts';
import { withServer } from '../conformance/servers.ts';
import {
  append,
  dial,
  join,
  never,
  newTopic,
  record,
  remoting,
  send,
  spec,
  transports,
  uniqueName,
  until,
} from './support.ts';

const halfMessages = true;

await withServer('rocketmq', ({ url }) => {
  /** With nobody left registered for its check-backs. */
  async function bareTopic() {
    const name = uniqueName();
    {
      await using creator = await dial(url);
      const handle = await creator.openTopic(spec(name, { halfMessages }), never);
      await handle.ensureGroup({ name: 'g', from: 'earliest' }, never);
    }
    return {
      name,
      async [Symbol.asyncDispose]() {
        await using operator = await dial(url);
        await operator.admin.deleteTopic(name, never);
      },
    };
  }

  describe.each(transports)('%s', (transport) => {
    test.concurrent.each(transports)(
      "a %s process is asked about a dead one's half messages, and settles them",
      async (heirs) => {
        await using topic = await bareTopic();
        {
          await using dead = await dial(url, transport);
          const handle = await dead.openTopic(spec(topic.name, { halfMessages }), never);
          for (const id of ['rollback', 'commit']) {
            await handle.halfMessages.prepare(record(handle, id, 'k', { id, properties: { row: id } }), never);
          }
        }
        await using heir = await dial(url, heirs);
        const handle = await heir.openTopic(spec(topic.name, { halfMessages }), never);
        const checks = new Map();
        await handle.halfMessages.answerChecks((asked, half) => checks.set(asked.id, { asked, half }), never);
        await until(() => checks.size === 2);
        expect(checks.get('commit').asked).toEqual({ id: 'commit', properties: { row: 'commit' } });
        await checks.get('rollback').half.rollback(never);
        await checks.get('commit').half.commit(never);
        await send(handle, ['last']);
        await using member = await join(handle, { acks: true });
        expect(await member.take(2)).toEqual(['commit', 'last']);
        expect(member.records[0].properties).toEqual({ row: 'commit' });
      },
    );

    test.concurrent('a plain send whose commit was lost is committed by any connection that has the topic open', async () => {
      await using topic = await bareTopic();
      using dead = await remoting(url);
      const message = toHalfMessage(record(undefined, 'orphan'), { commit: true });
      await sendHalf(dead.brokers, topic.name, { broker: dead.broker, id: 0 }, message);
      await using connection = await dial(url, transport);
      const handle = await connection.openTopic(spec(topic.name, { halfMessages }), never);
      await using member = await join(handle);
      expect((await member.take(1))[0]).toBe('orphan');
    });

    test.concurrent('only what is committed is delivered, though two half messages share an id', async () => {
      await using topic = await newTopic(url, { halfMessages });
      const handle = await topic.over(transport);
      const kept = record(handle, 'kept', 'k', { id: 'same', timestamp: 5, properties: { a: '' } });
      const committed = await handle.halfMessages.prepare(kept, never);
      const dropped = await handle.halfMessages.prepare({ ...kept, body: Buffer.from('dropped') }, never);
      expect(await topic.lag()).toBe(0);
      expect(await committed.commit(never)).toBe(transport === 'direct' ? 'confirmed' : 'unconfirmed');
      await dropped.rollback(never);
      await append(handle, [record(handle, 'plain')]);
      await using member = await join(handle, { acks: true });
      expect(await member.take(2)).toEqual(['kept', 'plain']);
      expect(member.records.map(({ key }) => key)).toEqual(['k', undefined]);
      expect(member.records[0]).toMatchObject({ id: 'same', timestamp: 5 });
      expect(member.records[0].properties).toEqual({ a: '' });
    });
  });

  test.concurrent('other topics have no half messages', async () => {
    await using topic = await newTopic(url);
    expect(topic.handle.halfMessages).toBeUndefined();
  });
});

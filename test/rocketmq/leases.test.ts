import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { jsonBody } from '../../adapters/rocketmq/direct/frame.ts';
import { rocketmq } from '../../adapters/rocketmq/index.ts';
import { LOCK_MS, RENEW_AFTER_MS } from '../../adapters/rocketmq/transport.ts';
import { connect, topic as define } from '../../index.ts';
import { withServer } from '../conformance/servers.ts';
import { append, join, never, newTopic, range, record, remoting, send, transports, until } from './support.ts';

const numbers = (count: number, from = 0) => range(count).map((n) => String(from + n));
/** Short of the time in which a lock that was left alone would run out. */
const AT_ONCE = LOCK_MS - RENEW_AFTER_MS - 2000;

await withServer('rocketmq', ({ url }) => {
  test.concurrent.each(transports)(
    '%s: a lease outlasts its lock, paused or not, and its late ack counts',
    async (transport) => {
      await using topic = await newTopic(url, { partitions: 8 });
      await send(topic.handle, numbers(3), 'k0');
      await send(topic.handle, numbers(3), 'k1');
      await using slow = await join(await topic.over(transport));
      await slow.take(6);
      [...slow.leases].find(({ partition }) => partition === slow.records[0].partition).pause();
      await using rival = await join(await topic.over('proxy'));
      await sleep(LOCK_MS + 2000);
      for (const { body, ack } of slow.records) if (Buffer.from(body).toString() === '2') await ack(true);
      expect([slow.records.length, slow.lost, slow.reports, rival.records, await topic.lag()]).toEqual([
        6,
        [],
        [],
        [],
        0,
      ]);
    },
  );

  test.concurrent('the partitions of a member that is listed but reads nothing are read by another', async () => {
    await using topic = await newTopic(url, { partitions: 2 });
    using frozen = await remoting(url);
    const consumer = { groupName: `${topic.name}|g`, consumeType: 'CONSUME_POP', messageModel: 'CLUSTERING' };
    await frozen.request('heartbeat', {}, { body: jsonBody({ clientID: 'redomq-1@', consumerDataSet: [consumer] }) });
    await using member = await join(topic.handle, { acks: true });
    expect(member.partitions()).toEqual([1]);
    await append(topic.handle, [record(topic.handle, 'waiting')]);
    expect(await member.take(1)).toEqual(['waiting']);
    await until(() => member.partitions().length === 1);
  });

  describe.each(transports)('%s', (transport) => {
    test.concurrent('a lease that holds a message gets later ones, and acknowledges any prefix', async () => {
      await using topic = await newTopic(url);
      await using member = await join(await topic.over(transport));
      for (const body of range(4)) {
        await send(topic.handle, [body]);
        await member.take(body + 1);
      }
      await member.records[1].ack(true);
      expect(await topic.lag()).toBe(2);
      await member.records[3].ack(true);
      expect(await topic.lag()).toBe(0);
      await send(topic.handle, [4]);
      expect(await member.take(5)).toEqual(numbers(5));
    });

    test.concurrent.each(transports)(
      'a member that leaves hands over at once to a %s one, from the first unacknowledged',
      async (heirs) => {
        await using topic = await newTopic(url);
        await send(topic.handle, numbers(50));
        const leaver = await join(await topic.over(transport));
        await leaver.take(8);
        await leaver.records[4].ack();
        await using heir = await join(await topic.over(heirs), { acks: true });
        await leaver[Symbol.asyncDispose]();
        expect(await heir.take(45, AT_ONCE)).toEqual(numbers(45, 5));
        await expect(leaver.records[7].ack()).rejects.toMatchObject({ code: 'LEASE_LOST' });
      },
    );

    test.concurrent('the polls of a member that has left hold up nobody for long', async () => {
      await using topic = await newTopic(url);
      const handle = await topic.over(transport);
      const leaver = await join(handle);
      await sleep(200);
      await leaver[Symbol.asyncDispose]();
      await send(topic.handle, ['after']);
      await using heir = await join(handle);
      expect(await heir.take(1, AT_ONCE)).toEqual(['after']);
    });
  });

  test.concurrent('direct: a lease reads far past the 32 messages of its lock', async () => {
    await using topic = await newTopic(url);
    await send(topic.handle, numbers(500));
    await using member = await join(topic.handle);
    expect(await member.take(500)).toEqual(numbers(500));
    await member.records[399].ack(true);
    expect(await topic.lag()).toBe(100);
  });

  test.concurrent('direct: members divide the partitions, and the broker lists them', async () => {
    await using topic = await newTopic(url, { partitions: 4 });
    await using first = await join(topic.handle);
    expect(first.partitions()).toEqual([0, 1, 2, 3]);
    const second = await join(topic.handle);
    await until(() => first.partitions().length === 2);
    const listed = await topic.admin.members(topic.name, 'g', never);
    expect(new Set(listed.map(({ partitions }) => partitions))).toEqual(
      new Set([first.partitions(), second.partitions()]),
    );
    await second[Symbol.asyncDispose]();
    await until(() => first.partitions().length === 4);
    expect(first.lost).toEqual([]);
  });

  test.concurrent('direct: a lease is lost when an operator moves its group', async () => {
    await using topic = await newTopic(url);
    await send(topic.handle, numbers(3));
    await using member = await join(topic.handle);
    await member.take(3);
    await topic.admin.seek(topic.name, 'g', 'end', never);
    await until(() => member.lost.length > 0);
    await send(topic.handle, [3]);
    expect(await member.take(4)).toEqual(numbers(4));
  });

  test.concurrent.each(['paused', 'closing'])('proxy: a %s member leaves free queues to the others', async (state) => {
    await using topic = await newTopic(url, { partitions: 4 });
    const sendTo = (partition, body) => append(topic.handle, [record(topic.handle, body, undefined, { partition })]);
    await using mq = await connect({ url: url.split('?')[0], drivers: { rocketmq } });
    const [gate, got] = [Promise.withResolvers(), []];
    using _ = { [Symbol.dispose]: gate.resolve };
    const consumer = await mq.consume(define(topic.name, { codec: 'text' }), { group: 'g' }, ({ body }) => {
      got.push(body);
      return gate.promise;
    });
    await sendTo(0, 'slow');
    await until(() => got.length > 0);
    if (state === 'paused') consumer.pause();
    else void consumer.close();

    // With no rival yet, its parked receive is sure to get these.
    for (const partition of [1, 2, 3]) await sendTo(partition, partition);
    const other = await join(await topic.over('proxy'), { acks: true });
    expect((await other.take(3, AT_ONCE)).toSorted()).toEqual(numbers(3, 1));
    await until(async () => (await topic.lag()) === 1);
    await other[Symbol.asyncDispose]();
    expect(got).toEqual(['slow']);
    if (state === 'closing') return;

    await sendTo(1, 'later');
    gate.resolve();
    consumer.resume();
    await until(() => got.includes('later'));
  });

  test.concurrent('proxy: queues that share a receive keep their order and lose nothing while some are stuck', async () => {
    await using topic = await newTopic(url, { partitions: 4 });
    const sendToAll = (bodies) =>
      append(
        topic.handle,
        bodies.flatMap((body) => range(4).map((partition) => record(topic.handle, body, undefined, { partition }))),
      );
    await sendToAll(numbers(5));
    await using member = await join(await topic.over('proxy'));
    await member.take(20);
    // Now more is waiting than one receive gives, so each shortens or skips some queue's lock.
    await sendToAll(numbers(25, 5));
    await member.take(120);
    const queues = [...Map.groupBy(member.records, ({ partition }) => partition).values()];
    await Promise.all(queues.map((records) => records.at(-1).ack(true)));
    expect(queues.map((records) => records.map(({ body }) => Buffer.from(body).toString()))).toEqual(
      Array(4).fill(numbers(30)),
    );
    expect([await topic.lag(), member.lost]).toEqual([0, []]);
  });
});

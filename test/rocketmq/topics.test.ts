import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { jsonBody } from '../../adapters/rocketmq/direct/frame.ts';
import { withServer } from '../conformance/servers.ts';
import {
  append,
  dial,
  group,
  join,
  never,
  newTopic,
  range,
  record,
  remoting,
  send,
  spec,
  transports,
  uniqueName,
} from './support.ts';

const error = (code: string, text = '') => ({ code, message: expect.stringContaining(text) });

await withServer('rocketmq', ({ url }) => {
  test.concurrent('proxy: a missing topic or group is named as RocketMQ must know it', async () => {
    await using topic = await newTopic(url, { name: `${uniqueName()}.a` });
    const handle = await topic.over('proxy');
    const missing = uniqueName();
    const native = topic.name.replace('.', '%');
    expect(handle.connection.admin).toBeUndefined();
    await expect(handle.connection.openTopic(spec(`${missing}.b`), never)).rejects.toMatchObject(
      error('TOPIC_NOT_FOUND', `-t '${missing}%b'`),
    );
    await expect(handle.ensureGroup(group('no.such'), never)).rejects.toMatchObject(
      error('GROUP_NOT_FOUND', `-g '${native}|no%such'`),
    );
    await expect(join(handle, { name: 'none' })).rejects.toMatchObject(error('GROUP_NOT_FOUND'));
  });

  test.concurrent('a group that would reorder or drop messages is refused by proxy, and mended directly', async () => {
    await using topic = await newTopic(url);
    using operator = await remoting(url);
    const handle = await topic.over('proxy');
    const faults = { unordered: [false, 'in order'], limited: [true, 'after 17 deliveries'] };
    for (const [name, [consumeMessageOrderly, text]] of Object.entries(faults)) {
      await operator.request(
        'putGroup',
        {},
        { body: jsonBody({ groupName: `${topic.name}|${name}`, consumeMessageOrderly }) },
      );
      await expect(handle.ensureGroup(group(name), never)).rejects.toMatchObject(error('TOPOLOGY_MISMATCH', text));
      await topic.handle.ensureGroup(group(name), never);
      await handle.ensureGroup(group(name), never);
    }
  });

  test.concurrent.each(transports)(
    '%s: a topic of the wrong type, or a replication mode, is refused',
    async (transport) => {
      await using fifo = await newTopic(url);
      await using half = await newTopic(url, { halfMessages: true });
      await using connection = await dial(url, transport);
      const open = (name: string, more = {}) => expect(connection.openTopic(spec(name, more), never)).rejects;
      await open(fifo.name, { halfMessages: true }).toMatchObject(error('TOPOLOGY_MISMATCH', 'FIFO'));
      await open(half.name).toMatchObject(error('TOPOLOGY_MISMATCH', 'TRANSACTION'));
      await open(fifo.name, { replication: 'raft3' }).toMatchObject(error('UNSUPPORTED'));
    },
  );

  test.concurrent.each(transports)(
    '%s: topics are found without being made, and a send to a deleted one fails',
    async (transport) => {
      await using topic = await newTopic(url);
      const handle = await topic.over(transport);
      const missing = uniqueName();
      expect(await handle.connection.findTopics([missing, topic.name], never)).toEqual([topic.name]);
      await topic.admin.deleteTopic(topic.name, never);
      await expect(send(handle, ['late'])).rejects.toMatchObject({ code: 'TOPIC_NOT_FOUND', stored: 'no' });
      const listed = await topic.admin.listTopics(never);
      expect(listed.filter((name) => [missing, topic.name].includes(name))).toEqual([]);
      await topic.over('direct');
    },
  );

  test.concurrent('creators that disagree end with one partition count, and one start for a group', async () => {
    const name = uniqueName();
    await using stack = new AsyncDisposableStack();
    const connections = await Promise.all(range(6).map(async () => stack.use(await dial(url))));
    const { admin } = connections[0];
    stack.defer(() => admin.deleteTopic(name, never));
    const counts = await Promise.all(
      connections.map(async (connection, n) => {
        const handle = await connection.openTopic(spec(name, { partitions: n + 1 }), never);
        await handle.ensureGroup(group('g', 'latest'), never);
        await send(handle, [n]);
        return handle.partitions;
      }),
    );
    expect(counts).toEqual(Array(6).fill((await admin.describeTopic(name, never)).partitions));
    expect((await admin.lag(name, 'g', never)).reduce((sum, lag) => sum + lag)).toBe(6);
  });

  test.concurrent("names that were shortened are listed in full, and the broker's own topics not at all", async () => {
    const name = `redomq.${uniqueName()}.${'x'.repeat(200)}`;
    await using topic = await newTopic(url, { name });
    await topic.handle.ensureGroup(group('a.b'), never);
    await using _ = await join(topic.handle);
    const listed = await topic.admin.listTopics(never);
    expect(listed).toContain(name);
    expect(
      listed.filter((each) => /RETRY|rmq_sys|RMQ_SYS|SCHEDULE_TOPIC|^DefaultCluster|^broker-a/.test(each)),
    ).toEqual([]);
    expect(await topic.admin.describeTopic(name, never)).toEqual({ partitions: 1, groups: ['a.b', 'g'] });
    await topic.admin.deleteGroup(name, 'a.b', never);
    await expect(topic.admin.lag(name, 'a.b', never)).rejects.toMatchObject(error('GROUP_NOT_FOUND'));
  });

  test.concurrent('a topic grows, and its groups have a start in the new partitions', async () => {
    await using topic = await newTopic(url);
    using operator = await remoting(url);
    await topic.admin.growTopic(topic.name, 3, never);
    const fields = { topic: topic.name, consumerGroup: `${topic.name}|g`, queueId: 2, setZeroIfNotFound: false };
    expect((await operator.request('groupOffset', fields)).fields.offset).toBe('0');
    const grown = await topic.over('proxy');
    await append(grown, [record(grown, 'new', undefined, { partition: 2 })]);
    expect(await topic.admin.lag(topic.name, 'g', never)).toEqual([0, 0, 1]);
  });

  test.concurrent('a group seeks to the start, the end or a time', async () => {
    await using topic = await newTopic(url, { partitions: 2 });
    await send(topic.handle, ['a', 'b']);
    await sleep(2);
    const between = Date.now();
    await send(topic.handle, ['c']);
    // An operator's reset that no member has read yet does not stand in the way.
    using operator = await remoting(url);
    await operator.request('resetOffset', {
      topic: topic.name,
      group: `${topic.name}|g`,
      queueId: -1,
      timestamp: 0,
      isForce: true,
    });
    const lags = [];
    for (const to of ['end', between, 'start', Date.now() + 1000, 0]) {
      await topic.admin.seek(topic.name, 'g', to, never);
      lags.push(await topic.lag());
    }
    expect(lags).toEqual([0, 1, 3, 0, 3]);
    expect(await topic.admin.members(topic.name, 'g', never)).toEqual([]);
    await using _ = await join(await topic.over('proxy'));
    expect(await topic.admin.members(topic.name, 'g', never)).toEqual([
      { id: expect.any(String), partitions: undefined },
    ]);
  });

  test.concurrent("retention is the broker's alone", async () => {
    await using topic = await newTopic(url, { retention: Infinity });
    const { connection } = await topic.over('direct');
    const { maxRetention } = connection.capabilities;
    const tooLong = spec(uniqueName(), { retention: maxRetention + 1 });
    await expect(connection.openTopic(tooLong, never)).rejects.toMatchObject(error('UNSUPPORTED', 'fileReservedTime'));
    await expect(topic.admin.setRetention(topic.name, 1000, never)).rejects.toMatchObject(error('UNSUPPORTED'));
    await send(topic.handle, ['kept']);
    await topic.admin.trim(topic.name, never);
    expect(await topic.lag()).toBe(1);
  });
});

import { expect, test } from '@jest/globals';
import { ConfigResourceTypes } from 'kafkajs';
import { connect, topic as define } from '../../index.ts';
import { withServer } from '../conformance/servers.ts';
import * as tools from './support.ts';

const { contents, dial, group, join, never, newTopic, range, record, spec, uniqueName, until, withNativeAdmin } = tools;

await withServer('kafka', ({ url }) => {
  const configsOf = (name: string) =>
    withNativeAdmin(url, async (admin) => {
      const { resources } = await admin.describeConfigs({ resources: [{ type: ConfigResourceTypes.TOPIC, name }] });
      return Object.fromEntries(resources[0].configEntries.map((entry) => [entry.configName, entry.configValue]));
    });
  const brokers = () => withNativeAdmin(url, async (admin) => (await admin.describeCluster()).brokers.length);

  test('names that Kafka takes for one are two topics, even after the first is gone', async () => {
    const base = uniqueName();
    const first = await newTopic(url, { name: `${base}.a.b` });
    await using second = await newTopic(url, { name: `${base}.a_b` });
    await using third = await newTopic(url, { name: `${base}_a_b` });
    for (const { handle, name } of [first, second, third]) await handle.append([record(name)], never);
    expect(await contents(first.handle)).toEqual([first.name]);
    expect(await withNativeAdmin(url, (admin) => admin.listTopics())).toContain(first.name);
    const listed = await first.connection.admin.listTopics(never);
    expect(listed.filter((name) => name.includes(base))).toEqual([first.name, second.name, third.name]);

    await first[Symbol.asyncDispose]();
    for (const { connection, name } of [second, third]) {
      expect(await contents(await connection.openTopic(spec(name), never))).toEqual([name]);
    }
  });

  test('names that are too long for Kafka stay apart', async () => {
    const base = `redomq.${uniqueName()}.${'x'.repeat(300)}`;
    await using one = await newTopic(url, { name: `${base}1` });
    await using other = await newTopic(url, { name: `${base}2` });
    await one.handle.append([record('one')], never);
    expect([await contents(one.handle), await contents(other.handle)]).toEqual([['one'], []]);
    expect(await one.connection.admin.listTopics(never)).toEqual(expect.arrayContaining([one.name, other.name]));
  });

  test('ten connections that create one topic agree on it', async () => {
    const name = uniqueName();
    const counts = range(10).map(async (index) => {
      await using connection = await dial(url);
      return (await connection.openTopic(spec(name, { partitions: index + 1 }), never)).partitions;
    });
    const agreed = new Set(await Promise.all(counts));
    await using topic = await newTopic(url, { name });
    expect([...agreed]).toEqual([topic.handle.partitions]);
  });

  test('a topic gets as many copies as there are brokers, up to three, and its retention', async () => {
    await using kept = await newTopic(url, { retention: Infinity });
    await using brief = await newTopic(url, { retention: 60_000 });
    const copies = Math.min(3, await brokers());
    const { topics } = await withNativeAdmin(url, (admin) => admin.fetchTopicMetadata({ topics: [kept.name] }));
    expect(topics[0].partitions[0].replicas).toHaveLength(copies);
    const confirming = copies === 1 ? '1' : '2';
    expect(await configsOf(kept.name)).toMatchObject({ 'retention.ms': '-1', 'min.insync.replicas': confirming });
    expect(await configsOf(brief.name)).toMatchObject({ 'retention.ms': '60000' });
  });

  test('an existing topic with less replication than was asked for is refused', async () => {
    await using topic = await newTopic(url, { replication: 'single' });
    await expect(topic.connection.openTopic(spec(topic.name, { replication: 'raft3' }), never)).rejects.toMatchObject({
      code: 'TOPOLOGY_MISMATCH',
      message: expect.stringContaining('replication factor of 1'),
    });
  });

  test('a raised body limit reaches the topic', async () => {
    const big = define(uniqueName(), { codec: 'text' });
    await using mq = await connect({ url, maxBodyBytes: 3_000_000 });
    await mq.producer(big).send('x'.repeat(3_000_000));
    await using _ = await newTopic(url, { name: big.name });
    const { promise, resolve } = Promise.withResolvers();
    await using _consumer = await mq.consume(big, { group: 'g' }, ({ body }) => resolve(body.length));
    expect(await promise).toBe(3_000_000);
  });

  test("an existing topic's own size limit is kept to", async () => {
    const name = uniqueName();
    const configEntries = [{ name: 'max.message.bytes', value: '5000' }];
    await withNativeAdmin(url, (admin) =>
      admin.createTopics({ topics: [{ topic: name, configEntries }], waitForLeaders: false }),
    );
    await using topic = await newTopic(url, { name });
    await using mq = await connect(url);
    const producer = mq.producer(define(name, { codec: 'text' }));
    await expect(producer.send('x'.repeat(5000))).rejects.toMatchObject({ code: 'MESSAGE_TOO_LARGE', stored: 'no' });
    await producer.sendBatch(range(50).map(() => ({ body: 'x'.repeat(1000) })));
    expect(await contents(topic.handle)).toHaveLength(50);
  });

  test('groups are described and deleted by their own names', async () => {
    await using topic = await newTopic(url, { partitions: 2 });
    const { admin } = topic.connection;
    await topic.handle.ensureGroup(group('idle'), never);
    await using _ = await join(topic.handle, 'busy');
    expect(await admin.describeTopic(topic.name, never)).toEqual({ partitions: 2, groups: ['busy', 'idle'] });
    await expect(admin.deleteGroup(topic.name, 'busy', never)).rejects.toThrow('Close its consumers');
    await admin.deleteGroup(topic.name, 'idle', never);
    await expect(topic.lag('idle')).rejects.toMatchObject({ code: 'GROUP_NOT_FOUND' });
    await expect(admin.deleteGroup(topic.name, 'idle', never)).rejects.toMatchObject({ code: 'GROUP_NOT_FOUND' });
    await expect(admin.describeTopic(uniqueName(), never)).rejects.toMatchObject({ code: 'TOPIC_NOT_FOUND' });
  });

  test('topics are found by their own names, and asking creates none', async () => {
    const base = uniqueName();
    await using plain = await newTopic(url, { name: `${base}.a` });
    await using aliased = await newTopic(url, { name: `${base}_a` });
    const names = [plain.name, `${base}.b`, aliased.name, `redomq.${'x'.repeat(300)}`];
    for (const _ of range(2))
      expect(await plain.connection.findTopics(names, never)).toEqual([plain.name, aliased.name]);
    expect(await plain.connection.findTopics([], never)).toEqual([]);
  });

  test("changing the retention keeps the topic's other settings", async () => {
    await using topic = await newTopic(url, { maxBodyBytes: 3_000_000 });
    const before = await configsOf(topic.name);
    for (const [retention, value] of [
      [60_000, '60000'],
      [Infinity, '-1'],
    ]) {
      await topic.connection.admin.setRetention(topic.name, retention, never);
      await until(async () => (await configsOf(topic.name))['retention.ms'] === value);
    }
    expect(await configsOf(topic.name)).toEqual({ ...before, 'retention.ms': '-1' });
  });

  test("trimming stops at the slowest group, even if it is another client's", async () => {
    await using topic = await newTopic(url);
    const { admin } = topic.connection;
    await topic.handle.append(
      range(5).map((index) => record(`${index}`)),
      never,
    );
    const oldestAfterTrim = async () => {
      await admin.trim(topic.name, never);
      return withNativeAdmin(url, async (native) => (await native.fetchTopicOffsets(topic.name))[0].low);
    };
    expect(await oldestAfterTrim()).toBe('0');
    await topic.handle.ensureGroup(group('done', 'latest'), never);
    const foreign = { groupId: uniqueName(), topic: topic.name, partitions: [{ partition: 0, offset: '2' }] };
    await withNativeAdmin(url, async (native) => {
      await native.setOffsets(foreign);
      expect(await oldestAfterTrim()).toBe('2');
      await native.deleteGroups([foreign.groupId]);
    });
    expect(await oldestAfterTrim()).toBe('5');
  });

  test('members are listed with their partitions', async () => {
    await using topic = await newTopic(url, { partitions: 3 });
    const members = () => topic.connection.admin.members(topic.name, 'g', never);
    await expect(members()).rejects.toMatchObject({ code: 'GROUP_NOT_FOUND' });
    {
      await using _ = await join(topic.handle);
      expect(await members()).toEqual([{ id: expect.stringMatching(/^redomq-/), partitions: [0, 1, 2] }]);
    }
    expect(await members()).toEqual([]);
  });

  test('a group without members is moved to the end, a time or the start', async () => {
    await using topic = await newTopic(url, { partitions: 2 });
    const now = Date.now();
    const sentAt = (ago: number, partition: number) => ({ ...record('x', partition), timestamp: now - ago });
    await topic.handle.append([sentAt(3000, 0), sentAt(2000, 0), sentAt(1000, 0), sentAt(3000, 1)], never);
    await topic.handle.ensureGroup(group('g'), never);
    const seek = (to) => topic.connection.admin.seek(topic.name, 'g', to, never).then(() => topic.lag('g'));
    expect(await seek('end')).toEqual([0, 0]);
    expect(await seek(now - 2000)).toEqual([2, 0]);
    expect(await seek('start')).toEqual([3, 1]);
    await using _ = await join(topic.handle);
    await expect(seek('end')).rejects.toThrow('Close its consumers');
  });
});

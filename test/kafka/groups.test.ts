import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { withServer } from '../conformance/servers.ts';
import { api, proxyTo } from './proxy.ts';
import { dial, group, join, never, newTopic, range, record, spec, until, withNativeAdmin } from './support.ts';

await withServer('kafka', ({ url }) => {
  /** A member that reaches the broker through a proxy. */
  async function joinByProxy(name: string, query = '') {
    const stack = new AsyncDisposableStack();
    const proxy = stack.use(await proxyTo(url));
    const connection = stack.use(await dial(proxy.url + query));
    const member = stack.use(await join(await connection.openTopic(spec(name), never)));
    return Object.assign(stack, { proxy, member });
  }

  test("a group's start is committed when it is made, however many race", async () => {
    await using topic = await newTopic(url);
    await topic.handle.append([record('before')], never);
    const made = range(8).map(async (index) => {
      await using rival = await dial(url);
      const handle = await rival.openTopic(spec(topic.name), never);
      await handle.ensureGroup(group('g', 'latest'), never);
      await handle.append([record(`after ${index}`)], never);
    });
    await Promise.all(made);
    expect(await topic.lag('g')).toEqual([8]);
  });

  test('a group behind retention reports the gap once and resumes at the oldest message', async () => {
    await using topic = await newTopic(url);
    await topic.handle.ensureGroup(group('g', 'latest'), never);
    await topic.handle.append(
      range(5).map((index) => record(`${index}`)),
      never,
    );
    const partitions = [{ partition: 0, offset: '3' }];
    await withNativeAdmin(url, async (admin) => {
      await admin.fetchTopicOffsets(topic.name); // It has no metadata until it is asked something else.
      await admin.deleteTopicRecords({ topic: topic.name, partitions });
    });
    for (const reports of [[{ code: 'RETENTION_GAP', message: expect.stringContaining('Offsets 0 to 2') }], []]) {
      await using member = await join(topic.handle);
      await until(() => member.records.length === 2);
      expect(member.bodies()).toEqual(['3', '4']);
      expect(member.reports).toMatchObject(reports);
    }
  });

  test('a group beyond the end of the log starts again at the oldest message', async () => {
    await using topic = await newTopic(url);
    await topic.handle.append([record('a')], never);
    const offsets = { groupId: `${topic.name}:g`, topic: topic.name, partitions: [{ partition: 0, offset: '50' }] };
    await withNativeAdmin(url, (admin) => admin.setOffsets(offsets));
    await using member = await join(topic.handle);
    await until(async () => member.records.length === 1 && (await topic.lag('g'))[0] === 1);
    expect(member.reports).toMatchObject([{ code: 'RETENTION_GAP' }]);
  });

  test('a partition moves only after its drain, which may outlast the session, and the other never stops', async () => {
    await using topic = await newTopic(`${url}?sessionTimeout=2000`, { partitions: 2 });
    await topic.handle.append([record('a', 0), record('a', 1)], never);
    const [draining, finish] = [Promise.withResolvers(), Promise.withResolvers()];
    const drain = async (lease) => {
      draining.resolve(lease.partition);
      await finish.promise;
      await lease.ack(old.records.find(({ partition }) => partition === lease.partition).receipt);
    };
    await using old = await join(topic.handle, 'g', { drain });
    await until(() => old.records.length === 2);
    await using newcomer = await join(topic.handle);
    const moving = await draining.promise;
    const end = Date.now() + 3000;
    await topic.handle.append([record('moved', moving), record('stayed', 1 - moving)], never);
    await until(() => old.bodies().includes('stayed') && Date.now() > end);
    expect(newcomer.leases.size).toBe(0);

    finish.resolve();
    await until(() => newcomer.records.length > 0);
    expect(newcomer.bodies()).toEqual(['moved']);
    expect([old.bodies(), old.lost, old.failures]).toEqual([['a', 'a', 'stayed'], [], []]);
  });

  test('an ack on a partition that was handed over changes nothing', async () => {
    await using topic = await newTopic(url, { partitions: 2 });
    await topic.handle.append([record('a', 0), record('a', 1)], never);
    await using old = await join(topic.handle);
    await until(() => old.records.length === 2);
    const leases = new Map(old.leases);
    await using newcomer = await join(topic.handle);
    await until(() => newcomer.records.length === 1);
    const [{ partition, receipt }] = newcomer.records;
    await expect(leases.get(partition).ack(receipt)).rejects.toMatchObject({ code: 'LEASE_LOST' });
    expect(await topic.lag('g')).toEqual([1, 1]);
  });

  test('an ack that is delayed on its way until the partition has a new owner changes nothing', async () => {
    await using topic = await newTopic(url);
    await topic.handle.append([record('a')], never);
    await using old = await joinByProxy(topic.name);
    await until(() => old.member.records.length === 1);
    const held = old.proxy.hold(api.OffsetCommit);
    const acking = old.member.leases.get(0).ack(old.member.records[0].receipt);
    (await held).cut();
    await expect(acking).rejects.toMatchObject({ retryable: true });
    await until(() => old.member.failures.length === 1);
    await old.member[Symbol.asyncDispose]();
    await using successor = await join(topic.handle);
    await (await held).release();
    expect([await topic.lag('g'), successor.leases.size]).toEqual([[1], 1]);
  });

  test('a commit that takes longer than the session costs no lease', async () => {
    await using topic = await newTopic(url);
    await topic.handle.append([record('a')], never);
    await using scene = await joinByProxy(topic.name, '?sessionTimeout=2000');
    await until(() => scene.member.records.length === 1);
    const held = scene.proxy.hold(api.OffsetCommit);
    const acking = scene.member.leases.get(0).ack(scene.member.records[0].receipt, true);
    const { release } = await held;
    expect(await Promise.race([acking, sleep(2500, 'unconfirmed')])).toBe('unconfirmed');
    await release();
    await acking;
    expect([await topic.lag('g'), scene.member.lost]).toEqual([[0], []]);
  });

  test('a member that is cut off gives up its partitions before its successor gets them', async () => {
    await using topic = await newTopic(url);
    await using old = await joinByProxy(topic.name, '?sessionTimeout=2000');
    old.proxy.silence();
    await using successor = await join(topic.handle);
    expect(successor.leases.size).toBe(1);
    expect([old.member.lost, old.member.failures]).toMatchObject([[0], [{ code: 'LEASE_LOST' }]]);
  });

  test('acks succeed while members come and go', async () => {
    await using topic = await newTopic(url);
    await topic.handle.append(
      range(1000).map(() => record('x')),
      never,
    );
    await using owner = await join(topic.handle);
    await until(() => owner.records.length === 1000);
    let churning = true;
    const churn = async () => {
      for (const _ of range(4)) await (await join(topic.handle))[Symbol.asyncDispose]();
      churning = false;
    };
    const ack = async () => {
      // oxlint-disable-next-line no-unmodified-loop-condition
      for (let index = 0; churning; index++) await owner.leases.get(0).ack(owner.records[Math.min(index, 999)].receipt);
    };
    await Promise.all([churn(), ack()]);
    expect([owner.lost, owner.failures, owner.records.length]).toEqual([[], [], 1000]);
  });

  test('a paused partition holds up no other', async () => {
    await using topic = await newTopic(url, { partitions: 2 });
    await topic.handle.append([record('paused', 0), record('running', 1)], never);
    await using member = await join(topic.handle, 'g', { paused: true });
    member.leases.get(1).resume();
    await topic.handle.append([record('later', 1)], never);
    await until(() => member.records.length === 2);
    expect(member.bodies()).toEqual(['running', 'later']);
    member.leases.get(0).resume();
    await until(() => member.bodies().at(-1) === 'paused');
  });

  test("a batch beyond the fetch size does not wait for another partition's backlog", async () => {
    await using topic = await newTopic(url, { partitions: 2, maxBodyBytes: 3_000_000 });
    for (const _ of range(20)) await topic.handle.append([record('x'.repeat(300_000), 0)], never);
    await topic.handle.append([record('x'.repeat(3_000_000), 1)], never);
    await using member = await join(topic.handle);
    await until(() => member.records.length === 21);
    expect(member.records.findIndex(({ partition }) => partition === 1)).toBeLessThan(10);
  });

  test('a lost fetch repeats and skips nothing', async () => {
    await using topic = await newTopic(url);
    await using scene = await joinByProxy(topic.name);
    for (const body of ['a', 'b', 'c']) {
      scene.proxy.loseAnswer(api.Fetch);
      await topic.handle.append([record(body)], never);
      await until(() => scene.member.bodies().includes(body));
    }
    expect([scene.member.bodies(), scene.member.failures]).toEqual([['a', 'b', 'c'], []]);
  });

  test('a running group gets new partitions from their first message', async () => {
    await using topic = await newTopic(url);
    await topic.handle.ensureGroup(group('g', 'latest'), never);
    await using member = await join(topic.handle);
    await using other = await dial(url);
    await other.admin.growTopic(topic.name, 3, never);
    await (await other.openTopic(spec(topic.name), never)).append([record('new', 2)], never);
    await until(() => member.bodies().includes('new'));
    expect(await topic.lag('g')).toEqual([0, 0, 1]);
  });

  test('deleting the topic ends a subscription, and the group starts afresh', async () => {
    await using topic = await newTopic(url);
    await topic.handle.append([record('old')], never);
    await using member = await join(topic.handle);
    await until(() => member.records.length === 1);
    await member.leases.get(0).ack(member.records[0].receipt);
    await topic.connection.admin.deleteTopic(topic.name, never);
    await until(() => member.failures.length > 0);
    expect([member.failures, member.lost]).toMatchObject([[{ code: 'TOPIC_NOT_FOUND' }], [0]]);
    await member[Symbol.asyncDispose]();

    const handle = await topic.connection.openTopic(spec(topic.name), never);
    await handle.append([record('new')], never);
    await using again = await join(handle);
    await until(() => again.bodies().includes('new'));
  });
});

import { readFile } from 'node:fs/promises';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { launch } from '../../conformance/launcher/index.ts';
import { connect, topic } from '../../index.ts';
import { isLeftOut } from '../conformance/servers.ts';
import { group, join, open, record, scene, signal, spec, store, until } from './tools.ts';

const MAX_MESSAGE_SIZE = 100_000;

(isLeftOut('rabbitmq') ? describe.skip : describe)('a RabbitMQ of its own', () => {
  let server;
  const run = (...expressions) => server.rabbitmqctl('eval', `${expressions.join(', ')}.`);
  const setWatermark = (value) => run(`vm_memory_monitor:set_vm_memory_high_watermark(${value})`);

  beforeAll(async () => {
    const settings = { consumer_timeout: 200, max_message_size: MAX_MESSAGE_SIZE };
    server = await launch('rabbitmq', { own: true, settings });
  }, 600_000);
  afterAll(() => server.stop());

  test('an empty catalog lists no topics', async () => {
    await using s = await scene(server.url);
    await s.native.assertQueue('redomq.v1:catalog', { arguments: { 'x-queue-type': 'stream' } });
    expect(await s.admin.listTopics(signal)).toEqual([]);
    await s.native.deleteQueue('redomq.v1:catalog');
  });

  test('clients that race to make the very first topics all succeed', async () => {
    const names = ['a', 'b', 'c', 'd'];
    await Promise.all(
      names.map(async (name) => {
        await using client = await open(server.url);
        await store(await client.openTopic(spec(name), signal), record('x'));
      }),
    );
    await using client = await open(server.url);
    expect((await client.admin.listTopics(signal)).toSorted()).toEqual(names);
  });

  test("looking for missing topics leaves nothing in the broker's log", async () => {
    await using s = await scene(server.url);
    await s.topic();
    for (let round = 0; round < 5; round++) await s.connection.findTopics(['absent'], signal);
    // Asking outright is logged, and after the others.
    await expect(s.admin.describeTopic('asked-for', signal)).rejects.toMatchObject({ code: 'TOPIC_NOT_FOUND' });
    await until(async () => (await readFile(server.logFile, 'utf8')).includes('asked-for'));
    expect(await readFile(server.logFile, 'utf8')).not.toContain('absent');
  });

  test("a member keeps its lease past the broker's consumer timeout", async () => {
    await run('application:set_env(rabbit, channel_tick_interval, 100)');
    await using s = await scene(server.url);
    const handle = await s.topic(['g']);
    await store(handle, record('a'));
    await using member = await join(handle, 'g');
    await member.ids(1);

    // A native consumer that starts later shows that the timeout has struck, twice over.
    for (let round = 0; round < 2; round++) {
      await using other = await scene(server.url);
      const timedOut = new Promise((resolve) => other.native.on('error', resolve));
      await other.native.assertQueue('plain', { arguments: { 'x-queue-type': 'quorum' } });
      other.native.sendToQueue('plain', Buffer.from('x'));
      await other.native.consume('plain', () => {});
      expect((await timedOut).message).toContain('timed out');
    }
    await member.leases[0].ack(member.records[0].receipt);
    expect(member.failures).toEqual([]);
  });

  test("a message over the broker's size limit fails alone", async () => {
    await using s = await scene(server.url);
    await using mq = await connect(server.url);
    const producer = mq.producer(topic(s.name, { codec: 'text' }));
    const sends = Array.from({ length: 50 }, (_, key) =>
      producer.send('x'.repeat(key === 25 ? MAX_MESSAGE_SIZE + 1 : 9), { key }),
    );
    const failures = (await Promise.allSettled(sends)).flatMap(({ reason }, key) =>
      reason ? [[key, reason.code, reason.stored]] : [],
    );
    expect(failures).toEqual([[25, 'MESSAGE_TOO_LARGE', 'no']]);
  });

  test('a queue that a policy limits refuses sends, and drops nothing', async () => {
    await using s = await scene(server.url);
    await server.rabbitmqctl('set_policy', 'short', s.name, '{"max-length":2}', '--apply-to', 'queues');
    const handle = await s.topic(['g']);
    let failure;
    for (let sent = 0; !failure && sent < 100; sent++)
      [failure] = (await handle.append([record(`m${sent}`)], signal)).values();
    expect(failure.error).toMatchObject({ code: 'BROKER_UNAVAILABLE', message: expect.stringContaining('full') });
    await using member = await join(handle, 'g');
    expect((await member.ids(2)).slice(0, 2)).toEqual(['m0', 'm1']);
  });

  test('in a memory alarm a new group still consumes, and sends say why they wait', async () => {
    await using s = await scene(server.url);
    const handle = await s.topic();
    await store(handle, record('before'));
    await setWatermark('{absolute, 1}');
    let held;
    try {
      held = handle.append([record('held')], signal);
      await handle.ensureGroup(group('g'), signal);
      await using member = await join(handle, 'g');
      expect((await member.ids(1))[0]).toBe('before');
      await member.leases[0].ack(member.records[0].receipt);
      expect(await s.connection.findTopics([s.name, 'none'], signal)).toEqual([s.name]);
      await expect(store(handle, record('b', { partition: 1 }))).rejects.toMatchObject({
        code: 'BROKER_UNAVAILABLE',
        stored: 'no',
        message: expect.stringContaining('memory'),
      });
    } finally {
      await setWatermark(0.6);
    }
    expect((await held).size).toBe(0);
    await until(async () => (await s.admin.describeTopic(s.name, signal)).groups.includes('g'));
    await using member = await join(handle, 'g');
    expect(await member.ids(1)).toEqual(['held']);

    // Had the group's unconfirmed entry been lost, the next member would enter it again.
    await s.native.deleteQueue('redomq.v1:catalog');
    await handle.ensureGroup(group('g'), signal);
    expect((await s.admin.describeTopic(s.name, signal)).groups).toEqual(['g']);
  });

  test('a user who may create nothing uses what exists, under any password', async () => {
    await using s = await scene(server.url);
    await s.topic(['first', 'second'], { partitions: 3 });
    await run(
      'rabbit_auth_backend_internal:add_user(<<"app">>, <<"p@ss/w%rd">>, <<"test">>)',
      'rabbit_auth_backend_internal:set_permissions(<<"app">>, <<"/">>, <<"^$">>, <<".*">>, <<".*">>, <<"test">>)',
    );
    await using mq = await connect(`amqp://app:p%40ss%2Fw%25rd@${new URL(server.url).host}`);
    const got = Promise.withResolvers();
    await mq.consume(topic(s.name), { group: 'second' }, ({ body }) => got.resolve(body));
    await mq.producer(topic(s.name)).send('hello');
    expect(await got.promise).toBe('hello');
    await expect(mq.producer(topic('new')).send(0)).rejects.toMatchObject({ code: 'FORBIDDEN' });
  });

  test('a frozen broker fails the connection, and holds up no disposal', async () => {
    await using watched = await open(`${server.url}?heartbeat=1`);
    const disposed = await open(server.url);
    const handle = await disposed.openTopic(spec('frozen'), signal);
    await handle.ensureGroup(group('g'), signal);
    const member = await join(handle, 'g');
    await server.freeze();
    try {
      const appended = handle.append([record('a')], signal);
      await member[Symbol.asyncDispose]();
      await disposed[Symbol.asyncDispose]();
      expect((await appended).get(0)).toMatchObject({ stored: 'maybe', error: { code: 'CONNECTION_LOST' } });
      expect(await watched.failed).toMatchObject({ code: 'CONNECTION_LOST' });
    } finally {
      await server.thaw();
    }
  });

  test('confirmed sends and a confirmed ack on brand-new queues survive kill -9', async () => {
    const partitions = [0, 1, 2, 3, 4, 5, 6, 7];
    await using before = await open(server.url);
    const handle = await before.openTopic(spec('fresh', { partitions: 8 }), signal);
    for (const name of ['first', 'second']) await handle.ensureGroup(group(name), signal);
    await store(handle, record('acked'));
    await using acking = await join(handle, 'first');
    await acking.ids(1);
    await store(handle, ...partitions.map((partition) => record(`m${partition}`, { partition })));
    await acking.leases[0].ack(acking.records[0].receipt, true);
    await server.restart();

    await using after = await open(server.url);
    const reopened = await after.openTopic(spec('fresh', { autoCreate: false }), signal);
    const sent = partitions.map((partition) => `m${partition}`);
    for (const [name, ids] of Object.entries({ first: sent, second: ['acked', ...sent] })) {
      await using member = await join(reopened, name);
      expect(new Set(await member.ids(ids.length))).toEqual(new Set(ids));
    }
  }, 180_000);
});

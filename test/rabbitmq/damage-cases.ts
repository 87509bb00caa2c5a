import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, test } from '@jest/globals';
import { topic } from '../../index.ts';
import { client, join, record, scene, signal, store, until } from './tools.ts';

/** A way to the broker that can stop passing on what clients send, and tells neither side. */
async function cuttableWay(url) {
  const target = new URL(url);
  const sockets = [];
  let isCut = false;
  const server = createServer((near) => {
    const far = connect(+target.port, target.hostname);
    for (const socket of [near, far]) sockets.push(socket.on('error', () => {}).setNoDelay());
    near.on('data', (data) => isCut || far.write(data));
    far.on('data', (data) => near.write(data));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: Object.assign(new URL(url), { hostname: '127.0.0.1', port: server.address().port }).href,
    cut: () => (isCut = true),
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Parts of the topology, or of the network, that go behind the client's back. */
export function damageCases(url) {
  test.concurrent('a member that is cut off aborts its listener before another starts', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['g'], { partitions: 1 });
    await store(handle, record('a'));
    using way = await cuttableWay(url);
    await using cutOff = await client(`${way.url}?heartbeat=3`);
    await using heir = await client(url);
    cutOff.on('error', () => {});
    const [orders, events] = [topic(s.name, { codec: 'text' }), []];
    await cutOff.consume(orders, { group: 'g' }, async (message) => {
      events.push('started');
      await once(message.signal, 'abort');
      events.push('aborted');
    });
    await until(() => events.length > 0);
    way.cut();
    await heir.consume(orders, { group: 'g' }, () => events.push('taken over'));
    await until(() => events.length === 3);
    expect(events).toEqual(['started', 'aborted', 'taken over']);
  });

  test.concurrent('an unroutable message fails, though the broker confirms it', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['g']);
    await store(handle, record('a'));
    await s.native.unbindExchange(s.part('first'), s.name, '');
    const failures = await handle.append([record('b'), record('c')], signal);
    expect([...failures.keys()]).toEqual([0, 1]);
    expect(await s.lag('g')).toEqual([1, 0]);
  });

  test.concurrent('a send that one of several groups would miss fails, and names the queue', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['first', 'second']);
    await s.native.deleteQueue(s.part('group:second:0'));
    const failures = await handle.append([record('a'), record('b', { partition: 1 }), record('c')], signal);
    expect([...failures.keys()]).toEqual([0, 2]);
    expect(failures.get(0).error.message).toContain(s.part('group:second:0'));
    // The second record of the failing partition never left.
    expect(await s.lag('first')).toEqual([1, 1]);
  });

  test.concurrent.each(['first:0', 'group:second:0'])('a producer makes the lost queue %s anew', async (queue) => {
    await using s = await scene(url);
    const handle = await s.topic(['first', 'second'], { partitions: 1 });
    await using mq = await client(url);
    const producer = mq.producer(topic(s.name));
    await producer.send(0, { id: 'before' });
    await s.native.deleteQueue(s.part(queue));
    await producer.send(1, { id: 'after' });
    await using member = await join(handle, queue === 'first:0' ? 'first' : 'second');
    expect((await member.ids(1))[0]).toBe('after');
  });

  test.concurrent('a deleted topic exchange comes back with all its groups and their backlogs', async () => {
    await using s = await scene(url);
    await s.topic(['first', 'second'], { partitions: 1 });
    await using mq = await client(url);
    const producer = mq.producer(topic(s.name));
    await producer.send(0);
    await s.native.deleteExchange(s.name);
    await producer.send(1);
    expect(await s.admin.describeTopic(s.name, signal)).toEqual({ partitions: 1, groups: ['first', 'second'] });
    expect([await s.lag('first'), await s.lag('second')]).toEqual([[2], [2]]);
  });

  test.concurrent.each([
    ['queue', (s) => s.native.deleteQueue(s.part('group:second:0'))],
    ['exchange', (s) => s.native.deleteExchange(s.part('group:second'))],
  ])("a consumer tells of its group's deleted %s, and goes on", async (_, damage) => {
    await using s = await scene(url);
    const handle = await s.topic(['first', 'second']);
    await using mq = await client(url);
    const [errors, got] = [[], []];
    mq.on('error', (error) => errors.push(error));
    await mq.consume(topic(s.name, { codec: 'text' }), { group: 'second' }, ({ id }) => got.push(id));
    await damage(s);
    await until(() => errors.length > 0);
    expect(errors[0].message).toContain(s.part('group:second'));
    await until(() => mq.health().status === 'ok');
    await store(handle, record('after'));
    await until(() => got.length > 0);
    expect(got).toEqual(['after']);
  });
}

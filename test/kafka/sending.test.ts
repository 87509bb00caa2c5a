import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, test } from '@jest/globals';
import { withServer } from '../conformance/servers.ts';
import { api, proxyTo } from './proxy.ts';
import { contents, dial, join, never, newTopic, range, record, spec, until } from './support.ts';

await withServer('kafka', ({ url }) => {
  /** A topic, and a handle on it that goes through a proxy. */
  async function behindProxy() {
    const stack = new AsyncDisposableStack();
    const direct = stack.use(await newTopic(url));
    const proxy = stack.use(await proxyTo(url));
    const connection = stack.use(await dial(proxy.url));
    const handle = await connection.openTopic(spec(direct.name), never);
    expect((await handle.append([record('first')], never)).size).toBe(0);
    return Object.assign(stack, { direct, proxy, connection, handle });
  }

  test('a batch that is resent after a lost answer is stored once', async () => {
    await using scene = await behindProxy();
    const batch = [record('a'), record('b')];
    scene.proxy.loseAnswer(api.Produce);
    const failures = await scene.handle.append(batch, never);
    expect(failures.get(1)).toMatchObject({ stored: 'maybe', error: { code: 'CONNECTION_LOST', retryable: true } });
    expect((await scene.handle.append([...batch], never)).size).toBe(0);
    expect((await scene.handle.append([record('c')], never)).size).toBe(0);
    expect(await contents(scene.direct.handle)).toEqual(['first', 'a', 'b', 'c']);
  });

  test('it is stored once even if it is resent on another connection', async () => {
    await using scene = await behindProxy();
    const batch = [record('a')];
    scene.proxy.loseAnswer(api.Produce);
    expect((await scene.handle.append(batch, never)).size).toBe(1);
    expect((await scene.direct.handle.append(batch, never)).size).toBe(0);
    expect(await contents(scene.direct.handle)).toEqual(['first', 'a']);
  });

  test('the batch after an abandoned one is not taken for its duplicate', async () => {
    await using scene = await behindProxy();
    scene.proxy.loseAnswer(api.Produce);
    expect((await scene.handle.append([record('abandoned')], never)).size).toBe(1);
    expect((await scene.handle.append([record('next')], never)).size).toBe(0);
    expect(await contents(scene.direct.handle)).toEqual(['first', 'abandoned', 'next']);
  });

  test.each([
    ['resent', ['first', 'a', 'b']],
    ['abandoned', ['first', 'b']],
  ])('a delayed request cannot land behind later ones, if it was %s', async (fate, expected) => {
    await using scene = await behindProxy();
    const batch = [record('a')];
    const held = scene.proxy.hold(api.Produce);
    const appending = scene.handle.append(batch, never);
    (await held).cut();
    expect((await appending).size).toBe(1);
    if (fate === 'resent') expect((await scene.handle.append(batch, never)).size).toBe(0);
    expect((await scene.handle.append([record('b')], never)).size).toBe(0);
    await (await held).release();
    expect(await contents(scene.direct.handle)).toEqual(expected);
  });

  test('a batch that is too large fails alone, and later ones are stored on both partitions', async () => {
    await using topic = await newTopic(url, { partitions: 2 });
    const failures = await topic.handle.append([record('a', 0), record('x'.repeat(1_100_000), 1)], never);
    expect([...failures]).toMatchObject([[1, { stored: 'no', error: { code: 'MESSAGE_TOO_LARGE' } }]]);
    expect((await topic.handle.append([record('b', 0), record('c', 1)], never)).size).toBe(0);
    await using member = await join(topic.handle);
    await until(() => member.records.length === 3);
    expect(new Set(member.bodies())).toEqual(new Set(['a', 'b', 'c']));
  });

  test('the fullest append that the limits allow fits one partition', async () => {
    await using topic = await newTopic(url);
    const { batchRecords, batchBytes, recordBytes } = topic.handle.limits;
    const properties = Object.fromEntries(range(80).map((index) => [String.fromCodePoint(40 + index), '']));
    const body = 'x'.repeat(Math.floor(batchBytes / batchRecords) - 80 - 36);
    const many = range(batchRecords).map((index) => ({ ...record(body), properties, timestamp: index && Date.now() }));
    expect((await topic.handle.append(many, never)).size).toBe(0);
    const one = { ...record('x'.repeat(recordBytes - 80 - 36)), properties };
    expect((await topic.handle.append([one], never)).size).toBe(0);
  });

  test('a deleted topic is named, and takes sends again once it is made anew', async () => {
    await using topic = await newTopic(url);
    await topic.handle.append([record('old')], never);
    await using other = await dial(url);
    await other.admin.deleteTopic(topic.name, never);
    const batch = [record('new')];
    const failures = await topic.handle.append(batch, never);
    expect(failures.get(0)).toMatchObject({ stored: 'no', error: { code: 'TOPIC_NOT_FOUND' } });
    const handle = await topic.connection.openTopic(spec(topic.name), never);
    expect((await handle.append(batch, never)).size).toBe(0);
    expect(await contents(handle)).toEqual(['new']);
  });

  test('an abort ends an append at once', async () => {
    await using scene = await behindProxy();
    const controller = new AbortController();
    const held = scene.proxy.hold(api.Produce);
    const appending = scene.handle.append([record('a')], controller.signal);
    await held;
    controller.abort();
    expect((await appending).get(0)).toMatchObject({ stored: 'maybe', error: { code: 'ABORTED' } });
  });

  test('a black-holed socket is replaced', async () => {
    await using scene = await behindProxy();
    const batch = [record('a')];
    void scene.proxy.hold(api.Produce);
    expect((await scene.handle.append(batch, never)).get(0).error.message).toContain('no answer');
    expect((await scene.handle.append(batch, never)).size).toBe(0);
    expect(await contents(scene.direct.handle)).toEqual(['first', 'a']);
  });

  test('an idle connection fails when no broker is left', async () => {
    await using scene = await behindProxy();
    await scene.proxy[Symbol.asyncDispose]();
    expect(await scene.connection.failed).toMatchObject({ code: 'UNREACHABLE', retryable: true });
  });

  test('a dead address among the hosts does no harm', async () => {
    const dead = await proxyTo(url);
    await dead[Symbol.asyncDispose]();
    await using topic = await newTopic(`${dead.url},${new URL(url).host}`);
    expect(topic.handle.partitions).toBe(1);
  });

  test('a server that is not Kafka gives an error', async () => {
    await using server = createServer((socket) =>
      socket
        .on('error', () => {})
        .resume()
        .write(Buffer.alloc(16, 255)),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    await expect(dial(`kafka://127.0.0.1:${server.address().port}`)).rejects.toMatchObject({
      code: 'UNREACHABLE',
      message: expect.stringContaining('not Kafka'),
    });
  });
});

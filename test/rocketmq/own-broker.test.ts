// What needs servers of its own: access keys, TLS, a crash, and a second broker.
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { dirname, join as joinPath } from 'node:path';
import { inspect, promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { launch } from '../../conformance/launcher/index.ts';
import { reservePorts } from '../../conformance/launcher/ports.ts';
import { configLines } from '../../conformance/launcher/recipe.ts';
import { java, LIGHT_JVM } from '../../conformance/launcher/recipes/java.ts';
import { Sandbox } from '../../conformance/launcher/sandbox.ts';
import { connect, topic as define } from '../../index.ts';
import { isLeftOut } from '../conformance/servers.ts';
import { append, dial, group, join, never, range, record, remoting, send, spec, transports, until } from './support.ts';

const SECRET = 'p@ss/w%rd';
const auth = {
  authenticationEnabled: true,
  authenticationMetadataProvider:
    'org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider',
  initAuthenticationUser: JSON.stringify({ username: 'me', password: SECRET }),
};

(isLeftOut('rocketmq') ? describe.skip : describe)('on servers of its own', () => {
  const stack = new AsyncDisposableStack();
  let server, url, certificate;
  const as = (secret: string) => server.url.replace('//', `//me:${encodeURIComponent(secret)}@`);

  beforeAll(async () => {
    const { folder } = stack.use(new Sandbox('rocketmq-tls'));
    certificate = joinPath(folder, 'cert.pem');
    const key = joinPath(folder, 'key.pem');
    const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1'.split(' ');
    await promisify(execFile)('openssl', [...request, '-out', certificate, '-keyout', key]);
    const tls = `-Dtls.test.mode.enable=false -Dtls.server.certPath=${certificate} -Dtls.server.keyPath=${key}`;
    jest.replaceProperty(process, 'env', { ...process.env, JAVA_TOOL_OPTIONS: tls });
    const authenticationMetadataProvider = 'org.apache.rocketmq.proxy.auth.ProxyAuthenticationMetadataProvider';
    const proxy = {
      authenticationEnabled: true,
      authenticationMetadataProvider,
      tlsTestModeEnable: false,
      tlsCertPath: certificate,
      tlsKeyPath: key,
    };
    const settings = {
      ...auth,
      // Else a broker that is still warming up turns sends away, and only the core sends them again.
      brokerFastFailureEnable: false,
      fileReservedTime: 100,
      maxMessageSize: 2 ** 21,
      ...Object.fromEntries(Object.entries(proxy).map(([name, value]) => [`proxy.${name}`, value])),
    };
    server = stack.use(await launch('rocketmq', { own: true, settings }));
    url = as(SECRET);
    await using operator = await dial(url);
    for (const name of transports) {
      await (await operator.openTopic(spec(name), never)).ensureGroup(group(), never);
    }
  }, 400_000);

  afterAll(() => stack.disposeAsync());

  test.each(transports)('%s: a wrong or missing key is refused, and hidden', async (transport) => {
    for (const wrong of [as('hunter2'), server.url]) {
      const error = await dial(wrong, transport).catch((thrown) => thrown);
      expect(error).toMatchObject({ code: 'AUTH_FAILED', retryable: false });
      expect(inspect(error, { depth: null })).not.toContain('hunter2');
    }
  });

  test.each(transports)('%s: TLS works with a trusted certificate, and only with one', async (transport) => {
    const secure = url.replace('rocketmq:', 'rocketmqs:');
    await expect(dial(secure, transport)).rejects.toMatchObject({
      code: 'UNREACHABLE',
      message: expect.stringMatching(/self.signed/),
    });
    await using connection = await dial(`${secure}&ca=${certificate}`, transport);
    const handle = await connection.openTopic(spec(transport), never);
    await send(handle, ['secret']);
    await using member = await join(handle);
    expect(await member.take(1)).toEqual(['secret']);
    await member.records[0].ack(true);
  });

  test("the broker's own retention and message size are taken over", async () => {
    await using connection = await dial(url);
    const handle = await connection.openTopic(spec('limits'), never);
    expect(connection.capabilities.maxRetention).toBe(100 * 3_600_000);
    expect(handle.limits.recordBytes).toBeLessThan(2 ** 21);
    await append(handle, [record(handle, 'x'.repeat(handle.limits.recordBytes))]);
  });

  test('after kill -9 of the servers, both transports go on unaided and nothing is lost', async () => {
    await using clients = new AsyncDisposableStack();
    const crash = define('crash', { groups: transports });
    const direct = clients.use(await connect(url));
    await direct.producer(crash).send('before', { key: 'k' });
    const proxy = clients.use(await connect(url.replace(/\?.*/, '')));
    const seen = transports.map(() => new Set());
    for (const [index, mq] of [direct, proxy].entries()) {
      mq.on('error', () => {});
      await mq.consume(crash, { group: transports[index] }, ({ body }) => void seen[index].add(body));
    }
    await until(() => seen.every(({ size }) => size === 1));
    await server.kill();
    await until(() => !direct.health().connected && !proxy.health().connected);
    await server.restart();
    await direct.producer(crash).send('direct', { key: 'k' });
    await proxy.producer(crash).send('proxy', { key: 'k' });
    await until(() => seen.every(({ size }) => size === 3));
    expect(seen.map((bodies) => [...bodies])).toEqual(Array(2).fill(['before', 'direct', 'proxy']));
  }, 400_000);

  test('with two brokers, partitions keep their numbers while one is down', async () => {
    await using ports = await reservePorts();
    await using second = new Sandbox('rocketmq-b');
    const first = await readFile(joinPath(dirname(server.logFile), 'broker.conf'), 'utf8');
    const own = { brokerName: 'broker-0', listenPort: ports.first + 2, haListenPort: ports.first + 3 };
    second.write('broker.conf', `${first}\n${configLines({ ...own, storePathRootDir: second.folder })}`);
    const opens = ['java.nio', 'sun.nio.ch', 'jdk.internal.misc', 'jdk.internal.ref'].map(
      (name) => `--add-opens=java.base/${name}=ALL-UNNAMED`,
    );
    const site = { folder: second.folder, installed: dirname(server.classPath) };
    const main = ['org.apache.rocketmq.broker.BrokerStartup', '-c', 'broker.conf'];
    await second.start({
      argv: java(site, ...LIGHT_JVM, '-Xmx512m', ...opens, ...main),
      env: { ROCKETMQ_HOME: second.folder },
    });
    using watcher = await remoting(url);
    const brokersAre = (count: number) =>
      until(async () => (await watcher.nameServers.brokers()).size === count, 200_000);
    await brokersAre(2);

    const toAll = (handle) => range(5).map((partition) => record(handle, partition, undefined, { partition }));
    {
      await using connection = await dial(url);
      const handle = await connection.openTopic(spec('wide', { partitions: 5 }), never);
      await handle.ensureGroup(group(), never);
      await append(handle, toAll(handle));
      await using member = await join(handle, { acks: true });
      await member.take(5);
      expect(member.records.filter(({ body, partition }) => Number(String(body)) === partition)).toHaveLength(5);
      await until(async () => (await connection.admin.lag('wide', 'g', never)).join('') === '00000');
    }

    await second.kill();
    await brokersAre(1);
    await using connection = await dial(url);
    const handle = await connection.openTopic(spec('wide'), never);
    expect(handle.partitions).toBe(5);
    const failures = await handle.append(toAll(handle), never);
    expect(new Set([...failures].map(([index, { error, stored }]) => [index, error.retryable, stored]))).toEqual(
      new Set(range(3).map((index) => [index, true, 'no'])),
    );
    await using member = await join(handle, { acks: true });
    expect((await member.take(2)).sort()).toEqual(['3', '4']);
    expect([member.partitions(), member.failures]).toEqual([[3, 4], []]);
  }, 400_000);
});

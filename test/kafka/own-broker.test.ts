// What needs a broker of its own: Kafka's Java client from its class path, secured listeners, and a restart.
import { execFile } from 'node:child_process';
import { appendFile } from 'node:fs/promises';
import { dirname, join as joinPath } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect, promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } from 'kafkajs';
import { launch } from '../../conformance/launcher/index.ts';
import { configLines } from '../../conformance/launcher/recipe.ts';
import { LIGHT_JVM } from '../../conformance/launcher/recipes/java.ts';
import { connect, topic as define } from '../../index.ts';
import { isLeftOut } from '../conformance/servers.ts';
import { contents, dial, join, never, newTopic, range, record, spec, until, withNativeAdmin } from './support.ts';

const run = promisify(execFile);
const hex = (text: string) => Buffer.from(text).toString('hex');
const PASSWORD = 'p@ss/w%rd';
const CODECS = ['gzip', 'snappy', 'lz4', 'zstd'];
const keys = range(200).map((index) => `${'aé€😀'.slice(0, index % 4)}${index}${'k'.repeat(index % 7)}`);

(isLeftOut('kafka') ? describe.skip : describe)('on a broker of its own', () => {
  let server, folder, port, readByJava, sentAt;

  beforeAll(async () => {
    server = await launch('kafka', { own: true });
    folder = dirname(server.logFile);
    port = Number(new URL(server.url).port);
    const identity = '-alias broker -keyalg EC -dname CN=broker -ext san=ip:127.0.0.1';
    await run('keytool', `-genkeypair -keystore store.p12 -storepass changeit ${identity}`.split(' '), { cwd: folder });

    const appendTime = [{ name: 'message.timestamp.type', value: 'LogAppendTime' }];
    const topics = [...CODECS, 'oddities', 'transactions'].map((topic) => ({ topic }));
    topics.push({ topic: 'append-time', configEntries: appendTime });
    await withNativeAdmin(server.url, (admin) => admin.createTopics({ topics, waitForLeaders: false }));
    await using mq = await connect(server.url);
    const messages = keys.map((key) => ({
      key,
      id: `id ${key}`,
      body: { key },
      properties: { from: 'café', none: '' },
    }));
    sentAt = Date.now();
    await mq.producer(define('from-redomq', { partitions: 7 })).sendBatch(messages);

    const peer = fileURLToPath(new URL('Peer.java', import.meta.url));
    const jvm = [...LIGHT_JVM, `-Djava.io.tmpdir=${folder}`, '--class-path', server.classPath];
    const { stdout } = await run('java', [...jvm, peer, `127.0.0.1:${port}`, folder, String(keys.length)]);
    readByJava = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  }, 300_000);

  afterAll(() => server?.stop());

  async function read(name: string, count: number, groupName = 'g') {
    await using connection = await dial(server.url);
    await using member = await join(await connection.openTopic(spec(name), never), groupName);
    await until(() => member.records.length >= count);
    return member.records;
  }

  test('the Java client reads what is sent, in the partition where it would put the key', () => {
    expect(readByJava).toHaveLength(keys.length);
    for (const key of keys) {
      const { body, headers, partition, placed, timestamp } = readByJava.find((each) => each.key === hex(key));
      expect(body).toBe(hex(JSON.stringify({ key })));
      expect(headers).toEqual({ 'redomq-id': hex(`id ${key}`), from: hex('café'), none: '' });
      expect(partition).toBe(placed);
      expect(timestamp).toBeGreaterThanOrEqual(sentAt);
    }
  });

  test.each(CODECS)("the Java client's %s batches are read", async (codec) => {
    const bodies = (await read(codec, 2000)).map(({ body }) => body.toString());
    expect(bodies).toEqual(range(2000).map((index) => `${index} `.repeat(50)));
  });

  test('tombstones, binary keys and odd headers are read', async () => {
    const [tombstone, odd] = await read('oddities', 2);
    expect(tombstone).toMatchObject({ key: 'gone', body: null, timestamp: 1234, properties: undefined });
    expect([odd.key, odd.body.length]).toEqual(['base64:/wA=', 0]);
    expect(Object.entries(odd.properties)).toEqual([
      ['twice', 'last'],
      ['binary', 'base64://4='],
      ['null', ''],
      ['constructor', 'c'],
      ['__proto__', 'p'],
    ]);
  });

  test('a message without an id gets one that is its own and does not change', async () => {
    const ids = async (groupName: string) => (await read('gzip', 2000, groupName)).map(({ id }) => id);
    const first = await ids('one');
    expect(new Set(first).size).toBe(2000);
    expect(await ids('other')).toEqual(first);
  });

  test("the broker's time is used where the topic says so", async () => {
    expect((await read('append-time', 1))[0].timestamp).toBeGreaterThanOrEqual(sentAt);
  });

  test('only committed transactions are read, and the lag reaches zero', async () => {
    await using mq = await connect(server.url);
    await using connection = await dial(server.url);
    const bodies = [];
    await mq.consume(define('transactions', { codec: 'text' }), { group: 'g' }, ({ body }) => void bodies.push(body));
    await until(async () => (await connection.admin.lag('transactions', 'g', never))[0] === 0);
    expect(bodies).toEqual(['committed 1', 'committed 2']);
  });

  test('replication that one broker cannot give is refused', async () => {
    await expect(newTopic(server.url, { replication: 'double-write' })).rejects.toMatchObject({ code: 'UNSUPPORTED' });
  });

  /** Takes effect at the next start. */
  async function addSecuredListeners() {
    const store = { type: 'PKCS12', location: joinPath(folder, 'store.p12'), password: 'changeit' };
    const names = ['PLAINTEXT', 'CONTROLLER', 'SASL_PLAINTEXT', 'SASL_SSL', 'SSL'];
    const module = (kind: string) =>
      `org.apache.kafka.common.security.${kind.toLowerCase()}.${kind}LoginModule required`;
    const settings = {
      listeners: names.map((name, index) => `${name}://127.0.0.1:${port + index}`).join(),
      'listener.security.protocol.map': names
        .map((name) => `${name}:${name.replace('CONTROLLER', 'PLAINTEXT')}`)
        .join(),
      'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512',
      'listener.name.sasl_plaintext.sasl.enabled.mechanisms': 'PLAIN',
      'listener.name.ssl.ssl.client.auth': 'required',
      'connections.max.reauth.ms': 3000,
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS;User:alice;User:CN=broker',
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.location': joinPath(folder, 'cert.pem'),
    };
    for (const [name, value] of Object.entries(store)) settings[`ssl.keystore.${name}`] = value;
    for (const listener of ['sasl_plaintext', 'sasl_ssl']) {
      const jaas = (mechanism: string) => `listener.name.${listener}.${mechanism}.sasl.jaas.config`;
      settings[jaas('plain')] = `${module('Plain')} user_alice="${PASSWORD}" user_bob="${PASSWORD}";`;
      settings[jaas('scram-sha-256')] = settings[jaas('scram-sha-512')] = `${module('Scram')};`;
    }
    await appendFile(joinPath(folder, 'server.properties'), configLines(settings));
  }

  describe('after kill -9 under load, and a start with secured listeners', () => {
    const seen = new Set();
    let sent = 0;

    beforeAll(async () => {
      await addSecuredListeners();
      await using mq = await connect(`${server.url}?sessionTimeout=3000`);
      mq.on('error', () => {});
      const numbers = define('restart', { partitions: 1, codec: 'text' });
      const producer = mq.producer(numbers, { timeout: 120_000 });
      await mq.consume(numbers, { group: 'g' }, ({ body }) => void seen.add(body));
      let last = Infinity;
      const send = async () => {
        while (sent < last) await producer.send(String(sent++), { key: 'k' });
      };
      const restart = async () => {
        await until(() => seen.size > 50);
        await server.restart();
        last = sent + 50;
      };
      await Promise.all([send(), restart()]);
      await until(() => seen.has(String(sent - 1)));
    }, 180_000);

    test('nothing is lost, out of order or stored twice', async () => {
      expect([...seen]).toEqual(range(sent).map(String));
      await using connection = await dial(server.url);
      expect(await contents(await connection.openTopic(spec('restart'), never))).toEqual([...seen]);
    });

    const login = (user: string, password = PASSWORD) => `${user}:${encodeURIComponent(password)}@127.0.0.1`;
    const ca = () => `ca=${joinPath(folder, 'cert.pem')}`;
    const identity = () => `cert=${joinPath(folder, 'cert.pem')}&key=${joinPath(folder, 'key.pem')}`;

    test.each([
      ['PLAIN', () => `kafka://${login('alice')}:${port + 2}`],
      ['PLAIN over TLS', () => `kafkas://${login('alice')}:${port + 3}?${ca()}`],
      ['SCRAM-SHA-256', () => `kafkas://${login('alice')}:${port + 3}?${ca()}&mechanism=scram-sha-256`],
      ['SCRAM-SHA-512', () => `kafkas://${login('alice')}:${port + 3}?${ca()}&mechanism=SCRAM-SHA-512`],
      ['a client certificate', () => `kafkas://127.0.0.1:${port + 4}?${ca()}&${identity()}`],
    ])('%s works', async (_, url) => {
      await using topic = await newTopic(url());
      await topic.handle.append([record('a')], never);
      expect(await contents(topic.handle)).toEqual(['a']);
    });

    test.each([
      ['a wrong password', 'AUTH_FAILED', 'password', () => `kafka://${login('alice', `${PASSWORD}!`)}:${port + 2}`],
      [
        'a wrong SCRAM password',
        'AUTH_FAILED',
        'password',
        () => `kafkas://${login('alice', `${PASSWORD}!`)}:${port + 3}?${ca()}&mechanism=scram-sha-512`,
      ],
      [
        'a mechanism that is off',
        'AUTH_FAILED',
        'mechanism',
        () => `kafka://${login('alice')}:${port + 2}?mechanism=scram-sha-256`,
      ],
      ['a login where none is taken', 'AUTH_FAILED', 'takes no login', () => `kafka://${login('alice')}:${port}`],
      ['no login where one is needed', 'UNREACHABLE', 'needs a login', () => `kafka://127.0.0.1:${port + 2}`],
      ['an unknown authority', 'AUTH_FAILED', 'certificate', () => `kafkas://${login('alice')}:${port + 3}`],
      ['no client certificate', 'AUTH_FAILED', 'cert and key', () => `kafkas://127.0.0.1:${port + 4}?${ca()}`],
      ['no TLS where it is needed', 'UNREACHABLE', 'kafkas://', () => `kafka://${login('alice')}:${port + 3}`],
    ])('%s is named', async (_, code, words, url) => {
      const error = await dial(url()).catch((thrown) => thrown);
      expect(error).toMatchObject({ code, message: expect.stringContaining(words) });
      expect(error.message).not.toContain('ECONNREFUSED');
      expect(inspect(error, { depth: null })).not.toContain(PASSWORD);
    });

    test('a user with only Read and Write on one topic and Read on its group can use them, and no more', async () => {
      await using topic = await newTopic(server.url, { name: 'granted.topic' });
      const allow = (resourceType, resourceName, operation) => ({
        resourceType,
        resourceName,
        operation,
        resourcePatternType: ResourcePatternTypes.LITERAL,
        principal: 'User:bob',
        host: '*',
        permissionType: AclPermissionTypes.ALLOW,
      });
      const acl = [
        allow(AclResourceTypes.TOPIC, topic.name, AclOperationTypes.READ),
        allow(AclResourceTypes.TOPIC, topic.name, AclOperationTypes.WRITE),
        allow(AclResourceTypes.GROUP, `${topic.name}:g`, AclOperationTypes.READ),
      ];
      await withNativeAdmin(server.url, async (admin) => {
        await admin.createAcls({ acl });
        const filter = { ...acl[2], resourcePatternType: ResourcePatternTypes.ANY };
        await until(async () => (await admin.describeAcls(filter)).resources.length > 0);
      });

      await using bob = await dial(`kafka://${login('bob')}:${port + 2}`);
      const handle = await bob.openTopic(spec(topic.name), never);
      expect((await handle.append([record('a')], never)).size).toBe(0);
      await using member = await join(handle);
      await until(() => member.records.length === 1);
      await expect(join(handle, 'other')).rejects.toMatchObject({ code: 'FORBIDDEN' });
      await expect(bob.openTopic(spec('other'), never)).rejects.toMatchObject({ code: 'FORBIDDEN' });
    });

    test('a member outlives the expiry of its login', async () => {
      await using topic = await newTopic(`kafka://${login('alice')}:${port + 2}`);
      await using member = await join(topic.handle);
      let sent = 0;
      for (const end = Date.now() + 4000; Date.now() < end; await until(() => member.records.length === sent)) {
        expect((await topic.handle.append([record(String(sent++))], never)).size).toBe(0);
      }
      expect([member.failures, member.reports]).toEqual([[], []]);
    });
  });
});

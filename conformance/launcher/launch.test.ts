import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtempDisposable, readdir, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { Redis } from 'ioredis';
import { launch, missingPrerequisite, type LaunchOptions } from './index.ts';
import { liveProcesses, treeOf, untilEnded } from './process-tree.ts';

const withRedis = !process.env.CI && (await missingPrerequisite('redis', { own: true })) ? describe.skip : describe;
const ownRedis = (options?: LaunchOptions) => launch('redis', { progress: () => {}, ...options, own: true });
const setEnv = (variables: NodeJS.ProcessEnv) => jest.replaceProperty(process, 'env', { ...process.env, ...variables });

async function call(url: string, command: string, ...args: string[]): Promise<unknown> {
  const client = new Redis(url, { retryStrategy: null }).on('error', () => {});
  return client.call(command, ...args).finally(() => client.disconnect());
}

afterEach(() => void jest.restoreAllMocks());

test('a server that is already running is used as it is, and needs no tools', async () => {
  setEnv({ REDOMQ_TEST_KAFKA_URL: 'kafka://127.0.0.1:9092', PATH: '' });
  await using server = await launch('kafka');
  expect(server).toMatchObject({ url: 'kafka://127.0.0.1:9092', owned: false });
  expect(server).not.toHaveProperty('kill');
  expect(await missingPrerequisite('kafka')).toBeUndefined();
});

test('missing tools are named', async () => {
  setEnv({ PATH: '/nowhere' });
  expect(await missingPrerequisite('kafka', { own: true })).toMatch(/^kafka needs Java 25 .* and Maven 3\.10 /);
  await expect(ownRedis()).rejects.toThrow(/^redis needs micromamba /);
});

withRedis('a started server', () => {
  // The first launch on a machine downloads.
  beforeAll(async () => (await ownRedis()).stop(), 600_000);

  test('serves with its settings, reports progress, and is gone after stop', async () => {
    setEnv({ REDOMQ_TEST_REDIS_URL: 'redis://127.0.0.1:6379' });
    const progress = jest.fn();
    await using server = await ownRedis({ settings: { appendfsync: 'always' }, progress });
    expect(server.url).not.toBe(process.env.REDOMQ_TEST_REDIS_URL);
    expect(await call(server.url, 'CONFIG', 'GET', 'appendfsync')).toContain('always');
    expect(await readFile(server.logFile, 'utf8')).toContain('Ready to accept connections');
    expect(progress).toHaveBeenCalledWith('Starting redis ...');

    await server.stop();
    await expect(call(server.url, 'PING')).rejects.toThrow('closed');
    expect(existsSync(dirname(server.logFile))).toBe(false);
    await expect(server.restart()).rejects.toThrow('was stopped');
  });

  test('keeps its port and data through kill and restart', async () => {
    await using server = await ownRedis();
    await call(server.url, 'SET', 'key', 'kept');
    await server.kill();
    await expect(call(server.url, 'PING')).rejects.toThrow('closed');
    await server.restart();
    expect(await call(server.url, 'GET', 'key')).toBe('kept');
    await server.restart();
    expect(await call(server.url, 'GET', 'key')).toBe('kept');
  });

  test('answers nothing between freeze and thaw', async () => {
    await using server = await ownRedis();
    await server.freeze();
    const reply = call(server.url, 'PING');
    expect(await Promise.race([reply, sleep(300, 'silence')])).toBe('silence');
    await server.thaw();
    expect(await reply).toBe('PONG');
  });

  test('that dies while starting gives the end of its log', async () => {
    await expect(ownRedis({ settings: { 'no-such-setting': 1 } })).rejects.toThrow(/ended \(1\).*no-such-setting/s);
  });

  test('that never serves gives up at the timeout', async () => {
    await expect(ownRedis({ settings: { requirepass: 'unknown' }, timeout: 300 })).rejects.toThrow('within 300 ms');
  });

  describe('leaves no process and no folder after', () => {
    const main = [join(import.meta.dirname, 'main.ts'), 'redis'];
    const script = (then: string) => [
      '--input-type=module',
      '--eval',
      `import { launch } from '${import.meta.resolve('./index.ts')}';
       const server = await launch('redis', { own: true });
       process.on('SIGUSR2', () => { throw new Error('uncaught'); });
       ${then};
       console.log(server.url);`,
    ];

    test.each([
      ['Ctrl-C of the command', main, 'SIGINT'],
      ['SIGTERM of the command', main, 'SIGTERM'],
      ['Ctrl-C of a program that does not handle it', script(''), 'SIGINT'],
      ['an uncaught exception', script(''), 'SIGUSR2'],
      ['kill -9', main, 'SIGKILL'],
      ['kill -9 while it is frozen', script('await server.freeze()'), 'SIGKILL'],
    ] as const)('%s', async (_, args, signal) => {
      await using temp = await mkdtempDisposable(join(tmpdir(), 'redomq-test-'));
      using launcher = spawn(process.execPath, args, {
        detached: true,
        stdio: ['ignore', 'pipe', 'ignore'],
        env: { ...process.env, TMPDIR: temp.path },
      });
      const [line] = await once(createInterface(launcher.stdout), 'line');
      expect(line).toMatch(/redis:\/\/127\.0\.0\.1:\d+/);
      const pids = await treeOf([launcher.pid!]);
      const survivors = async () => (await liveProcesses()).filter(({ pid }) => pids.includes(pid));
      expect(await survivors()).toContainEqual(
        expect.objectContaining({ command: expect.stringContaining('redis-server') }),
      );
      expect(await readdir(temp.path)).toHaveLength(1);

      // A terminal signals the whole foreground group.
      process.kill(-launcher.pid!, signal);
      await untilEnded(pids, 30_000);
      expect(await survivors()).toEqual([]);
      expect(await readdir(temp.path)).toEqual([]);
    });
  });
});

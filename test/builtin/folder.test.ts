import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from '@jest/globals';
import { connect, topic } from '../../index.ts';
import { consumeAll, copyOf, numbered, scratchFolder } from './tools.ts';

const golden = fileURLToPath(new URL('format-1', import.meta.url));
const refusal = (code, text) => ({ code, retryable: false, message: expect.stringContaining(text) });

// The folder was written by the first release. Never write it anew: a later format gets a folder of its own.
test('a folder of format 1 opens, with its messages, groups and placement of keys', async () => {
  using copy = copyOf(golden);
  await using mq = await connect({ url: `file:${copy.path}`, autoCreate: false });
  await mq.producer(topic('orders')).send({ n: 30 }, { key: 'käy0' });
  const read = async (group) => {
    const messages = await consumeAll(mq, topic('orders'), group, (message) => message);
    return messages.sort((a, b) => a.body.n - b.body.n);
  };

  const all = await read('new');
  expect(all.slice(0, 30)).toMatchObject(
    Array.from({ length: 30 }, (_, n) => ({
      id: `id-${n}`,
      key: n % 5 === 4 ? undefined : `käy${n % 5}`,
      timestamp: 1_800_000_000_000 + n,
      properties: n % 2 === 0 ? {} : { source: 'wéb', empty: '' },
      body: { n, padding: 'x'.repeat(n < 24 ? 100 : 0) },
    })),
  );
  expect(all[30].partition).toBe(all[0].partition);
  expect((await read('billing')).map(({ id }) => id).slice(0, -1)).toEqual(numbered(12, 18, 'id-'));
  expect(await consumeAll(mq, topic('trimmed'), 'new', ({ body }) => body)).toEqual(['kept']);
  await expect(mq.producer(topic('deleted')).send(1)).rejects.toMatchObject({ code: 'TOPIC_NOT_FOUND' });
});

test('a newer format is refused and left as it is', async () => {
  using copy = copyOf(golden);
  const journal = readFileSync(join(copy.path, 'journal'));
  journal.writeUInt32LE(2, 8);
  writeFileSync(join(copy.path, 'journal'), journal);
  await expect(connect(`file:${copy.path}`)).rejects.toMatchObject(refusal('UNSUPPORTED', 'has format 2'));
  expect(readFileSync(join(copy.path, 'journal')).equals(journal)).toBe(true);
});

test('a folder that has lost its journal is refused, not started afresh', async () => {
  using copy = copyOf(golden);
  rmSync(join(copy.path, 'journal'));
  await expect(connect(`file:${copy.path}`)).rejects.toMatchObject(refusal('LOG_DAMAGED', 'journal is missing'));
});

test.each([
  ['notes.txt', refusal('INVALID_URL', 'is not a redomq folder')],
  ['journal', refusal('LOG_DAMAGED', 'is not a redomq journal')],
])('a folder with a foreign file %s is refused and gains no file', async (name, expected) => {
  using folder = scratchFolder();
  writeFileSync(join(folder.path, name), 'Dear diary, today I wrote');
  await expect(connect(`file:${folder.path}`)).rejects.toMatchObject(expected);
  expect(readdirSync(folder.path)).toEqual([name]);
});

test('a path that is a file, and URLs with parts that mean nothing, are refused', async () => {
  using folder = scratchFolder();
  writeFileSync(join(folder.path, 'plain'), '');
  await expect(connect(`file:${folder.path}/plain`)).rejects.toMatchObject(refusal('DISK_FAILED', 'must be a folder'));
  for (const url of ['file:', 'memory:name', `file:${folder.path}?sync=no`]) {
    await expect(connect(url)).rejects.toMatchObject({ code: 'INVALID_URL' });
  }
});

test('a first start that was interrupted is taken up again, and a new folder is private', async () => {
  using folder = scratchFolder();
  mkdirSync(join(folder.path, 'begun'));
  for (const name of ['lock', 'journal.new']) writeFileSync(join(folder.path, 'begun', name), '');
  for (const name of ['begun', 'not/yet/made']) {
    await (await connect(`file:${join(folder.path, name)}`)).close();
    expect(readdirSync(join(folder.path, name))).toEqual(['journal', 'lock', 'segments']);
  }
  expect(statSync(join(folder.path, 'not/yet/made')).mode & 0o777).toBe(0o700);
});

test('of clients that race for a folder in one process one gets it, until it closes', async () => {
  using folder = scratchFolder();
  const url = `file:${folder.path}`;
  const outcomes = await Promise.allSettled(Array.from({ length: 5 }, () => connect(url)));
  const { fulfilled, rejected } = Object.groupBy(outcomes, ({ status }) => status);
  await fulfilled[0].value.close();
  expect(rejected.map(({ reason }) => reason)).toMatchObject(Array(4).fill(refusal('FOLDER_LOCKED', folder.path)));
  await (await connect(url)).close();
});

test('names that differ only in case stay apart, and none reaches the file system', async () => {
  using folder = scratchFolder();
  const names = ['orders', 'Orders', 'CON', 'a..', 'journal'];
  const padding = 'x'.repeat(900_000);
  {
    await using mq = await connect(`file:${folder.path}`);
    for (const name of names) {
      await mq.producer(topic(name)).sendBatch(Array(8).fill({ body: { name, padding }, key: 'k' }));
    }
    // Waits for a checkpoint.
    await mq.producer(topic('other')).send(1);
  }
  expect(readdirSync(join(folder.path, 'segments')).join(' ')).toMatch(/^(\d+-\d+-\d+\.log ?)+$/);
  await using mq = await connect(`file:${folder.path}`);
  for (const name of names) {
    for (const group of ['g', 'G']) {
      expect(await consumeAll(mq, topic(name), group, ({ body }) => body.name)).toEqual(Array(8).fill(name));
    }
  }
});

import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Engine } from '../../broker/engine/engine.ts';
import { encodeFrame } from '../../broker/log/frame.ts';
import { decodeJournal } from '../../broker/log/journal-format.ts';
import { Log } from '../../broker/log/log.ts';
import { batchOf, copyOf, numbered, readIds, scratchFolder, until } from './tools.ts';

// One partition of 24 records: two segments of two frames each, a tail in the snapshot, and three later commits.
const sizes = { journalBytes: 1024, segmentBytes: 1000 };
const sent = numbered(0, 24);
const original = scratchFolder();
let journal;
let contents;
let segmentNames;

beforeAll(async () => {
  const log = await Log.open(original.path, sizes);
  await using engine = new Engine(log);
  const topic = await engine.openTopic({ name: 't', partitions: 1, autoCreate: true });
  const append = (ids, size) => engine.append(topic, new Map([[0, batchOf(ids, size)]]));
  for (let at = 0; at < 20; at += 5) {
    await append(sent.slice(at, at + 5), 160);
    const last = at === 15 ? append(['20'], 5) : undefined;
    await Promise.all([last, log.upkeep()]);
  }
  await engine[Symbol.asyncDispose]();
  await using again = new Engine(await Log.open(original.path));
  for (const id of sent.slice(21)) await again.append(again.topic('t'), new Map([[0, batchOf([id], 5)]]));
  await again[Symbol.asyncDispose]();

  journal = readFileSync(join(original.path, 'journal'));
  contents = decodeJournal(journal, 'journal');
  journal = journal.subarray(0, contents.end + 30);
  writeFileSync(join(original.path, 'journal'), journal);
  segmentNames = readdirSync(join(original.path, 'segments')).map((name) => join('segments', name));
});
afterAll(() => original.remove());

const flipped = (bytes, at, mask = 1 << (at % 8)) => Buffer.from(bytes).fill(bytes[at] ^ mask, at, at + 1);
const frameAt = (at) => contents.positions.findLast((position) => position <= at);

function outcomeOf(bytes) {
  try {
    return JSON.stringify(decodeJournal(bytes, 'journal').commits);
  } catch (error) {
    return `${error.code} ${error.message}`;
  }
}
const firstCommits = (count) => JSON.stringify(contents.commits.slice(0, count));

test('the folder under test has all its parts', () => {
  expect(segmentNames).toHaveLength(2);
  expect(contents.commits.length).toBeGreaterThanOrEqual(5);
});

test('a missing last segment stops no checkpoint, and putting it back makes the partition whole', async () => {
  using folder = scratchFolder();
  const log = await Log.open(folder.path, { journalBytes: 1024, segmentBytes: 2 ** 20 });
  await using engine = new Engine(log);
  const topic = await engine.openTopic({ name: 't', partitions: 1, autoCreate: true });
  const append = (id) => engine.append(topic, new Map([[0, batchOf([id], 1500)]]));
  await append('0');
  await log.upkeep();
  const path = join(folder.path, 'segments', readdirSync(join(folder.path, 'segments'))[0]);
  const bytes = readFileSync(path);
  rmSync(path);

  for (const id of numbered(1, 9)) await append(id);
  await log.upkeep();
  await expect(readIds(log, topic.partitions[0])).rejects.toMatchObject({ code: 'LOG_DAMAGED' });
  writeFileSync(path, bytes);
  expect(await readIds(log, topic.partitions[0])).toEqual(numbered(0, 10));
});

test('every truncation of the journal gives its whole commits, or is refused if it cuts the snapshot', () => {
  const ends = [...contents.positions.slice(1), contents.end];
  for (let length = 0; length <= journal.length; length++) {
    const whole = ends.filter((end) => end <= length).length;
    const expected = whole > 0 ? firstCommits(whole) : expect.stringMatching(/^LOG_DAMAGED journal .*at offset (0|16)/);
    expect(outcomeOf(journal.subarray(0, length))).toEqual(expected);
  }
});

test('every flipped byte of a closed journal is refused by its offset, or costs no change', () => {
  const seal = contents.positions.at(-1);
  expect(contents.commits.at(-1).changes).toEqual([]);
  for (let at = 0; at < journal.length; at++) {
    const expected =
      at < 16
        ? expect.stringMatching(/^(LOG_DAMAGED|UNSUPPORTED) journal /)
        : at < seal
          ? expect.stringContaining(`LOG_DAMAGED journal is damaged at offset ${frameAt(at)}:`)
          : firstCommits(contents.commits.length - (at < contents.end ? 1 : 0));
    expect(outcomeOf(flipped(journal, at))).toEqual(expected);
  }
});

test('a torn commit is cut whichever of its bytes are missing, even if its body looks like a frame', async () => {
  const seal = contents.positions.at(-1);
  const last = contents.positions.at(-2);
  for (let from = last; from < seal; from += 3) {
    const torn = Buffer.from(journal.subarray(0, seal)).fill(0, from, Math.min(from + 40, seal));
    expect(outcomeOf(torn)).toBe(firstCommits(contents.commits.length - 2));
  }

  using copy = copyOf(original.path);
  const lookalike = encodeFrame([], 0, { salt: contents.salt ^ 1, position: last + 40 }).header;
  const torn = Buffer.concat([journal.subarray(0, last + 40), lookalike, Buffer.alloc(500, 1)]);
  writeFileSync(join(copy.path, 'journal'), torn);
  {
    await using engine = new Engine(await Log.open(copy.path));
    expect(readFileSync(join(copy.path, 'journal'))).toHaveLength(last);
    await engine.append(engine.topic('t'), new Map([[0, batchOf(['next'])]]));
  }
  await using log = await Log.open(copy.path);
  expect(await readIds(log, log.catalog.partitions()[0])).toEqual([...sent.slice(0, -1), 'next']);
});

test('every truncation and flipped byte of a segment is refused by file and offset, after what came before it', async () => {
  using copy = copyOf(original.path);
  await using log = await Log.open(copy.path);
  const path = join(copy.path, 'segments', '1-0-0.log');
  const bytes = readFileSync(path);
  const second = 20 + bytes.readUInt32LE(4);
  expect(second).toBeLessThan(bytes.length);
  for (let at = 0; at < bytes.length; at++) {
    for (const spoilt of [flipped(bytes, at), bytes.subarray(0, at)]) {
      writeFileSync(path, spoilt, { flag: spoilt.length === at ? 'w' : 'r+' });
      const ids = [];
      const error = await readIds(log, log.catalog.partitions()[0], 0, ids).catch((thrown) => thrown);
      expect(`${error.code} ${error.message}`).toContain(
        `LOG_DAMAGED ${path} is damaged at offset ${at < second ? 0 : second}:`,
      );
      expect(ids).toEqual(sent.slice(0, at < second ? 0 : 5));
    }
  }
});

test('no mix of damage to a folder gives wrong data', async () => {
  const harm = fc.record({
    kind: fc.constantFrom('flip', 'cut', 'zero', 'insert', 'repeat', 'swap'),
    file: fc.nat(2),
    at: fc.noBias(fc.nat()),
    amount: fc.integer({ min: 1, max: 255 }),
  });
  const outcomes = new Set();
  const run = async (harms) => {
    using copy = copyOf(original.path);
    const names = ['journal', ...segmentNames];
    for (const { kind, file, at: anywhere, amount } of harms) {
      const path = join(copy.path, names[file]);
      const bytes = readFileSync(path);
      if (bytes.length === 0) continue;
      const at = anywhere % bytes.length;
      const harmed = {
        flip: () => flipped(bytes, at, amount),
        cut: () => bytes.subarray(0, at),
        zero: () => bytes.fill(0, at, Math.min(at + amount, bytes.length)),
        insert: () => Buffer.concat([bytes.subarray(0, at), Buffer.alloc(amount, amount), bytes.subarray(at)]),
        repeat: () => Buffer.concat([bytes, bytes.subarray(at)]),
        swap: () => readFileSync(join(original.path, names[(file + 1) % 3])),
      };
      writeFileSync(path, harmed[kind]());
    }
    const ids = [];
    try {
      await using log = await Log.open(copy.path);
      await readIds(log, log.catalog.partitions()[0], 0, ids);
      outcomes.add(ids.length < sent.length ? 'cut' : 'whole');
    } catch (error) {
      expect(`${error.code} ${error.message}`).toMatch(/^(LOG_DAMAGED .*(journal|\.log) .*at offset \d+|UNSUPPORTED)/);
      outcomes.add('refused');
    }
    expect(ids).toEqual(sent.slice(0, ids.length));
  };
  await fc.assert(fc.asyncProperty(fc.array(harm, { minLength: 1, maxLength: 3 }), run), { seed: 1, numRuns: 300 });
  expect(outcomes).toEqual(new Set(['cut', 'whole', 'refused']));
});

test('a member hears of a damaged segment, and goes on from there once the file is restored', async () => {
  using copy = copyOf(original.path);
  const path = join(copy.path, 'segments', '1-0-10.log');
  const bytes = readFileSync(path);
  writeFileSync(path, flipped(bytes, 50));
  await using engine = new Engine(await Log.open(copy.path));
  await engine.ensureGroup(engine.topic('t'), { name: 'g', from: 'earliest', aside: false });
  const reports = [];
  let next = 0;
  engine.join(engine.topic('t'), 'g', {
    assigned: () => ({ deliver: ({ count }) => (next += count) }),
    report: ({ code }) => reports.push([code, next]),
  });
  await until(() => reports.length > 0);
  writeFileSync(path, bytes);
  await until(() => next === sent.length);
  expect(reports).toEqual([['LOG_DAMAGED', 10]]);
});

import { expect, test } from '@jest/globals';
import { memory } from '../../adapters/builtin/index.ts';
import { conformance } from '../../conformance/index.ts';
import { overridingConnection, overridingHandle } from '../../conformance/tools/overriding.ts';
import { allStored, type Driver, type PartitionSink, type TopicHandle } from '../../core/ports/index.ts';

type Bug = (handle: TopicHandle) => Partial<TopicHandle>;

function broken(bug: Bug): Driver {
  return {
    async connect(url, connecting) {
      const connection = await memory.connect(url, connecting);
      return overridingConnection(connection, {
        async openTopic(spec, signal) {
          const handle = await connection.openTopic(spec, signal);
          return overridingHandle(handle, bug(handle));
        },
      });
    },
  };
}

const changing =
  (change: (records: any) => any): Bug =>
  (handle) => ({ append: (records, signal) => handle.append(change(records), signal) });

const leasing =
  (assign: (lease: any, assigned: (lease: any) => PartitionSink) => PartitionSink): Bug =>
  (handle) => ({
    subscribe: (group, sink, signal) =>
      handle.subscribe(
        group,
        {
          assigned: (lease) => assign(lease, (changed) => sink.assigned(changed)),
          failed: (error) => sink.failed(error),
          report: (error) => sink.report(error),
        },
        signal,
      ),
  });

const bugs: [bug: string, failingCase: string, Bug][] = [
  ['reverses a batch', 'sends that nobody awaits', changing((records) => records.toReversed())],
  ['stores a batch twice', 'runs three times and commits once', changing((records) => [...records, ...records])],
  [
    'drops empty properties',
    "properties are the sender's only",
    changing((records) =>
      records.map((record) => ({
        ...record,
        properties: Object.fromEntries(Object.entries(record.properties ?? {}).filter(([, value]) => value)),
      })),
    ),
  ],
  [
    'cuts long keys',
    'any 255 bytes',
    changing((records) => records.map((record) => ({ ...record, key: record.key.slice(0, 63) }))),
  ],
  [
    'moves keys between partitions',
    'are one key',
    ({ partitions }) => {
      let calls = 0;
      return { partitionOf: () => calls++ % partitions };
    },
  ],
  [
    'confirms what it could not store',
    'deleted behind the client',
    (handle) => ({
      append: (records, signal) =>
        handle.append(records, signal).then(
          () => allStored,
          () => allStored,
        ),
    }),
  ],
  [
    'starts every group at the end',
    'before any group existed',
    (handle) => ({
      ensureGroup: (group, signal) => handle.ensureGroup({ ...group, from: 'latest' }, signal),
    }),
  ],
  [
    'drops acks',
    'returning acknowledges',
    leasing((lease, assigned) =>
      assigned({
        partition: lease.partition,
        pause: () => lease.pause(),
        resume: () => lease.resume(),
        ack: async () => {},
      }),
    ),
  ],
  [
    'acks on delivery',
    'after a crash',
    leasing((lease, assigned) => {
      const core = assigned(lease);
      return {
        ...core,
        deliver: (records) => void lease.ack(records.at(-1)!.receipt).then(() => core.deliver(records)),
      };
    }),
  ],
  [
    'skips the drain',
    'members join and leave',
    leasing((lease, assigned) => ({ ...assigned(lease), drain: async () => {} })),
  ],
];

async function run(driver: Driver, name: string, patience?: number) {
  const cases = await conformance({ create: () => ({ url: 'memory:', driver }), patience });
  const matches = cases.filter((each) => each.name.includes(name));
  expect(matches).toHaveLength(1);
  return matches[0]!.run().then(
    () => 'passed',
    () => 'failed',
  );
}

test.concurrent.each(bugs)('a driver that %s fails "%s"', async (_, name, bug) => {
  expect(await run(broken(bug), name, 3_000)).toBe('failed');
});

test('the wrapper alone fails nothing', async () => {
  expect(
    await run(
      broken(() => ({})),
      'returning acknowledges',
    ),
  ).toBe('passed');
});

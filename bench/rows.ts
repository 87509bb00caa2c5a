import type { BackendName } from './backends.ts';
import type { ContenderName } from './contenders.ts';
import type { WorkName } from './works.ts';

export interface Row {
  readonly backend: BackendName;
  readonly work: WorkName;
  /** Who runs, and on how many messages: about two seconds' worth each. */
  readonly messages: Partial<Record<ContenderName, number>>;
  readonly targets: readonly Target[];
}

export interface Target {
  readonly of: ContenderName;
  /** A rate must reach its goal. The others must stay within it. */
  readonly metric: 'rate' | 'p50' | 'p99' | 'memory';
  /** The goal is a ratio to the best of these or, if there are none, a number in the metric's own unit. */
  readonly against: readonly ContenderName[];
  readonly goal: number;
  /** A lower bar, under which the result is a fault rather than a shortfall. */
  readonly floor?: number;
}

const MILLION = 1_000_000;
const FILE = 'redomq on file:';
const DIRECT = 'redomq, direct';
const PROXY = 'redomq, by proxy';
const OUTBOX = 'redomq outbox';
const SMALL = 'redomq outbox, small backlog';
const PLATFORMATIC = '@platformatic/kafka';
const ROCKETMQ = 'rocketmq-client-nodejs';
const ROCKETMQ_PUSH = 'rocketmq-client-nodejs, push';
const PG_OUTBOX = 'pg-transactional-outbox';

function rate(of: ContenderName, against: ContenderName[], goal: number, floor?: number): Target {
  return { of, metric: 'rate', against, goal, floor };
}
const loneSend = (of: ContenderName, ...against: ContenderName[]): Target => ({
  of,
  metric: 'p50',
  against,
  goal: 1.2,
});
const smallProcess = (of: ContenderName): Target => ({ of, metric: 'memory', against: [], goal: 200 });

function row(backend: BackendName, work: WorkName, messages: Row['messages'], ...targets: Target[]): Row {
  return { backend, work, messages, targets };
}

export const rows: readonly Row[] = [
  row('file', 'send', { [FILE]: 300_000, BullMQ: 30_000 }, rate(FILE, ['BullMQ'], 10, 5)),
  row('file', 'consume', { [FILE]: 500_000, BullMQ: 25_000 }, rate(FILE, ['BullMQ'], 20, 5)),
  row('file', 'lone', { [FILE]: 2_000, BullMQ: 2_000 }, loneSend(FILE, 'BullMQ')),
  row('file', 'sending', { 'no feature': 100_000, ttl: 100_000, delay: 50_000, rateLimit: 100_000, maxLag: 100_000 }),
  row('file', 'consuming', {
    'no feature': 200_000,
    ttl: 100_000,
    tags: 100_000,
    filter: 200_000,
    timeout: 200_000,
    rateLimit: 200_000,
    batches: 200_000,
    resequence: 100_000,
    'at most once': 50_000,
    delay: 50_000,
    'dead letters': 30_000,
    redrive: 30_000,
  }),
  row('file', 'backlog', { [FILE]: MILLION }, smallProcess(FILE)),

  row(
    'kafka',
    'send',
    { redomq: 200_000, kafkajs: 15_000, [PLATFORMATIC]: 20_000, NestJS: 15_000 },
    rate('redomq', ['kafkajs', PLATFORMATIC, 'NestJS'], 10),
    rate('redomq', ['kafkajs'], 5),
  ),
  row(
    'kafka',
    'batch',
    { redomq: 300_000, kafkajs: 100_000, [PLATFORMATIC]: 300_000 },
    rate('redomq', ['kafkajs', PLATFORMATIC], 1),
  ),
  row(
    'kafka',
    'consume',
    { redomq: 400_000, kafkajs: 300_000, [PLATFORMATIC]: 400_000, NestJS: 150_000 },
    rate('redomq', ['kafkajs'], 1),
    rate('redomq', ['NestJS'], 2),
  ),
  row('kafka', 'ordered', { redomq: 150_000, kafkajs: 3_000 }, rate('redomq', ['kafkajs'], 20, 10)),
  row(
    'kafka',
    'lone',
    { redomq: 3_000, kafkajs: 2_000, [PLATFORMATIC]: 3_000 },
    loneSend('redomq', 'kafkajs', PLATFORMATIC),
  ),
  row('kafka', 'backlog', { redomq: MILLION }, smallProcess('redomq')),

  row('rabbitmq', 'send', { redomq: 50_000, amqplib: 50_000 }, rate('redomq', ['amqplib'], 1, 0.9)),
  row('rabbitmq', 'consume', { redomq: 70_000, amqplib: 70_000 }, rate('redomq', ['amqplib'], 0.9)),
  row(
    'rabbitmq',
    'ordered',
    { redomq: 50_000, 'amqplib, prefetch 1': 3_000 },
    rate('redomq', ['amqplib, prefetch 1'], 15, 10),
  ),
  row('rabbitmq', 'lone', { redomq: 1_000, amqplib: 1_000 }, loneSend('redomq', 'amqplib')),
  row('rabbitmq', 'backlog', { redomq: MILLION }, smallProcess('redomq')),

  row(
    'rocketmq',
    'send',
    { [DIRECT]: 150_000, [PROXY]: 8_000, [ROCKETMQ]: 8_000 },
    rate(DIRECT, [ROCKETMQ], 20, 10),
    rate(PROXY, [ROCKETMQ], 1),
  ),
  row(
    'rocketmq',
    'consume',
    { [DIRECT]: 200_000, [PROXY]: 25_000, [ROCKETMQ]: 6_000 },
    rate(DIRECT, [ROCKETMQ], 50),
    rate(PROXY, [ROCKETMQ], 5),
  ),
  row(
    'rocketmq',
    'ordered',
    { [DIRECT]: 60_000, [PROXY]: 20_000, [ROCKETMQ]: 3_000, [ROCKETMQ_PUSH]: 5_000 },
    rate(DIRECT, [ROCKETMQ], 20, 10),
    rate(PROXY, [ROCKETMQ], 10),
    rate(DIRECT, [ROCKETMQ_PUSH], 20, 10),
    rate(PROXY, [ROCKETMQ_PUSH], 10),
  ),
  row(
    'rocketmq',
    'lone',
    { [DIRECT]: 3_000, [PROXY]: 1_500, [ROCKETMQ]: 1_500 },
    loneSend(DIRECT, ROCKETMQ),
    loneSend(PROXY, ROCKETMQ),
  ),
  row('rocketmq', 'backlog', { [DIRECT]: MILLION, [PROXY]: MILLION }, smallProcess(DIRECT), smallProcess(PROXY)),

  row(
    'postgres',
    'transact',
    {
      [OUTBOX]: 15_000,
      'redomq, no message': 15_000,
      'pg, no message': 15_000,
      'pg, a bare row by hand': 15_000,
      [PG_OUTBOX]: 9_000,
      'pg-boss': 4_000,
    },
    rate(OUTBOX, ['redomq, no message'], 0.75),
    rate(OUTBOX, ['pg, no message'], 0.75),
  ),
  row(
    'postgres',
    'drain',
    { [OUTBOX]: 100_000, 'pg-boss': 40_000, [PG_OUTBOX]: 3_000 },
    rate(OUTBOX, ['pg-boss'], 2),
    rate(OUTBOX, [PG_OUTBOX], 20),
  ),
  row(
    'postgres',
    'latency',
    { [OUTBOX]: 400, [PG_OUTBOX]: 400, 'pg-boss, notified': 400 },
    { of: OUTBOX, metric: 'p99', against: [PG_OUTBOX], goal: 0.2 },
  ),
  row('postgres', 'backlog', { [OUTBOX]: MILLION, [SMALL]: 100_000 }, rate(OUTBOX, [SMALL], 0.9), {
    of: OUTBOX,
    metric: 'memory',
    against: [SMALL],
    goal: 1.25,
  }),
];

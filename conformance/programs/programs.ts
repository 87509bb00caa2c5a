import { once } from 'node:events';
import { writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Driver } from '../../core/ports/index.ts';
import { connect, topic, type Client, type RedomqError, type Topic } from '../../index.ts';
import { through } from '../tools/backend.ts';
import { fail, quiesce, range } from '../tools/expect.ts';
import { watchResources } from './resources.ts';
import { watchSockets } from './sockets.ts';

/** What a program is told. Its URL comes in `REDOMQ_URL`, where other users of the machine cannot see the password. */
export interface Brief {
  readonly driverModule: string | undefined;
  readonly topic: string;
  /** The program's one number. */
  readonly count: number;
}

export interface Report {
  readonly result: unknown;
}

async function open({ driverModule }: Brief): Promise<Client> {
  if (driverModule === undefined) return connect();
  const { default: driver } = (await import(driverModule)) as { default: Driver };
  return connect(through(process.env.REDOMQ_URL!, driver));
}

const topicOf = (brief: Brief) => topic(brief.topic, { partitions: 1, groups: ['g'] });

/** Joins the group, and resolves once a message has gone all the way. */
async function roundTrip(mq: Client, where: Topic): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const token = crypto.randomUUID();
  await mq.consume(where, { group: 'g' }, ({ body }) => body === token && resolve());
  await mq.producer(where).send(token);
  await promise;
}

/** Prints a number so that it outlasts a kill in the next statement. */
function note(number: unknown): void {
  writeSync(1, `${String(number)}\n`);
}

/** What the suite runs in child processes. Each uses the public API as an application would. */
export const programs = {
  /** Closes with all kinds of work under way. */
  async busy(brief: Brief) {
    const mq = await open(brief);
    const where = topicOf(brief);
    const [backingOff, running] = [Promise.withResolvers<unknown>(), Promise.withResolvers<void>()];
    mq.on('retry', backingOff.resolve).on('error', () => {});
    const options = { group: 'g', timeout: 600_000, retry: { delay: 600_000, maxDelay: 600_000 } };
    await mq.consume(where, options, ({ body }) => {
      if (body === 'poison') fail();
      running.resolve();
      return new Promise(() => {});
    });
    const producer = mq.producer(where, { timeout: 600_000 });
    await mq.transaction(() => producer.sendBatch(['poison', 'endless'].map((key) => ({ key, body: key }))));
    await Promise.all([backingOff.promise, running.promise]);
    const sends = Promise.allSettled(range(100).map((body) => producer.send(body)));
    await Promise.all([mq.close({ timeout: 500 }), sends]);
  },

  /** Has its sockets destroyed under load and recovers; then loses them for good, and closes. */
  async weather(brief: Brief) {
    const sockets = watchSockets();
    const mq = (await open(brief)).on('error', () => {});
    const where = topicOf(brief);
    const producer = mq.producer(where, { timeout: 600_000 });
    const firstArrivals = new Set<unknown>();
    const last = Promise.withResolvers<void>();
    await mq.consume(where, { group: 'g' }, ({ body }) => {
      if (body === 10 && !firstArrivals.has(body)) sockets.cut();
      firstArrivals.add(body);
      if (body === brief.count - 1) last.resolve();
    });
    for (const body of range(brief.count)) await producer.send(body, { key: 'k' });
    await last.promise;

    sockets.cutForGood();
    const doomed = producer.send('doomed').then(
      () => 'stored',
      (error: RedomqError) => error.code,
    );
    while (mq.health().status === 'ok') await sleep(10);
    await mq.close({ timeout: 500 });
    return { firstArrivals: [...firstArrivals], doomed: await doomed };
  },

  /** Resolves to the share of one core that an idle client takes. */
  async idle(brief: Brief) {
    await using mq = await open(brief);
    await roundTrip(mq, topicOf(brief));
    // V8 goes on compiling and collecting for a while after a start.
    await sleep(2_000);
    const before = process.cpuUsage();
    await sleep(brief.count);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1_000 / brief.count;
  },

  /** Resolves to how many more of each resource the process holds after its cycles than before. */
  async cycle(brief: Brief) {
    const count = watchResources();
    const cycle = async () => {
      await using mq = await open(brief);
      await roundTrip(mq, topicOf(brief));
    };
    await cycle();
    await quiesce();
    const before = count();
    for (let cycles = 0; cycles < brief.count; cycles++) await cycle();
    const leaks = () =>
      Object.entries(count()).flatMap(([name, held]) => {
        const more = held - before[name as keyof typeof before];
        return more > 0 ? [`${more} ${name}`] : [];
      });
    // A socket takes a moment to close.
    for (let polls = 0; polls < 300 && leaks().length > 0; polls++) await sleep(10).then(quiesce);
    return leaks();
  },

  /** Resolves to the warnings that came of a dead letter and an error, with and then without handlers. */
  async warn(brief: Brief) {
    const warnings: string[] = [];
    process.removeAllListeners('warning').on('warning', (warning) => warnings.push(warning.message));
    await using mq = await open(brief);
    const where = topicOf(brief);
    let next = Promise.withResolvers<void>();
    await mq.consume(where, { group: 'g', retry: { attempts: 2, delay: 1 } }, ({ body }) =>
      body === 'poison' ? fail() : next.resolve(),
    );
    const trouble = async () => {
      next = Promise.withResolvers();
      await mq.transaction(async (tx) => {
        tx.whileCommit(() => Promise.reject(new Error('the hook broke')));
        for (const body of ['poison', 'next']) await tx.send(where, body, { key: 'k' });
      });
      await next.promise.then(quiesce);
      return warnings.splice(0);
    };
    const ignore = () => {};
    mq.on('error', ignore).on('deadLetter', ignore);
    const heard = await trouble();
    mq.off('error', ignore).off('deadLetter', ignore);
    return { heard, unheard: await trouble() };
  },

  /** Sends the numbers below `count`, and dies in the listener of the tenth. */
  async dieAtMostOnce(brief: Brief) {
    const mq = await open(brief);
    const where = topicOf(brief);
    await mq.producer(where).sendBatch(range(brief.count).map((body) => ({ body, key: 'k' })));
    await mq.consume(where, { group: 'g', delivery: 'at-most-once', concurrency: 4 }, ({ body }) => {
      note(body);
      if (body === 9) process.kill(process.pid, 'SIGKILL');
    });
    await new Promise(() => {});
  },

  /** Delays the numbers below `count`, and dies when ten have arrived and the others are on their way. */
  async dieMoving(brief: Brief) {
    const mq = await open(brief);
    const where = topicOf(brief);
    const [warm, stored] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    await mq.producer(where).send('warm', { delay: 1 });
    let arrived = 0;
    await mq.consume(where, { group: 'g' }, async ({ body }) => {
      if (body === 'warm') return warm.resolve();
      await stored.promise;
      note(body);
      if (++arrived === 10) process.kill(process.pid, 'SIGKILL');
    });
    await warm.promise;
    await mq.producer(where).sendBatch(range(brief.count).map((body) => ({ body, key: body, delay: 500 + 15 * body })));
    stored.resolve();
    await new Promise(() => {});
  },

  /** Does nothing but move delayed messages, for `count` milliseconds. */
  async onlyMove(brief: Brief) {
    const mq = await open(brief);
    await mq.moveDelayed(topicOf(brief));
    await sleep(brief.count, undefined, { ref: false });
    await mq.close();
  },

  async ignoreFailedSend(brief: Brief) {
    await using mq = await open(brief);
    void mq.producer(topic(brief.topic, { autoCreate: false })).send(1);
  },

  /** Resolves to why `connect()` fails. */
  misconnect: (brief: Brief) =>
    open(brief).then(
      () => 'connected',
      (error: RedomqError) => error.code,
    ),

  /** Creates a topic when the parent says so. */
  async race(brief: Brief) {
    await using mq = await open(brief);
    process.send!('ready');
    await once(process, 'message');
    await mq
      .producer(topic(brief.topic, { partitions: 2, groups: ['g', 'other'] }))
      .send(brief.count, { key: brief.count });
  },
};

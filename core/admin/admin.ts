import * as z from 'zod';
import { detached } from '../ambient.ts';
import type * as api from '../api/index.ts';
import { checkName, limits, ownNamePrefix } from '../limits.ts';
import { count, countOrInfinity, parseOptions } from '../options.ts';
import { deadLetters, isCompanionOf } from '../own-topics.ts';
import { type Admin, RedomqError } from '../ports/index.ts';
import { backlogOf, sum } from '../produce/lag.ts';
import type { Runtime } from '../runtime.ts';
import type { Link } from '../supervise/supervisor.ts';
import { groupSpec } from '../supervise/topic-access.ts';
import { checkTopic } from '../topic.ts';
import { deadline } from '../util/time.ts';
import { Turns } from '../util/turns.ts';
import { changeScan, listScan } from './dead-letter-admin.ts';
import { type Scan, Shelf } from './shelf.ts';

const alteration = z.strictObject({
  partitions: count.max(limits.partitions).optional(),
  retention: countOrInfinity.optional(),
  acceptReordering: z.boolean().optional(),
});
const position = z.union(
  [z.enum(['start', 'end']), z.int().nonnegative(), z.date().transform(Number)],
  "expected 'start', 'end', a Date or milliseconds since the epoch",
);
const listOptions = z.strictObject({ internal: z.boolean().optional() });

/** How long a call waits for a connection. */
const outagePatience = 10_000;

type AnyTopic = api.Topic<unknown, unknown>;

/** `mq.admin`: the rules of administration, over a driver's bare admin calls. */
export class Administration implements api.Admin {
  readonly #runtime: Runtime;
  /** By dead-letter topic, which only one scan can read at a time. */
  readonly #scans = new Map<string, Turns>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  async createTopic(topic: AnyTopic): Promise<api.TopicInfo> {
    const { spec } = this.#runtime.topics.accessTo(topic);
    await this.#call(async (_, { connection, signal }) => {
      const handle = await connection.openTopic({ ...spec, autoCreate: true }, signal);
      for (const group of topic.options.groups) await handle.ensureGroup(groupSpec(group, 'earliest'), signal);
    });
    return this.describeTopic(topic);
  }

  async alterTopic(topic: api.TopicRef, changes: api.TopicChanges): Promise<api.TopicInfo> {
    const name = nameOf(topic);
    const { partitions, retention, acceptReordering } = parseOptions('admin.alterTopic()', alteration, changes);
    await this.#call(async (admin, link) => {
      const current = (await admin.describeTopic(name, link.signal)).partitions;
      const grows = partitions !== undefined && partitions !== current;
      if (grows) await this.#checkGrowth(name, link, current, partitions, acceptReordering);
      if (retention !== undefined) await admin.setRetention(name, retention, link.signal);
      if (grows) await admin.growTopic(name, partitions, link.signal);
    });
    await this.#runtime.topics.known(name)?.refresh();
    return this.describeTopic(name);
  }

  async describeTopic(topic: api.TopicRef): Promise<api.TopicInfo> {
    const name = nameOf(topic);
    const { partitions, groups } = await this.#call((admin, { signal }) => admin.describeTopic(name, signal));
    return { name, partitions, groups: groups.filter((group) => !group.startsWith(ownNamePrefix)).sort() };
  }

  async listTopics(options?: { internal?: boolean }): Promise<string[]> {
    const { internal } = parseOptions('admin.listTopics()', listOptions, options);
    const names = await this.#call((admin, { signal }) => admin.listTopics(signal));
    return names.filter((name) => internal || !name.startsWith(ownNamePrefix)).sort();
  }

  async deleteTopic(topic: api.TopicRef): Promise<void> {
    const name = nameOf(topic);
    await this.#call(async (admin, { signal }) => {
      await admin.describeTopic(name, signal);
      // The topic goes last, so that a call which was cut short can be made again.
      const companions = (await admin.listTopics(signal)).filter((other) => isCompanionOf(name, other));
      for (const doomed of [...companions, name]) {
        await admin.deleteTopic(doomed, signal);
        this.#runtime.topics.known(doomed)?.forget();
      }
    });
  }

  async listGroups(topic: api.TopicRef): Promise<string[]> {
    return [...(await this.describeTopic(topic)).groups];
  }

  async deleteGroup(topic: api.TopicRef, group: string): Promise<void> {
    await this.#whileEmpty(topic, group, (admin, name, signal) => admin.deleteGroup(name, group, signal));
  }

  async members(topic: api.TopicRef, group: string): Promise<api.Member[]> {
    return this.#call((admin, { signal }) => admin.members(nameOf(topic), checkName('group', group), signal));
  }

  async lag(topic: api.TopicRef, group: string): Promise<api.Lag> {
    const partitions = await this.#call((admin, { signal }) =>
      admin.lag(nameOf(topic), checkName('group', group), signal),
    );
    return { total: sum(partitions), partitions };
  }

  async seek(topic: api.TopicRef, group: string, to: 'start' | 'end' | Date | number): Promise<void> {
    const target = parseOptions('admin.seek()', position, to);
    await this.#whileEmpty(topic, group, (admin, name, signal) => {
      if (target === 'end' || this.#runtime.supervisor.capabilities?.history)
        return admin.seek(name, group, target, signal);
      throw new RedomqError('UNSUPPORTED', "This backend keeps no history, so a group can only seek to 'end'.");
    });
  }

  async deadLetters<T>(
    topic: api.Topic<unknown, T>,
    group: string,
    options?: api.DeadLetterListing<T>,
  ): Promise<api.DeadLetter<T>[]> {
    const { scan, letters } = listScan(topic, options);
    await this.#scan(topic, group, scan);
    return letters as api.DeadLetter<T>[];
  }

  async redrive<T>(
    topic: api.Topic<unknown, T>,
    group: string,
    selection?: api.DeadLetterSelection<T>,
  ): Promise<number> {
    const { scan, tally } = changeScan(topic, 'redrive', selection);
    // Without the group, a redriven message would leave the dead letters and reach nobody.
    const groups = await this.listGroups(topic);
    const begins = () => {
      if (groups.includes(group)) return true;
      const message = `Topic ${topic.name} has no group ${group} to redrive to. Start one of its consumers first.`;
      throw new RedomqError('GROUP_NOT_FOUND', message);
    };
    await this.#scan(topic, group, { ...scan, begins });
    return tally.count;
  }

  async purge<T>(topic: api.Topic<unknown, T>, group: string, selection?: api.DeadLetterSelection<T>): Promise<number> {
    const { scan, tally } = changeScan(topic, 'remove', selection);
    await this.#scan(topic, group, scan);
    return tally.count;
  }

  #scan(topic: AnyTopic, group: string, scan: Scan): Promise<void> {
    const shelf = new Shelf(this.#runtime, topic, group);
    const turns = this.#scans.getOrInsertComputed(deadLetters(topic, group).name, () => new Turns());
    return this.#call((_, link) => turns.take(() => shelf.scan(scan, link, link.signal)));
  }

  async #checkGrowth(
    name: string,
    link: Link,
    from: number,
    to: number,
    acceptsReordering: boolean | undefined,
  ): Promise<void> {
    if (to < from) throw new RedomqError('INVALID_OPTION', `Partitions only grow, and topic ${name} has ${from}.`);
    if (name.startsWith(ownNamePrefix)) throw new RedomqError('INVALID_OPTION', `The partitions of ${name} are fixed.`);
    if (acceptsReordering) return;
    const backlog = await backlogOf(name, link, () => this.#runtime.topics.peek(name, link));
    if (backlog === 0) return;
    const message = `Growing topic ${name} moves keys, and its groups have a backlog of ${backlog} that later messages could overtake. Let them catch up, or pass acceptReordering: true.`;
    throw new RedomqError('BACKLOG_NOT_EMPTY', message);
  }

  /** A live member would go on from where it was, and undo the change. */
  #whileEmpty(
    topic: api.TopicRef,
    group: string,
    change: (admin: Admin, name: string, signal: AbortSignal) => Promise<void>,
  ): Promise<void> {
    const name = nameOf(topic);
    return this.#call(async (admin, { signal }) => {
      const { length } = await admin.members(name, checkName('group', group), signal);
      if (length > 0)
        throw new RedomqError(
          'GROUP_ACTIVE',
          `Group ${group} of topic ${name} has ${length} live members. Close them first.`,
        );
      await change(admin, name, signal);
    });
  }

  #call<R>(work: (admin: Admin, link: Link) => Promise<R>): Promise<R> {
    const { supervisor } = this.#runtime;
    this.#runtime.admit();
    return detached(() =>
      this.#runtime.work.track(async () => {
        using limit = deadline(outagePatience, 'There is no connection.');
        const link = await supervisor
          .whenLinked(limit.signal)
          .catch((error: unknown) => Promise.reject(supervisor.outage ?? error));
        const { admin } = link.connection;
        if (!admin)
          throw new RedomqError(
            'UNSUPPORTED',
            "This connection has no admin calls. The backend's page says which URL gives them.",
          );
        return await work(admin, link);
      }),
    );
  }
}

/** The library's own topics, as `listTopics` shows them, can be named too. */
function nameOf(topic: api.TopicRef): string {
  if (typeof topic !== 'string') return checkTopic(topic).name;
  return /^redomq\.[\w.-]{1,500}$/.test(topic) ? topic : checkName('topic', topic);
}

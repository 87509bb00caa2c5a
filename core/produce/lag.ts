import { randomUUID } from 'node:crypto';
import { ownNamePrefix } from '../limits.ts';
import { own } from '../own-properties.ts';
import { keeperGroup } from '../own-topics.ts';
import type { Link } from '../supervise/supervisor.ts';
import type { OpenTopic } from '../supervise/topic-access.ts';
import { pause } from '../util/time.ts';

/** A little over the longest that a consumer holds back an ack. */
const ackTime = 150;
const longestCatchUp = 1500;

export function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, one) => total + one, 0);
}

async function groupsOf(topic: string, { connection }: Link, signal: AbortSignal): Promise<string[]> {
  return (await connection.admin!.describeTopic(topic, signal)).groups.filter((group) => group !== keeperGroup);
}

/** The total lag of each group, on a connection with admin calls. */
export async function groupLags(topic: string, link: Link, signal: AbortSignal): Promise<number[]> {
  const groups = await groupsOf(topic, link, signal);
  return (await Promise.all(groups.map((group) => link.connection.admin!.lag(topic, group, signal)))).map(sum);
}

/** What the topic's groups have yet to finish, after waiting a moment for as long as it shrinks. */
export async function backlogOf(topic: string, link: Link, open: () => Promise<OpenTopic>): Promise<number> {
  const backlog = await settledLag(topic, link);
  if (backlog > 0 || !link.connection.capabilities.lagOmitsDelivered) return backlog;
  const groups = await groupsOf(topic, link, link.signal);
  const members = await Promise.all(groups.map((group) => link.connection.admin!.members(topic, group, link.signal)));
  if (members.flat().length === 0) return 0;
  await fillWindows(await open());
  return settledLag(topic, link);
}

async function settledLag(topic: string, link: Link): Promise<number> {
  const end = performance.now() + longestCatchUp;
  for (let before = Infinity; ; await pause(ackTime, link.signal)) {
    const lag = sum(await groupLags(topic, link, link.signal));
    if (lag === 0 || lag >= before || performance.now() > end) return lag;
    before = lag;
  }
}

/**
 * Brings to light what is delivered but unfinished, where the lag leaves it out: of a whole window of records that
 * every group passes over, as many stay undelivered as there are unfinished ones ahead.
 */
async function fillWindows({ handle, link }: OpenTopic): Promise<void> {
  const filler = {
    key: undefined,
    timestamp: Date.now(),
    body: new Uint8Array(),
    properties: { [own.onlyGroup]: `${ownNamePrefix}none` },
  };
  for (let partition = 0; partition < handle.partitions; partition++) {
    for (let left = link.connection.capabilities.window; left > 0; left -= handle.limits.batchRecords) {
      const length = Math.min(left, handle.limits.batchRecords);
      const [failure] = (
        await handle.append(
          Array.from({ length }, () => ({ ...filler, id: randomUUID(), partition })),
          link.signal,
        )
      ).values();
      if (failure) throw failure.error;
    }
  }
}

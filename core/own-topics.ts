import type { Topic } from './api/index.ts';
import { holds } from './delay/levels.ts';
import { checkName, ownNamePrefix } from './limits.ts';
import { checkTopic, declare } from './topic.ts';

/** Holds every dead letter for whoever deals with it, whatever the user's own groups on that topic have read. */
export const keeperGroup = `${ownNamePrefix}keep`;
export const moverGroup = `${ownNamePrefix}mover`;

const deadLetterPrefix = `${ownNamePrefix}dead.`;
const delayPrefix = `${ownNamePrefix}delay.`;

/** The topic that a group's failed messages go to, with their bytes, properties and `message.deadLetter`. */
export function deadLetters(source: Topic<unknown, unknown>, group: string): Topic<Uint8Array> {
  // With no dot left in the group's name, the last dot tells topic from group, so no two pairs share a name.
  const escaped = checkName('group', group).replaceAll('_', '__').replaceAll('.', '_d');
  return companion(source, `${deadLetterPrefix}${checkTopic(source).name}.${escaped}`, 1, keeperGroup);
}

/** The topic in which a topic's delayed messages wait. */
export function delayTopic(source: Topic<unknown, unknown>): Topic<Uint8Array> {
  return companion(source, `${delayPrefix}${checkTopic(source).name}`, holds.length, moverGroup);
}

export function isDelayTopic(name: string): boolean {
  return name.startsWith(delayPrefix);
}

/** Whether `name` is a delay or dead-letter topic of `source`, or of such a topic. */
export function isCompanionOf(source: string, name: string): boolean {
  let owner: string;
  if (isDelayTopic(name)) owner = name.slice(delayPrefix.length);
  else if (name.startsWith(deadLetterPrefix)) owner = name.slice(deadLetterPrefix.length, name.lastIndexOf('.'));
  else return false;
  return owner === source || isCompanionOf(source, owner);
}

function companion(
  { options }: Topic<unknown, unknown>,
  name: string,
  partitions: number,
  group: string,
): Topic<Uint8Array> {
  const { replication, autoCreate } = options;
  const declared = declare(name, {
    partitions,
    groups: [group],
    codec: 'bytes',
    retention: Infinity,
    replication,
    autoCreate,
  });
  return declared as Topic<Uint8Array>;
}

// Format 1. Stored topics and offsets depend on everything here.
import { hash } from 'node:crypto';

const MAX_TOPIC_LENGTH = 249;
const DIGEST_LENGTH = 24;
const LIBRARY_NAME = /^[A-Za-z0-9][\w.-]*$/;

/**
 * Where a topic lives if Kafka refuses its own name: it is too long, or differs from an existing one only in "." and
 * "_". No name of the library's begins with "_", so an alias is never another topic's own name.
 */
export function aliasOf(name: string): string {
  const digest = hash('sha256', name).slice(0, DIGEST_LENGTH);
  return `_${name.slice(0, MAX_TOPIC_LENGTH - DIGEST_LENGTH - 2)}-${digest}`;
}

/** The names that a topic may have on Kafka, in the order in which to try creating it. */
export function nativeNamesOf(name: string): string[] {
  if (name.length > MAX_TOPIC_LENGTH) return [aliasOf(name)];
  return /[._]/.test(name) ? [name, aliasOf(name)] : [name];
}

/** Undefined for a topic that the library cannot name, and for an alias that had to be cut short. */
export function libraryNameOf(native: string): string | undefined {
  if (LIBRARY_NAME.test(native)) return native;
  const name = native.slice(1, -DIGEST_LENGTH - 1);
  return aliasOf(name) === native ? name : undefined;
}

/** Neither name can hold a colon. */
export function groupIdOf(topic: string, group: string): string {
  return `${topic}:${group}`;
}

export function parseGroupId(groupId: string): { topic: string; group: string } | undefined {
  const [topic = '', group = '', ...rest] = groupId.split(':');
  return rest.length === 0 && LIBRARY_NAME.test(topic) && LIBRARY_NAME.test(group) ? { topic, group } : undefined;
}

import { ownPropertyPrefix } from './limits.ts';
import type { Properties } from './ports/index.ts';

/** The properties that the core adds. They are a stored format: a new meaning takes a new name. */
export const own = {
  /** A dead letter's `DeadLetterInfo`, as JSON with a `version`. */
  deadLetter: `${ownPropertyPrefix}dead-letter`,
  /** A delayed message's way so far, as JSON with a `version`. */
  delay: `${ownPropertyPrefix}delay`,
  /** When the message expires, in milliseconds since the epoch. */
  expires: `${ownPropertyPrefix}expires`,
  /** `<store id> <row token>` on a half message. */
  halfRow: `${ownPropertyPrefix}half-row`,
  /** The one group that the record is for. Every other passes over it. */
  onlyGroup: `${ownPropertyPrefix}only-group`,
  /** On a dead letter that was written anew: the id of the scan that did so. */
  scan: `${ownPropertyPrefix}scan`,
  /** When the message was sent, on a record that was written later. */
  sent: `${ownPropertyPrefix}sent`,
  sequence: `${ownPropertyPrefix}sequence`,
  tag: `${ownPropertyPrefix}tag`,
} as const;

const noProperties: Properties = Object.freeze({});

/** The sender's properties, and of the core's only those named. */
export function sendersProperties(properties: Properties | undefined, ...kept: string[]): Properties {
  if (!properties) return noProperties;
  const isKept = ([name]: [string, string]) => !name.startsWith(ownPropertyPrefix) || kept.includes(name);
  return Object.fromEntries(Object.entries(properties).filter(isKept));
}

/** Another client may have written anything there. */
export function numberIn(properties: Properties | undefined, name: string): number | undefined {
  const text = properties?.[name];
  return text !== undefined && /^\d{1,16}$/.test(text) ? Number(text) : undefined;
}

export function jsonIn(properties: Properties | undefined, name: string): Record<string, unknown> | undefined {
  const text = properties?.[name];
  try {
    return text === undefined ? undefined : Object(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** A record that is written anew has a fresh timestamp, or else a broker's retention might take it at once. */
export function sentAt({ timestamp, properties }: { timestamp: number; properties: Properties | undefined }): number {
  return numberIn(properties, own.sent) ?? timestamp;
}

// Records to and from RocketMQ's messages, the same on both transports.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import {
  type IncomingRecord,
  type OutgoingRecord,
  type Properties,
  reservedProperties,
} from '../../core/ports/index.ts';
import { decompress } from './compression.ts';
import { isKeylessGroup, isPlain, messageGroupOf } from './placement.ts';

export interface NativeMessage {
  readonly id: string | undefined;
  readonly messageGroup: string | undefined;
  readonly bornTime: number;
  readonly body: Uint8Array;
  readonly compressed?: boolean;
  /** Pairs, since a name may be `__proto__`. */
  readonly properties: readonly (readonly [name: string, value: string])[];
}

export interface OutgoingMessage extends NativeMessage {
  readonly id: string;
}

/** Format 1: as JSON, whatever RocketMQ cannot take as it is. */
const EXTRAS = 'redomq-rocketmq1';
/** The record's timestamp, where it is not the message's born time. Apart from the rest because it is common. */
const TIME = 'redomq-rocketmq1-time';

const extrasSchema = z.object({
  id: z.string().optional(),
  key: z.string().optional(),
  emptyBody: z.boolean().optional(),
  properties: z.array(z.tuple([z.string(), z.string()])).optional(),
  commit: z.boolean().optional(),
});
type Extras = z.infer<typeof extrasSchema>;

const PLACEHOLDER_BODY = new Uint8Array(1);
const EMPTY_BODY = new Uint8Array(0);
const CONTROL = /\p{Cc}/u;

/** A batch has one born time for all its messages. */
export function toMessage(record: OutgoingRecord, bornTime: number): OutgoingMessage {
  const id = isPlain(record.id) ? record.id : newId();
  return build(record, id, record.key === undefined ? undefined : messageGroupOf(record.key), bornTime, undefined);
}

/**
 * A half message may have no group. It gets an id of its own, as the proxy tells transactions apart by that alone, and
 * is born now, as the broker times its check-backs from then. With `commit`, whoever is asked about it commits it.
 */
export function toHalfMessage(record: OutgoingRecord, { commit }: { commit: boolean }): OutgoingMessage {
  return build(record, newId(), undefined, Date.now(), commit ? { commit } : undefined);
}

function build(
  record: OutgoingRecord,
  id: string,
  messageGroup: string | undefined,
  bornTime: number,
  extras: Extras | undefined,
): OutgoingMessage {
  const properties: [string, string][] = [];
  if (record.properties) {
    for (const pair of Object.entries(record.properties)) {
      (travelsAsIs(...pair) ? properties : ((extras ??= {}).properties ??= [])).push(pair);
    }
  }
  if (id !== record.id) (extras ??= {}).id = record.id;
  if (messageGroup !== record.key) (extras ??= {}).key = record.key;
  if (!record.body?.length) (extras ??= {}).emptyBody = true;
  if (extras) properties.push([EXTRAS, JSON.stringify(extras).replace(/\p{Cc}/gu, escapeControl)]);
  if (bornTime !== record.timestamp) properties.push([TIME, String(record.timestamp)]);
  return { id, messageGroup, bornTime, body: record.body?.length ? record.body : PLACEHOLDER_BODY, properties };
}

export function toRecord<Receipt>(message: NativeMessage, receipt: Receipt): IncomingRecord<Receipt> {
  let timestamp = message.bornTime;
  let extras: Extras | undefined;
  let pairs: (readonly [string, string])[] | undefined;
  for (const pair of message.properties) {
    const name = pair[0];
    if (name === TIME) timestamp = Number.isFinite(+pair[1]) ? +pair[1] : timestamp;
    else if (name === EXTRAS) extras = parseExtras(pair[1]);
    else if (!reservedProperties.has(name)) (pairs ??= []).push(pair);
  }
  if (extras?.properties) (pairs ??= []).push(...extras.properties);
  const group = message.messageGroup;
  return {
    id: extras?.id ?? message.id,
    key: extras?.key ?? (group === undefined || isKeylessGroup(group) ? undefined : group),
    timestamp,
    body: extras?.emptyBody ? EMPTY_BODY : message.compressed ? decompress(message.body) : message.body,
    properties: pairs && (Object.fromEntries(pairs) as Properties),
    receipt,
  };
}

/** Whether this half message stands for a plain send, so that its answer is always commit. */
export function commitsItself(message: NativeMessage): boolean {
  return message.properties.some(([name, value]) => name === EXTRAS && parseExtras(value)?.commit === true);
}

/** The broker drops empty values, the proxy refuses control characters, and the client's maps lose `__proto__`. */
function travelsAsIs(name: string, value: string): boolean {
  if (name === '' || value === '' || name === '__proto__' || name === EXTRAS || name === TIME) return false;
  return !reservedProperties.has(name) && !CONTROL.test(name) && !CONTROL.test(value);
}

function parseExtras(json: string): Extras | undefined {
  try {
    return extrasSchema.parse(JSON.parse(json));
  } catch {
    // Anyone can send a property of this name; the message is delivered all the same.
    return undefined;
  }
}

function escapeControl(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

function newId(): string {
  return randomUUID().replaceAll('-', '').toUpperCase();
}

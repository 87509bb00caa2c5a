import type { IncomingRecord } from '../../core/ports/index.ts';
import type { Delivery } from './amqplib.ts';

/** AMQP has no key, and its timestamp counts seconds. */
export const KEY_HEADER = 'redomq-amqp-key';
export const TIME_HEADER = 'redomq-amqp-time';

// Besides the driver's: what the broker adds, and what it would act on if a dead letter carried it.
const notProperties = new Set([
  KEY_HEADER,
  TIME_HEADER,
  'x-delivery-count',
  'x-acquired-count',
  'x-death',
  'CC',
  'BCC',
]);

/** Reads any client's message. The receipt is its delivery tag. */
export function toRecord({ content, fields, properties: native }: Delivery): IncomingRecord<number> {
  const headers: Record<string, unknown> = native.headers ?? {};
  let properties: [string, string][] | undefined;
  for (const name in headers) {
    if (!notProperties.has(name)) (properties ??= []).push([name, toText(headers[name])]);
  }
  const time = headers[TIME_HEADER];
  return {
    id: (native.messageId as string | undefined) || undefined,
    key: toText(headers[KEY_HEADER]) || undefined,
    timestamp: typeof time === 'number' ? time : native.timestamp ? native.timestamp * 1000 : Date.now(),
    body: content,
    properties: properties && Object.fromEntries(properties),
    receipt: fields.deliveryTag,
  };
}

function toText(value: unknown): string {
  if (typeof value === 'string') return value;
  const plain = unwrap(value) ?? '';
  return typeof plain === 'object' ? JSON.stringify(plain, unwrapNested) : `${plain as string | number | boolean}`;
}

/** `JSON.stringify` has turned a Buffer into an object by the time it calls this, so the holder is asked. */
function unwrapNested(this: Record<string, unknown>, name: string): unknown {
  return unwrap(this[name]);
}

/** Bytes come as a Buffer, and the types that JavaScript lacks as `{ '!': type, value }`. */
function unwrap(value: unknown): unknown {
  if (Buffer.isBuffer(value)) return value.toString();
  if (typeof value !== 'object' || value === null || !('!' in value) || !('value' in value)) return value;
  if (value['!'] !== 'decimal') return value.value;
  const { digits, places } = value.value as { digits: number; places: number };
  return digits / 10 ** places;
}

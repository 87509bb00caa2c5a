import { type Properties, RedomqError, reservedProperties } from './ports/index.ts';

/** One set for all backends, so that what passes on `memory:` passes on every broker. */
export const limits = {
  topicName: 100,
  groupName: 64,
  partitions: 1024,
  bodyBytes: 1_000_000,
  keyBytes: 255,
  idBytes: 255,
  properties: 64,
  propertyName: 128,
  propertiesBytes: 8192,
  delay: 366 * 24 * 3_600_000,
} as const;

/** Begins the names of the library's own topics and groups. */
export const ownNamePrefix = 'redomq.';
/** Begins the names of the library's own properties. */
export const ownPropertyPrefix = 'redomq-';

export const tagPattern = /^[A-Za-z0-9._:/-]{1,128}$/;
const namePattern = /^[A-Za-z0-9][A-Za-z0-9._-]*$/;
const propertyNamePattern = /^[A-Za-z0-9][A-Za-z0-9._:/-]*$/;
const controlOrLoneSurrogate = /[\p{Cc}\p{Cs}]/u;

/** Shows a user's text in an error without letting it run on or reach a terminal raw. */
export function quote(text: string): string {
  return `"${printable(text, 120)}"`;
}

export function printable(text: string, maxLength: number): string {
  const cut = text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text;
  return cut.replaceAll(/[\p{Cc}\p{Cs}]/gu, ' ');
}

export function checkName(kind: 'topic' | 'group', name: unknown): string {
  const maxLength = limits[`${kind}Name`];
  const refuse = (why: string) => new RedomqError('INVALID_OPTION', `The ${kind} name ${why}.`);
  if (typeof name !== 'string') throw refuse('must be a string');
  if (name.length > maxLength) throw refuse(`${quote(name)} is longer than ${maxLength} characters`);
  if (!namePattern.test(name)) {
    throw refuse(`${quote(name)} must begin with a letter or digit, and hold only those, ".", "_" and "-"`);
  }
  if (name.startsWith(ownNamePrefix)) throw refuse(`${quote(name)} begins with "${ownNamePrefix}", which is reserved`);
  return name;
}

export function invalidMessage(message: string, cause?: unknown): RedomqError {
  return new RedomqError('INVALID_MESSAGE', message, { stored: 'no', cause });
}

export function checkKey(key: unknown): string | undefined {
  if (key === undefined) return undefined;
  if (typeof key === 'number' && !(Math.abs(key) <= Number.MAX_SAFE_INTEGER)) {
    throw invalidMessage(`The key ${key} is not an exact number. Give a bigint or a string.`);
  }
  const text = typeof key === 'number' || typeof key === 'bigint' ? String(key) : key;
  if (typeof text !== 'string') throw invalidMessage('A key must be a string, a number or a bigint, or be left out.');
  if (!text.isWellFormed()) throw invalidMessage('The key is not valid Unicode: it holds a lone surrogate.');
  return checkLength('key', text, limits.keyBytes);
}

export function checkId(id: unknown): string {
  if (typeof id !== 'string' || controlOrLoneSurrogate.test(id)) {
    throw invalidMessage('An id must be a string of valid Unicode without control characters.');
  }
  return checkLength('id', id, limits.idBytes);
}

function checkLength(what: string, text: string, maxBytes: number): string {
  if (text === '') throw invalidMessage(`The ${what} is empty. Give one, or leave it out.`);
  // A UTF-16 unit takes at most three bytes, so short text needs no measuring.
  if (text.length * 3 > maxBytes && Buffer.byteLength(text) > maxBytes) {
    throw invalidMessage(`The ${what} is ${Buffer.byteLength(text)} bytes of UTF-8; the limit is ${maxBytes}.`);
  }
  return text;
}

/** Returns a copy, since the sender may go on to change its own object. */
export function checkProperties(properties: unknown): Properties | undefined {
  if (properties === undefined) return undefined;
  if (Object.prototype.toString.call(properties) !== '[object Object]') {
    throw invalidMessage('Properties must be a plain object of strings.');
  }
  const copy = { ...(properties as Properties) };
  const names = Object.keys(copy);
  if (names.length > limits.properties) {
    throw invalidMessage(`There are ${names.length} properties; the limit is ${limits.properties}.`);
  }
  for (const name of names) checkProperty(name, copy[name]);
  const bytes = propertiesSize(copy);
  if (bytes > limits.propertiesBytes) {
    throw invalidMessage(`The properties take ${bytes} bytes; the limit is ${limits.propertiesBytes}.`);
  }
  return names.length === 0 ? undefined : copy;
}

function checkProperty(name: string, value: unknown): void {
  if (name.length > limits.propertyName || !propertyNamePattern.test(name)) {
    throw invalidMessage(
      `The property name ${quote(name)} must be 1 to ${limits.propertyName} letters, digits and "._:/-", and begin with a letter or digit.`,
    );
  }
  if (name.startsWith(ownPropertyPrefix) || reservedProperties.has(name)) {
    throw invalidMessage(`The property name ${quote(name)} is reserved. Choose another.`);
  }
  if (typeof value !== 'string' || controlOrLoneSurrogate.test(value)) {
    throw invalidMessage(`The property ${quote(name)} must be a string of valid Unicode without control characters.`);
  }
}

export function propertiesSize(properties: Properties): number {
  let bytes = 0;
  for (const name of Object.keys(properties)) bytes += name.length + Buffer.byteLength(properties[name]!);
  return bytes;
}

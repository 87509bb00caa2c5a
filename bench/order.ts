export const KEYS = 1_000;
export const PARTITIONS = 8;
export const BODY_BYTES = 256;

/** Messages are numbered from 0, and take the keys in turn. */
export interface Order {
  readonly n: number;
  readonly key: string;
  readonly note: string;
}

const keys = Array.from({ length: KEYS }, (_, index) => `k${String(index).padStart(3, '0')}`);
const room = BODY_BYTES - JSON.stringify({ n: 0, key: keys[0], note: '' }).length + 1;
const notesByDigits = Array.from({ length: 16 }, (_, digits) => ''.padEnd(room - digits, 'two books and a lamp, '));

export function order(n: number): Order {
  return { n, key: keys[n % KEYS]!, note: notesByDigits[String(n).length]! };
}

export function orders(from: number, to: number): Order[] {
  return Array.from({ length: to - from }, (_, index) => order(from + index));
}

export const encode = (body: Order) => Buffer.from(JSON.stringify(body));
export const decode = (bytes: Buffer) => JSON.parse(bytes.toString()) as Order;

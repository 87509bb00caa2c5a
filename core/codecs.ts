import { isUint8Array } from 'node:util/types';
import type { Codec } from './api/index.ts';

// Both are fatal: bytes that are not UTF-8 must be dead-lettered, not altered.
const jsonText = new TextDecoder('utf-8', { fatal: true });
const exactText = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

const json: Codec<unknown> = {
  encode(body) {
    const text = JSON.stringify(body) as string | undefined;
    if (text === undefined) throw new TypeError(`JSON has no form for ${typeof body}`);
    return Buffer.from(text);
  },
  decode: (bytes) => JSON.parse(jsonText.decode(bytes)),
};

const text: Codec<string> = {
  encode(body) {
    if (typeof body !== 'string' || !body.isWellFormed()) throw new TypeError('expected a string of valid Unicode');
    return Buffer.from(body);
  },
  decode: (bytes) => exactText.decode(bytes),
};

// Copies, since a sender may reuse its buffer and a listener may write to what a retry or a dead letter still needs.
function copy(body: Uint8Array): Uint8Array {
  if (!isUint8Array(body)) throw new TypeError('expected a Uint8Array');
  return Buffer.from(body);
}
const bytes: Codec<Uint8Array> = { encode: copy, decode: copy };

const builtIn = { json, text, bytes };
const resolved = new WeakSet<Codec<unknown>>(Object.values(builtIn));

export function resolveCodec(codec: keyof typeof builtIn | Codec<unknown>): Codec<unknown> {
  if (typeof codec === 'string') return builtIn[codec];
  if (resolved.has(codec)) return codec;
  const guarded: Codec<unknown> = {
    encode: (body) => copy(codec.encode(body)),
    decode: (encoded) => codec.decode(copy(encoded)),
  };
  resolved.add(guarded);
  return guarded;
}

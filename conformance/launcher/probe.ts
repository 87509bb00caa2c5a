import { connect } from 'node:net';
import { HOST } from './ports.ts';

/** The smallest exchange that shows a server to be serving. It needs no client package. */
export interface Probe {
  readonly port: number;
  readonly request: string | Uint8Array;
  /** Given all that has arrived so far: the verdict, or undefined to wait for more. */
  readonly judge: (reply: Buffer) => boolean | undefined;
}

const REPLY_TIMEOUT = 5000;

export function answers({ port, request, judge }: Probe): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  let reply = Buffer.alloc(0);
  const socket = connect({ host: HOST, port, signal: AbortSignal.timeout(REPLY_TIMEOUT) })
    .on('data', (chunk: Buffer) => {
      reply = Buffer.concat([reply, chunk]);
      const verdict = judge(reply);
      if (verdict !== undefined) resolve(verdict);
    })
    .on('error', () => resolve(false))
    .on('close', () => resolve(false));
  socket.write(request);
  return promise.finally(() => socket.destroy());
}

/** A judge for replies that hold these bytes at this offset. */
export function hasBytes(offset: number, expected: string | readonly number[]): Probe['judge'] {
  const bytes = Buffer.from(expected);
  const end = offset + bytes.length;
  return (reply) => (reply.length < end ? undefined : bytes.equals(reply.subarray(offset, end)));
}

/** A judge for replies that begin with their length, as `framed` writes it. */
export function wholeFrame(judge: (body: Buffer) => boolean): Probe['judge'] {
  return (reply) =>
    reply.length < 4 || reply.length < 4 + reply.readUInt32BE() ? undefined : judge(reply.subarray(4));
}

export function framed(...parts: Uint8Array[]): Buffer {
  const body = Buffer.concat(parts);
  return Buffer.concat([int32(body.length), body]);
}

export function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

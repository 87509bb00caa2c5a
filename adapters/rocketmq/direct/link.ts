import { createHmac } from 'node:crypto';
import { isIP, connect as connectPlain, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { RedomqError } from '../../../core/ports/index.ts';
import { connectionLost, disposed, serverError, unreachable } from '../errors.ts';
import { type Settings, splitAddress } from '../settings.ts';
import { CONNECT_MS, REPLY_MS } from '../transport.ts';
import { encodeHead, type Fields, type Frame, FrameReader } from './frame.ts';
import { type RequestName, requests, Status } from './protocol.ts';

export interface RequestOptions {
  readonly body?: Uint8Array;
  /** Reply codes, besides success, that the caller deals with. */
  readonly expect?: readonly number[];
  /** How long the server may hold the request on purpose. */
  readonly pollMs?: number;
}

export interface LinkEvents {
  notice?(frame: Frame): void;
  /** Not called after `close`. The error is `UNREACHABLE` if the server never spoke. */
  ended(error: RedomqError): void;
}

const NO_BODY = new Uint8Array(0);

/** One socket to a broker or a name server. A request without a reply in time ends it. */
export class Link {
  readonly #address: string;
  readonly #credentials: Settings['credentials'];
  readonly #events: LinkEvents;
  readonly #socket: Socket;
  readonly #pending = new Map<number, { waiter: PromiseWithResolvers<Frame> | undefined }>();
  readonly #connectTimer: NodeJS.Timeout;
  #opaque = 0;
  #connected = false;
  #heard = false;
  #ended: RedomqError | undefined;

  constructor(address: string, settings: Pick<Settings, 'tls' | 'credentials'>, events: LinkEvents) {
    this.#address = address;
    this.#credentials = settings.credentials;
    this.#events = events;
    const target = splitAddress(address);
    const servername = isIP(target.host) ? undefined : target.host;
    const socket = (this.#socket = settings.tls
      ? connectTls({ ...target, servername, secureContext: settings.tls })
      : connectPlain(target));
    this.#connectTimer = setTimeout(() => this.#fail(`no connection within ${CONNECT_MS} ms`), CONNECT_MS);
    // Nothing leaves before the server's certificate has passed.
    socket.setNoDelay().cork();
    socket.once(settings.tls ? 'secureConnect' : 'connect', () => {
      this.#connected = true;
      clearTimeout(this.#connectTimer);
      socket.uncork();
    });
    const reader = new FrameReader();
    socket.on('data', (chunk: Buffer) => {
      try {
        for (const frame of reader.read(chunk)) this.#receive(frame);
      } catch (error) {
        this.#fail(error);
      }
    });
    socket.on('error', (error) => this.#fail(error));
    socket.on('close', () => this.#fail('the server hung up'));
  }

  async request(name: RequestName, fields: Fields, options: RequestOptions = {}): Promise<Frame> {
    if (this.#ended) throw disposed('no');
    const { body = NO_BODY, expect, pollMs = 0 } = options;
    const [code, doing] = requests[name];
    const opaque = (this.#opaque = (this.#opaque + 1) & 0x7fff_ffff);
    const pending = Promise.withResolvers<Frame>();
    this.#pending.set(opaque, { waiter: pending });
    this.#write(encodeHead(code, opaque, this.#sign(fields, body), body.length), body);
    using _ = setTimeout(() => this.#fail(`no reply within ${REPLY_MS} ms`), pollMs + REPLY_MS);
    const reply = await pending.promise;
    if (reply.code === Status.ok || expect?.includes(reply.code)) return reply;
    throw serverError(reply.code, reply.remark, 'topic' in fields ? `${doing} topic "${fields.topic}"` : doing);
  }

  close(): void {
    this.#end(disposed('maybe'));
  }

  /** The requests of one tick share a system call. */
  #write(head: Buffer, body: Uint8Array): void {
    const socket = this.#socket;
    socket.cork();
    socket.write(head);
    if (body.length > 0) socket.write(body);
    process.nextTick(() => socket.uncork());
  }

  /** The signature covers the values in the order of their names, and the body. */
  #sign(fields: Fields, body: Uint8Array): Fields {
    if (!this.#credentials) return fields;
    const signed: Fields = { ...fields, AccessKey: this.#credentials.accessKey };
    const hmac = createHmac('sha1', this.#credentials.secretKey);
    for (const name of Object.keys(signed).sort()) hmac.update(String(signed[name]));
    return { ...signed, Signature: hmac.update(body).digest('base64') };
  }

  #receive(frame: Frame): void {
    this.#heard = true;
    if (!frame.isReply) return this.#events.notice?.(frame);
    const pending = this.#pending.get(frame.opaque);
    if (!pending) return;
    pending.waiter?.resolve(frame);
    // A Map's outgrown tables linger, and would keep each reply's messages from being collected young.
    pending.waiter = undefined;
    this.#pending.delete(frame.opaque);
  }

  #fail(cause: unknown): void {
    if (this.#ended) return;
    // A request that went out may have been carried out, even if the server never said a word.
    const stored = this.#connected ? 'maybe' : 'no';
    const error = this.#heard ? connectionLost(this.#address, cause) : unreachable(this.#address, cause, stored);
    this.#end(error);
    this.#events.ended(error);
  }

  #end(error: RedomqError): void {
    this.#ended ??= error;
    clearTimeout(this.#connectTimer);
    this.#socket.destroy();
    for (const { waiter } of this.#pending.values()) waiter?.reject(error);
    this.#pending.clear();
  }
}

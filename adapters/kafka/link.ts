import { addAbortListener } from 'node:events';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { abortError, messageOf, RedomqError } from '../../core/ports/index.ts';
import { frameReader } from './frames.ts';
import { type Client, refusalIn, type Wire } from './kafkajs.ts';
import { type Api, BROKER_TIMEOUT, type Request, type Response } from './protocol.ts';
import type { Address, Settings } from './settings.ts';

const OPEN_TIMEOUT = 7000;
export const ANSWER_TIMEOUT = BROKER_TIMEOUT + 3000;
const BAD_CERTIFICATE = /CERT|UNABLE_TO_VERIFY/;

/**
 * One socket to one broker, which ends for good at its first fault. A broker works on one request of a socket at a
 * time, so whatever waits there (a fetch, a join) needs a link of its own.
 */
export class Link implements Disposable {
  readonly #address: Address;
  readonly #wire: Wire;
  readonly #onEnd: () => void;
  readonly #waiting = new Set<(error: RedomqError) => void>();
  readonly #opening: Promise<void>;
  #socket: Socket | undefined;
  #open = false;
  #disposed = false;
  #ended: RedomqError | undefined;

  constructor(client: Client, settings: Settings, address: Address, onEnd: () => void) {
    this.#address = address;
    this.#onEnd = onEnd;
    this.#wire = client.wire(address, settings, (onConnect) => this.#dial(settings, onConnect));
    this.#opening = this.#watch(this.#wire.open(), OPEN_TIMEOUT).then(() => void (this.#open = true));
    this.#opening.catch(() => {});
  }

  get ended(): boolean {
    return this.#ended !== undefined;
  }

  /** It was ended on purpose. */
  get disposed(): boolean {
    return this.#disposed;
  }

  /** Resolves once the broker has answered and accepted the login. */
  async opened(): Promise<this> {
    await this.#opening;
    return this;
  }

  /** An aborted call may still reach the broker, but before any later call on this link. */
  call<A extends Api>(api: A, request: Request<A>, signal: AbortSignal, timeout = ANSWER_TIMEOUT) {
    return new Promise<Response<A>>((resolve, reject) => {
      if (signal.aborted) throw abortError(signal);
      if (this.#ended) throw this.#ended;
      const listening = addAbortListener(signal, () => reject(abortError(signal)));
      const send = () => {
        signal.throwIfAborted();
        return this.#watch(this.#wire.send(api, request), timeout);
      };
      const answer = this.#open ? send() : this.#opening.then(send);
      void answer.finally(() => listening[Symbol.dispose]()).then(resolve, reject);
    });
  }

  [Symbol.dispose](): void {
    if (this.#ended) return;
    this.#disposed = true;
    this.#end(new RedomqError('CONNECTION_LOST', `The connection to Kafka at ${this.#address.label} was closed.`));
  }

  #dial({ tls }: Settings, onConnect: () => void): Socket {
    const { host, port } = this.#address;
    const onread = frameReader(
      (frame) => this.#wire.receive(frame),
      () => this.#fail('its answer is not Kafka protocol'),
    );
    const options = { host, port, onread };
    const socket = tls
      ? connectTls({ ...options, secureContext: tls, servername: isIP(host) ? undefined : host }, onConnect)
      : connectTcp(options, onConnect);
    socket.setNoDelay(true).setKeepAlive(true, 60_000);
    socket.on('error', (error) => this.#fail(error));
    socket.on('end', () => this.#fail('the broker closed the connection'));
    return (this.#socket = socket);
  }

  /** Settles like `work`, unless the link ends first. Work that fails or takes too long ends it. */
  #watch<T>(work: Promise<T>, timeout: number): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const timer = setTimeout(() => this.#fail(`no answer in ${timeout} ms`), timeout);
    this.#waiting.add(reject);
    work.then(resolve, (error: unknown) => this.#fail(error));
    return promise.finally(() => {
      clearTimeout(timer);
      this.#waiting.delete(reject);
    });
  }

  #fail(thrown: unknown): void {
    if (!this.#ended) this.#end(thrown instanceof RedomqError ? thrown : this.#explain(thrown));
  }

  #explain(thrown: unknown): RedomqError {
    const refused = refusalIn(thrown, `accept a connection at ${this.#address.label}`);
    if (refused) return refused;
    const what = `Kafka at ${this.#address.label}: ${messageOf(thrown).trim()}`;
    const options = { cause: Error.isError(thrown) ? thrown : undefined };
    if (BAD_CERTIFICATE.test(String((thrown as NodeJS.ErrnoException).code))) {
      return new RedomqError('AUTH_FAILED', `No TLS session with ${what}. Check the URL's ca, cert and key.`, options);
    }
    if (this.#open) return new RedomqError('CONNECTION_LOST', `Lost the connection to ${what}.`, options);
    const advice = 'Check that it runs, that it advertises this address, and whether it needs kafkas://';
    return new RedomqError('UNREACHABLE', `Cannot reach ${what}. ${advice}.`, options);
  }

  #end(error: RedomqError): void {
    this.#ended = error;
    for (const reject of this.#waiting) reject(error);
    this.#socket?.destroy(error);
    this.#onEnd();
  }
}

// The one file that knows amqplib, with every workaround for it.
import type { Writable } from 'node:stream';
import type { Channel as AmqplibChannel, ChannelModel, ConfirmChannel, ConsumeMessage } from 'amqplib';
import { abortable, loadClient, RedomqError } from '../../core/ports/index.ts';
import { watchContact } from './contact.ts';
import { translate } from './errors.ts';
import type { Host, Settings } from './settings.ts';

export type Channel = AmqplibChannel;
export type Delivery = ConsumeMessage;

/** A channel in confirm mode that takes ready-made frames. */
export interface FrameChannel {
  readonly number: number;
  readonly frameMax: number;
  write(frames: Buffer): void;
}

export interface ConfirmListener {
  confirmed(tag: number, multiple: boolean, stored: boolean): void;
  returned(routingKey: string): void;
  closed(reason: unknown): void;
}

interface Line {
  readonly channel: ConfirmChannel;
  /** Resolves to the reason. */
  readonly closed: Promise<unknown>;
}

interface Internals {
  readonly frameMax: number;
  /** In seconds, as agreed with the broker, which may want less than was asked for. */
  readonly heartbeat: number;
  readonly channels: readonly { readonly buffer: Writable }[];
}

const CONNECT_TIMEOUT = 10_000;
const FAREWELL_TIMEOUT = 500;
/** A message's headers must fit in one frame, or the broker closes the connection. */
const LEAST_FRAME_MAX = 16_384;

let client: typeof import('amqplib') | undefined;

/** One TCP connection. */
export class Link implements AsyncDisposable {
  readonly #model: ChannelModel;
  readonly #socket: AbortController;
  readonly #failed = Promise.withResolvers<RedomqError>();
  #failure: unknown;
  #line: Promise<Line> | undefined;
  #alarm: string | undefined;
  readonly #onAlarm = new Set<() => void>();

  static async open(settings: Settings, { host, port }: Host, signal: AbortSignal): Promise<Link> {
    const { connect } = (client ??= await loadClient('amqplib', () => import('amqplib')));
    const { tls, username, password, vhost, heartbeatSeconds: heartbeat } = settings;
    // amqplib only half-closes its socket, which a dead peer then keeps open. Aborting destroys it.
    const socket = new AbortController();
    const protocol = tls ? 'amqps' : 'amqp';
    const options = {
      ...tls,
      signal: socket.signal,
      noDelay: true,
      timeout: CONNECT_TIMEOUT,
      clientProperties: { connection_name: 'redomq' },
    };
    try {
      const target = {
        protocol,
        hostname: host,
        port,
        username,
        password,
        heartbeat,
        vhost: encodeURIComponent(vhost),
      };
      const link = connect(target, options).then((model) => new Link(model, socket, settings.display));
      return await abortable(link, signal);
    } catch (thrown) {
      socket.abort();
      throw translate(thrown, `Cannot connect to RabbitMQ at ${host}:${port}, vhost "${vhost}", as "${username}"`);
    }
  }

  private constructor(model: ChannelModel, socket: AbortController, display: string) {
    this.#model = model;
    this.#socket = socket;
    model.on('error', (error) => (this.#failure ??= error));
    model.on('close', (error) => {
      this.#failure ??= error ?? new Error('Connection closed');
      this.#failed.resolve(translate(this.#failure, `The connection to ${display} ended`));
      // A moment later, so that the reply to the broker's own close gets out.
      setImmediate(() => socket.abort());
    });
    model.on('blocked', (reason) => {
      this.#alarm = reason;
      for (const notify of this.#onAlarm) notify();
    });
    model.on('unblocked', () => (this.#alarm = undefined));
    const { frameMax } = this.#internals;
    if (frameMax < LEAST_FRAME_MAX) {
      throw new RedomqError(
        'UNSUPPORTED',
        `RabbitMQ's frame_max is ${frameMax}. Raise it to ${LEAST_FRAME_MAX} or more.`,
      );
    }
  }

  get failed(): Promise<RedomqError> {
    return this.#failed.promise;
  }

  /** Why the broker has stopped reading from this connection, while it has. */
  get alarm(): string | undefined {
    return this.#alarm;
  }

  /** From now on the link fails before the broker can give it up. Not for one that an alarm may block. */
  failWithoutContact(): void {
    let channel: Channel | undefined;
    // On a channel of its own, so that the answer waits behind no other call and no backlog of deliveries.
    const probe = async () => (channel ??= await this.openChannel(() => {})).prefetch(1);
    const watch = watchContact(this.#internals.heartbeat * 1000, probe, (silentMs) => {
      this.#failure ??= new Error(`No round trip was completed for ${silentMs / 1000} s`);
      this.#socket.abort();
    });
    void this.failed.then(() => watch[Symbol.dispose]());
  }

  /** Settles like `work`, but stops waiting for it if there is an alarm. */
  async unlessAlarmed<T>(work: Promise<T>): Promise<T | undefined> {
    const { promise, resolve, reject } = Promise.withResolvers<T | undefined>();
    const giveUp = () => resolve(undefined);
    work.then(resolve, reject);
    if (this.#alarm !== undefined) giveUp();
    this.#onAlarm.add(giveUp);
    return promise.finally(() => this.#onAlarm.delete(giveUp));
  }

  get #internals(): Internals {
    return this.#model.connection as unknown as Internals;
  }

  async openChannel(closed: (reason: unknown) => void): Promise<Channel> {
    return this.#watch(await this.#model.createChannel(), closed);
  }

  /** amqplib spends several buffers, a callback and a socket write on each message. This spends them on a batch. */
  async openFrameChannel(listener: ConfirmListener): Promise<FrameChannel> {
    const channel = this.#watch(await this.#model.createConfirmChannel(), (reason) => listener.closed(reason));
    // Its own tally of confirms knows nothing of these messages.
    channel.removeAllListeners('ack').removeAllListeners('nack');
    channel.on('ack', ({ deliveryTag, multiple }) => listener.confirmed(deliveryTag, multiple, true));
    channel.on('nack', ({ deliveryTag, multiple }) => listener.confirmed(deliveryTag, multiple, false));
    channel.on('return', ({ fields }) => listener.returned(fields.routingKey));
    const number = (channel as unknown as { ch: number }).ch;
    const { frameMax, channels } = this.#internals;
    const { buffer } = channels[number]!;
    return { number, frameMax, write: (frames) => buffer.write(frames) };
  }

  /** Publishes one message on a shared channel, and resolves to whether the broker took it or refused it. */
  async publish(exchange: string, routingKey: string, body: Buffer): Promise<boolean> {
    const { channel, closed } = await (this.#line ??= this.#openLine());
    const failure = await new Promise<Error | null>((resolve) => {
      channel.publish(exchange, routingKey, body, { persistent: true }, resolve);
    });
    if (failure?.message === 'channel closed') throw await closed;
    return failure === null;
  }

  async #openLine(): Promise<Line> {
    const closed = Promise.withResolvers<unknown>();
    void closed.promise.then(() => (this.#line = undefined));
    try {
      const channel = await this.#model.createConfirmChannel();
      this.#watch(channel, closed.resolve);
      return { channel, closed: closed.promise };
    } catch (thrown) {
      closed.resolve(thrown);
      throw thrown;
    }
  }

  /** A channel error that nobody hears would end the connection. */
  #watch(channel: Channel, closed: (reason: unknown) => void): Channel {
    let reason: unknown;
    channel.on('error', (error) => (reason = error));
    channel.on('close', () => closed(reason ?? this.#failure ?? new Error('Connection closed')));
    return channel;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await briefly(this.#model.close());
    this.#socket.abort();
    await this.failed;
  }
}

export function ackThrough(channel: Channel, deliveryTag: number): void {
  channel.ack({ fields: { deliveryTag } } as Delivery, true);
}

/** Waits briefly for the broker's answer, which shows that it has read the channel's acks. Never rejects. */
export function closeChannel(channel: Channel): Promise<void> {
  return briefly(channel.close());
}

/** Waits for a step of closing, but not for a dead broker. Such a step fails only if all is closed already. */
export async function briefly(closing: PromiseLike<unknown>): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<unknown>();
  using _ = setTimeout(resolve, FAREWELL_TIMEOUT);
  closing.then(resolve, resolve);
  await promise;
}

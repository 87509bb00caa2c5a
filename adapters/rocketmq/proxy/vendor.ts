// All contact with rocketmq-client-nodejs. Only its generated gRPC stubs are used, because in 1.0.8 the classes above them:
// - hang in `startup()` with several topics or a missing group, and keep the process alive after a failed one;
// - write to ~/logs/rocketmq, and dead-letter an ordered message after one failure;
// - leave a receive running after `shutdown()`, which takes a message and keeps it;
// - acknowledge one message a request, and cannot receive a message of 4 MiB;
// - retry sends by themselves, and choose the message's id and time.
import { createHmac, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { connect, isIP, type Socket } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import type * as Grpc from '@grpc/grpc-js';
import type * as Definition from 'rocketmq-client-nodejs/proto/apache/rocketmq/v2/definition_pb.js';
import type { MessagingServiceClient } from 'rocketmq-client-nodejs/proto/apache/rocketmq/v2/service_grpc_pb.js';
import type * as Service from 'rocketmq-client-nodejs/proto/apache/rocketmq/v2/service_pb.js';
import { loadClient, type RedomqError } from '../../../core/ports/index.ts';
import { connectionLost, disposed, serverError, unreachable } from '../errors.ts';
import type { NativeMessage, OutgoingMessage } from '../message.ts';
import { type Settings, splitAddress } from '../settings.ts';
import { CONNECT_MS, FETCH_MESSAGES, LOCK_MS, POLL_MS, REPLY_MS } from '../transport.ts';

export interface Stubs {
  readonly grpc: typeof Grpc;
  readonly definition: typeof Definition;
  readonly service: typeof Service;
  readonly Client: typeof MessagingServiceClient;
  readonly Duration: new () => Seconds;
  readonly Timestamp: new () => Seconds;
}

interface Seconds {
  setSeconds(seconds: number): this;
  setNanos(nanos: number): this;
}

export interface RoutedQueue {
  readonly broker: string;
  readonly id: number;
  /** The proxy that serves it. */
  readonly endpoint: string;
  readonly type: string;
}

export interface Received extends NativeMessage {
  readonly id: string;
  readonly queueId: number;
  readonly offset: number;
  readonly handle: string;
}

export type Handle = Pick<Received, 'id' | 'handle'>;

/** Native names. Without a group, a session is a producer's. */
export interface Role {
  readonly topic: string;
  readonly group?: string;
}

export interface GroupSettings {
  /** Undefined if the group does not exist, where the proxy is too old to refuse the session for that. */
  readonly ordered: boolean | undefined;
  readonly maxAttempts: number;
}

export interface SessionEvents {
  settings(group: GroupSettings): void;
  check(message: NativeMessage, transactionId: string): void;
  ended(error: RedomqError): void;
}

const PACKAGE = 'rocketmq-client-nodejs';
const OK = 20000;
const NO_MESSAGE = 40401;
const UNAUTHORIZED = 40100;
const INTERNAL_ERROR = 50001;
const NO_TOPIC = 40402;
const NO_SESSION = 40015;
const GZIP = 2;
const TOPIC_TYPES = ['UNSPECIFIED', 'NORMAL', 'FIFO', 'DELAY', 'TRANSACTION', 'LITE', 'PRIORITY'];

export function loadStubs(): Promise<Stubs> {
  return loadClient(`${PACKAGE}@1.0.8`, async () => {
    // The stubs must meet the very copies of gRPC and protobuf that the client resolves.
    const require = createRequire(createRequire(import.meta.url).resolve(`${PACKAGE}/package.json`));
    const stub = (name: string) => require(`./proto/apache/rocketmq/v2/${name}_pb.js`);
    return {
      grpc: require('@grpc/grpc-js'),
      definition: stub('definition'),
      service: stub('service'),
      Client: stub('service_grpc').MessagingServiceClient,
      Duration: require('google-protobuf/google/protobuf/duration_pb').Duration,
      Timestamp: require('google-protobuf/google/protobuf/timestamp_pb').Timestamp,
    };
  });
}

/** One HTTP/2 connection to one proxy. */
export class Channel {
  readonly stubs: Stubs;
  readonly address: string;
  readonly client: MessagingServiceClient;
  readonly credentials: Settings['credentials'];
  heard = false;
  closed = false;
  readonly calls = new Set<{ cancel(): void }>();
  /** To be ended before it closes. */
  readonly sessions = new Set<AsyncDisposable>();
  readonly #sockets = new Set<Socket>();
  readonly #lost: (error: RedomqError) => void;

  constructor(stubs: Stubs, address: string, settings: Settings, lost: (error: RedomqError) => void) {
    this.stubs = stubs;
    this.address = address;
    this.credentials = settings.credentials;
    this.#lost = lost;
    this.client = new stubs.Client(`dns:${address}`, this.#credentials(settings), {
      // A socket of its own, which closes with it.
      'grpc.use_local_subchannel_pool': 1,
      'grpc.max_receive_message_length': -1,
      // gRPC would send an IP address as the TLS server name, which Node refuses.
      ...(settings.tls && isIP(splitAddress(address).host) ? { 'grpc.ssl_target_name_override': 'rocketmq' } : {}),
      'grpc.enable_retries': 0,
      'grpc.enable_channelz': 0,
      'grpc.enable_http_proxy': 0,
      'grpc.service_config_disable_resolution': 1,
    });
  }

  /** gRPC's own errors hold the request's metadata, and so its signature: only their text is kept. */
  translate({ code, details }: Pick<Grpc.ServiceError, 'code' | 'details'>): RedomqError {
    if (this.closed || code === this.stubs.grpc.status.CANCELLED) return disposed('maybe');
    const { UNAVAILABLE, DEADLINE_EXCEEDED, UNAUTHENTICATED, PERMISSION_DENIED } = this.stubs.grpc.status;
    const denied = code === UNAUTHENTICATED || code === PERMISSION_DENIED;
    if (!this.heard && !denied) return unreachable(this.address, new Error(details), 'no');
    if (code !== UNAVAILABLE && code !== DEADLINE_EXCEEDED) {
      return serverError(denied ? UNAUTHORIZED : INTERNAL_ERROR, details, 'serve a call');
    }
    const error = connectionLost(this.address, new Error(details));
    this.#lost(error);
    return error;
  }

  /** Closing alone would wait for the calls under way. */
  close(): void {
    this.closed = true;
    for (const call of this.calls) call.cancel();
    this.client.close();
    for (const socket of this.#sockets) socket.destroy(new Error('closed'));
  }

  /** gRPC cannot give up a dial, which to a dead host would keep the process alive for minutes. So this one goes first. */
  async probe(): Promise<void> {
    const socket = connect({ ...splitAddress(this.address), timeout: CONNECT_MS });
    socket.on('timeout', () => socket.destroy(new Error(`no connection within ${CONNECT_MS} ms`)));
    this.#own(socket);
    try {
      await once(socket, 'connect');
    } catch (error) {
      throw this.closed ? disposed('no') : unreachable(this.address, error, 'no');
    } finally {
      socket.destroy();
    }
  }

  /** gRPC closes a socket only once its peer agrees. The credentials are the one place where it shows its sockets. */
  #credentials({ tls }: Settings): Grpc.ChannelCredentials {
    const { createFromSecureContext, createInsecure } = this.stubs.grpc.credentials;
    const { host } = splitAddress(this.address);
    const verify: Grpc.VerifyOptions = { checkServerIdentity: (_, peer) => checkServerIdentity(host, peer) };
    const credentials = tls ? createFromSecureContext(tls, verify) : createInsecure();
    const createConnector = credentials._createSecureConnector.bind(credentials);
    credentials._createSecureConnector = (...options) => {
      const connector = createConnector(...options);
      const secure = connector.connect.bind(connector);
      return Object.assign(connector, { connect: (socket: Socket) => secure(this.#own(socket)) });
    };
    return credentials;
  }

  #own(socket: Socket): Socket {
    this.#sockets.add(socket);
    // Whoever waits for the socket hears of its errors.
    socket.on('error', () => {}).once('close', () => this.#sockets.delete(socket));
    return this.closed ? socket.destroy() : socket;
  }
}

type Reply = { getStatus(): Definition.Status | undefined };
type Method<Request, Response> = (
  request: Request,
  metadata: Grpc.Metadata,
  options: Grpc.CallOptions,
  done: (error: Grpc.ServiceError | null, response: Response) => void,
) => Grpc.ClientUnaryCall;

/** One client, as the proxy counts them: it keeps one role for each id. */
export class ProxyClient {
  readonly #channel: Channel;
  readonly #stubs: Stubs;
  readonly #id = `redomq@${randomUUID()}`;
  readonly #streams = new Set<{ cancel(): void }>();

  #signed: { second: number; metadata: Grpc.Metadata } | undefined;

  constructor(channel: Channel) {
    this.#channel = channel;
    this.#stubs = channel.stubs;
  }

  /** Needs valid credentials but no right. A client without a session is told so, which is an answer too. */
  async heartbeat(role?: Role): Promise<void> {
    const request = new this.#stubs.service.HeartbeatRequest().setClientType(this.#clientType(role));
    if (role?.group) request.setGroup(this.#resource(role.group));
    await this.#call('heartbeat', request, 'register this client', role ? OK : NO_SESSION);
  }

  /** Empty if there is no such topic. */
  async route(topic: string): Promise<RoutedQueue[]> {
    const request = new this.#stubs.service.QueryRouteRequest().setTopic(this.#resource(topic));
    request.setEndpoints(this.#endpoints());
    const reply = await this.#call<Service.QueryRouteResponse>(
      'queryRoute',
      request,
      `find topic "${topic}"`,
      NO_TOPIC,
    );
    return reply.getMessageQueuesList().map((queue) => {
      const types = queue.getAcceptMessageTypesList();
      const addresses = queue.getBroker()?.getEndpoints()?.getAddressesList() ?? [];
      return {
        broker: queue.getBroker()?.getName() ?? '',
        id: queue.getId(),
        endpoint: addresses.map((address) => `${address.getHost()}:${address.getPort()}`).join(),
        type: types.length > 1 ? 'MIXED' : (TOPIC_TYPES[types[0] ?? 0] ?? 'UNSPECIFIED'),
      };
    });
  }

  /** One message a request: the proxy sends a batch to whichever queue is next, whatever its message groups. */
  async send(topic: string, message: OutgoingMessage): Promise<void> {
    const { Message, MessageType, SystemProperties, Encoding } = this.#stubs.definition;
    const system = new SystemProperties()
      .setMessageId(message.id)
      .setBodyEncoding(Encoding.IDENTITY)
      .setBornTimestamp(secondsOf(new this.#stubs.Timestamp(), message.bornTime))
      .setMessageType(message.messageGroup === undefined ? MessageType.TRANSACTION : MessageType.FIFO);
    if (message.messageGroup !== undefined) system.setMessageGroup(message.messageGroup);
    const native = new Message().setTopic(this.#resource(topic)).setSystemProperties(system).setBody(message.body);
    for (const [name, value] of message.properties) native.getUserPropertiesMap().set(name, value);
    const request = new this.#stubs.service.SendMessageRequest().setMessagesList([native]);
    await this.#call('sendMessage', request, `store a message in topic "${topic}"`);
  }

  /** The proxy passes this on one-way, and answers without knowing what the broker made of it. */
  async endTransaction(topic: string, id: string, commit: boolean, checked: boolean): Promise<void> {
    const { TransactionResolution: Resolution, TransactionSource: Source } = this.#stubs.definition;
    const request = new this.#stubs.service.EndTransactionRequest()
      .setTopic(this.#resource(topic))
      .setMessageId(id)
      .setTransactionId(id)
      .setResolution(commit ? Resolution.COMMIT : Resolution.ROLLBACK)
      .setSource(checked ? Source.SOURCE_SERVER_CHECK : Source.SOURCE_CLIENT);
    await this.#call('endTransaction', request, `settle a half message of topic "${topic}"`);
  }

  /** Tells the proxy this client's role, without which it can neither receive nor be asked about half messages. */
  openSession(role: Role, events: SessionEvents): void {
    const stream = this.#track(() => this.#channel.client.telemetry(this.#metadata()));
    stream.on('data', (command: Service.TelemetryCommand) => {
      const refusal = errorOf(command.getStatus(), 'register this client');
      if (refusal) return events.ended(refusal);
      const check = command.getRecoverOrphanedTransactionCommand();
      if (check?.hasMessage()) events.check(toReceived(check.getMessage()!), check.getTransactionId());
      const settings = command.getSettings();
      const subscription = settings?.getSubscription();
      const ordered = subscription?.hasFifo() ? subscription.getFifo() : undefined;
      if (settings) events.settings({ ordered, maxAttempts: settings.getBackoffPolicy()?.getMaxAttempts() ?? 0 });
    });
    stream.on('error', (error: Grpc.ServiceError) => events.ended(this.#channel.translate(error)));
    stream.on('end', () => events.ended(connectionLost(this.#channel.address, 'the proxy ended the session')));
    stream.write(new this.#stubs.service.TelemetryCommand().setSettings(this.#settings(role)));
  }

  /** Else the proxy lists this client for two more minutes, and sends it check-backs. */
  async endSession({ group }: Role): Promise<void> {
    const request = new this.#stubs.service.NotifyClientTerminationRequest();
    if (group) request.setGroup(this.#resource(group));
    await this.#call('notifyClientTermination', request, 'unregister this client');
  }

  /** From any of a broker's queues that is free or locked under `attemptId`: the proxy lets nobody choose one. */
  receive({ topic, group }: Required<Role>, broker: string, attemptId: string): Promise<Received[]> {
    const { MessageQueue, Broker } = this.#stubs.definition;
    const request = new this.#stubs.service.ReceiveMessageRequest()
      .setGroup(this.#resource(group))
      .setMessageQueue(new MessageQueue().setTopic(this.#resource(topic)).setBroker(new Broker().setName(broker)))
      .setFilterExpression(this.#everything())
      .setBatchSize(FETCH_MESSAGES)
      .setInvisibleDuration(this.#duration(LOCK_MS))
      .setLongPollingTimeout(this.#duration(POLL_MS))
      .setAttemptId(attemptId);
    const deadline = Date.now() + POLL_MS + REPLY_MS;
    return new Promise((resolve, reject) => {
      const stream = this.#track(() => this.#channel.client.receiveMessage(request, this.#metadata(), { deadline }));
      const messages: Received[] = [];
      stream.on('data', (reply: Service.ReceiveMessageResponse) => {
        if (reply.hasMessage()) return void messages.push(toReceived(reply.getMessage()!));
        const refusal = errorOf(reply.getStatus(), `receive from topic "${topic}"`, NO_MESSAGE);
        if (refusal) reject(refusal);
      });
      stream.on('error', (error: Grpc.ServiceError) => reject(this.#channel.translate(error)));
      stream.on('end', () => resolve(messages));
    });
  }

  async ack({ topic, group }: Required<Role>, handles: readonly Handle[]): Promise<void> {
    const request = new this.#stubs.service.AckMessageRequest();
    request.setTopic(this.#resource(topic)).setGroup(this.#resource(group));
    for (const { id, handle } of handles) request.addEntries().setMessageId(id).setReceiptHandle(handle);
    await this.#call('ackMessage', request, `acknowledge messages of topic "${topic}"`);
  }

  /** Resolves to the message's new handle: the old one expires when it would have. */
  async hideFor({ topic, group }: Required<Role>, { id, handle }: Handle, ms: number): Promise<string> {
    const request = new this.#stubs.service.ChangeInvisibleDurationRequest()
      .setTopic(this.#resource(topic))
      .setGroup(this.#resource(group))
      .setMessageId(id)
      .setReceiptHandle(handle)
      .setInvisibleDuration(this.#duration(ms));
    const doing = `hold a message of topic "${topic}"`;
    const reply = await this.#call<Service.ChangeInvisibleDurationResponse>('changeInvisibleDuration', request, doing);
    return reply.getReceiptHandle();
  }

  /** Ends the session's stream and every receive. */
  cancelStreams(): void {
    for (const stream of this.#streams) stream.cancel();
  }

  #call<Response extends Reply>(
    method: keyof MessagingServiceClient,
    request: unknown,
    doing: string,
    expected = OK,
  ): Promise<Response> {
    const channel = this.#channel;
    return new Promise((resolve, reject) => {
      if (channel.closed) throw disposed('no');
      const invoke = channel.client[method] as Method<unknown, Response>;
      const options = { deadline: Date.now() + REPLY_MS };
      const call = invoke.call(channel.client, request, this.#metadata(), options, (error, reply) => {
        channel.calls.delete(call);
        if (error) return reject(channel.translate(error));
        channel.heard = true;
        const refusal = errorOf(reply.getStatus(), doing, expected);
        if (refusal) reject(refusal);
        else resolve(reply);
      });
      channel.calls.add(call);
    });
  }

  #track<Stream extends Grpc.ClientReadableStream<unknown>>(open: () => Stream): Stream {
    if (this.#channel.closed) throw disposed('no');
    const stream = open();
    this.#streams.add(stream);
    stream.on('status', () => this.#streams.delete(stream));
    return stream;
  }

  /** The signature covers only the time, to the second. */
  #metadata(): Grpc.Metadata {
    const second = Math.floor(Date.now() / 1000);
    if (this.#signed?.second === second) return this.#signed.metadata;
    const time = new Date(second * 1000).toISOString().replace(/[-:]|\.000/g, '');
    const metadata = new this.#stubs.grpc.Metadata();
    metadata.set('x-mq-client-id', this.#id);
    metadata.set('x-mq-date-time', time);
    metadata.set('x-mq-protocol', 'v2');
    // The proxy looks this up in a list that has no entry for Node.
    metadata.set('x-mq-language', 'OTHER');
    const { credentials } = this.#channel;
    if (credentials) {
      const signature = createHmac('sha1', credentials.secretKey).update(time).digest('hex').toUpperCase();
      const parts = `Credential=${credentials.accessKey}, SignedHeaders=x-mq-date-time, Signature=${signature}`;
      metadata.set('authorization', `MQv2-HMAC-SHA1 ${parts}`);
    }
    this.#signed = { second, metadata };
    return metadata;
  }

  #settings(role: Role): Definition.Settings {
    const { Settings, Publishing, Subscription } = this.#stubs.definition;
    const settings = new Settings().setClientType(this.#clientType(role)).setAccessPoint(this.#endpoints());
    const topic = this.#resource(role.topic);
    if (!role.group) return settings.setPublishing(new Publishing().setTopicsList([topic]));
    const subscription = new Subscription().setGroup(this.#resource(role.group));
    subscription.addSubscriptions().setTopic(topic).setExpression(this.#everything());
    return settings.setSubscription(subscription);
  }

  #clientType(role: Role | undefined): Definition.ClientType {
    const { ClientType } = this.#stubs.definition;
    return role?.group ? ClientType.SIMPLE_CONSUMER : ClientType.PRODUCER;
  }

  #endpoints(): Definition.Endpoints {
    const { Endpoints, AddressScheme } = this.#stubs.definition;
    const { host, port } = splitAddress(this.#channel.address);
    const endpoints = new Endpoints().setScheme(AddressScheme.DOMAIN_NAME);
    endpoints.addAddresses().setHost(host).setPort(port);
    return endpoints;
  }

  #everything(): Definition.FilterExpression {
    const { FilterExpression, FilterType } = this.#stubs.definition;
    return new FilterExpression().setType(FilterType.TAG).setExpression('*');
  }

  #resource(name: string): Definition.Resource {
    return new this.#stubs.definition.Resource().setName(name);
  }

  #duration(ms: number): Seconds {
    return secondsOf(new this.#stubs.Duration(), ms);
  }
}

function secondsOf(value: Seconds, ms: number): Seconds {
  const seconds = Math.floor(ms / 1000);
  return value.setSeconds(seconds).setNanos(Math.floor(ms - seconds * 1000) * 1e6);
}

function errorOf(status: Definition.Status | undefined, doing: string, expected = OK): RedomqError | undefined {
  const code: number = status?.getCode() ?? OK;
  if (code === OK || code === expected) return undefined;

  return serverError(code, status!.getMessage(), doing);
}

function toReceived(message: Definition.Message): Received {
  const system = message.getSystemProperties()!;
  const born = system.getBornTimestamp();
  return {
    id: system.getMessageId(),
    messageGroup: system.getMessageGroup() || undefined,
    bornTime: born ? born.getSeconds() * 1000 + Math.floor(born.getNanos() / 1e6) : 0,
    body: message.getBody_asU8(),
    compressed: (system.getBodyEncoding() as number) === GZIP,
    properties: message.getUserPropertiesMap().getEntryList(),
    queueId: system.getQueueId(),
    offset: system.getQueueOffset() ?? 0,
    handle: system.getReceiptHandle() ?? '',
  };
}

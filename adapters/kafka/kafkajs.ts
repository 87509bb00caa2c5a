// All use of kafkajs, and every workaround for it. It supplies the wire: SASL, throttling, versions and the encoding of
// requests. Its higher layers stay out, since each breaks a guarantee:
// - The producer rolls its sequence back after any error, so the broker drops the next batch as a duplicate.
// - The consumer has no revocation hook, commits for partitions that it has lost, and skips to the end when it has no
//   valid offset.
// - The cluster retries by itself, and keeps a socket that has timed out.
// - The record codec mangles headers such as `constructor`, takes compression codecs only from a global table that the
//   user's own kafkajs shares, and is slow.
// These modules are not public, which is why the version is pinned. Nothing here changes anything but its own instances.
import type { Socket } from 'node:net';
import { loadClient, messageOf, type RedomqError } from '../../core/ports/index.ts';
import { refusal } from './errors.ts';
import { type Api, type Fetched, type Request, type Response, TOPIC_RESOURCE } from './protocol.ts';
import { type Decompress, decompressor } from './records/compression.ts';
import type { Address, Settings } from './settings.ts';

export interface Client {
  readonly decompress: Decompress;
  /** `dial` is called once, by `open`. The wire ends when that socket is destroyed with an error. */
  wire(address: Address, settings: Settings, dial: (onConnect: () => void) => Socket): Wire;
  /** The consumer protocol's envelopes, from which brokers and Kafka's tools learn who reads what. */
  readonly subscription: Envelope<Buffer>;
  readonly assignment: Envelope<number[]>;
}

export interface Wire {
  open(): Promise<void>;
  send<A extends Api>(api: A, request: Request<A>): Promise<Response<A>>;
  /** Takes an answer from the socket, without its size. */
  receive(frame: Buffer): void;
}

interface Envelope<Content> {
  encode(topic: string, content: Content): Buffer;
  decode(topic: string, bytes: Buffer): Content;
}

/** kafkajs has no types for these modules. `protocol.ts` states what passes through them. */
// oxlint-disable-next-line typescript/no-explicit-any
type Untyped = any;

const FETCH_VERSION = 11;
const NEVER = 2 ** 31 - 1;
// kafkajs's own logger obeys KAFKAJS_LOG_LEVEL, and its debug output holds the SASL exchange.
const silent = { namespace: () => silent, debug() {}, info() {}, warn() {}, error() {} };

let loaded: Client | undefined;

export async function loadKafkajs(): Promise<Client> {
  return (loaded ??= await load());
}

function load(): Promise<Client> {
  return loadClient('kafkajs@2.2.4 snappy lz4-napi', async () => {
    const internal = async (path: string): Promise<Untyped> => (await import(`kafkajs/src/${path}.js`)).default;
    const Connection = await internal('network/connection');
    const Encoder = await internal('protocol/encoder');
    const Decoder = await internal('protocol/decoder');
    const apiKeys = await internal('protocol/requests/apiKeys');
    const { requests, lookup } = await internal('protocol/requests/index');
    const { MemberMetadata, MemberAssignment } = await internal('consumer/assignerProtocol');

    function exchange(versions: Untyped, api: Api, asked: Untyped) {
      const { request, response } =
        api === 'IncrementalAlterConfigs'
          ? incrementalAlterConfigs(apiKeys[api], new Encoder(), Decoder, asked)
          : lookup(versions)(apiKeys[api], requests[api])(asked);
      if (api === 'Produce') request.encode = () => encodeProduce(new Encoder(), asked);
      const decode = api === 'Fetch' ? (bytes: Buffer) => decodeFetch(new Decoder(bytes)) : response.decode;
      // Its `parse` throws the first error in an answer, and so hides which partitions succeeded.
      return { request, response: { decode, parse: (answer: unknown) => answer } };
    }

    return {
      decompress: decompressor(await import('snappy'), await import('lz4-napi')),
      subscription: {
        encode: (topic, userData) => MemberMetadata.encode({ version: 0, topics: [topic], userData }),
        decode: (_, bytes) => MemberMetadata.decode(bytes).userData,
      },
      assignment: {
        encode: (topic, partitions) => MemberAssignment.encode({ version: 0, assignment: { [topic]: partitions } }),
        decode: (topic, bytes) => MemberAssignment.decode(bytes)?.assignment[topic] ?? [],
      },
      wire({ host, port }, { clientId, sasl }, dial) {
        const connection = new Connection({
          host,
          port,
          clientId,
          // It caches its authenticator on this object.
          sasl: sasl && { ...sasl },
          logger: silent,
          socketFactory: ({ onConnect }: Untyped) => dial(onConnect),
          // Its timeouts poll ten times a second and leave a black-holed socket in use. `Link` keeps the time instead.
          enforceRequestTimeout: false,
          connectionTimeout: NEVER,
        });
        calm(connection.requestQueue);
        paceLogins(connection);
        let versions: Untyped;
        return {
          async open() {
            await connection.connect();
            const { apiVersions } = await connection.send(requests.ApiVersions.protocol({ version: 2 })());
            versions = Object.fromEntries(apiVersions.map((range: Untyped) => [range.apiKey, range]));
            if (versions[apiKeys.Fetch]?.maxVersion < FETCH_VERSION) throw refusal('UNSUPPORTED_VERSION', 'be used');
            connection.setVersions(versions);
            connection.setSupportAuthenticationProtocol(true);
            await connection.authenticate();
          },
          send: async (api, request) => connection.send(exchange(versions, api, request)),
          // Its own framing allocates each answer twice, and ends the process on bytes that are not Kafka's.
          receive: (frame) =>
            connection.requestQueue.fulfillRequest({ correlationId: frame.readInt32BE(), payload: frame.subarray(4) }),
        };
      },
    };
  });
}

/** The broker's refusal, if that is what kafkajs threw. Its error is not kept, as a SASL one can quote the exchange. */
export function refusalIn(thrown: unknown, action: string): RedomqError | undefined {
  const { name, code } = thrown as { name?: string; code: number };
  if (name === 'KafkaJSProtocolError') return refusal(code, action);
  if (name === 'KafkaJSSASLAuthenticationError') return refusal('SASL_AUTHENTICATION_FAILED', action);
  if (name === 'KafkaJSServerDoesNotSupportApiKey') return refusal('UNSUPPORTED_VERSION', action, messageOf(thrown));
  return undefined;
}

/** With nothing pending, the queue re-arms a negative timeout for ever: 3% of a core, and a warning on stderr. */
function calm(queue: Untyped): void {
  const schedule = queue.scheduleCheckPendingRequests.bind(queue);
  queue.scheduleCheckPendingRequests = () => queue.pending.length > 0 && schedule();
}

/** It logs in anew 10 s before a login expires. With a shorter one that is at every request, which the broker refuses. */
function paceLogins(connection: Untyped): void {
  const get = () => Math.ceil(Number(connection.sessionLifetime.toString()) / 4);
  Object.defineProperty(connection, 'reauthenticationThreshold', { get });
}

/** Produce, versions 3 to 7, around batches that are already encoded. */
function encodeProduce(encoder: Untyped, { topic, batches, timeout }: Request<'Produce'>): Untyped {
  const allInSyncReplicas = -1;
  encoder.ensureAvailable(batches.reduce((size, { bytes }) => size + 8 + bytes.length, 16 + topic.length));
  encoder.writeString(null).writeInt16(allInSyncReplicas).writeInt32(timeout);
  encoder.writeInt32(1).writeString(topic).writeInt32(batches.length);
  for (const { partition, bytes } of batches) encoder.writeInt32(partition).writeBytes(bytes);
  return encoder;
}

/** Version 0. kafkajs has only AlterConfigs, which resets every setting that it is not given. */
function incrementalAlterConfigs(
  apiKey: number,
  encoder: Untyped,
  Decoder: Untyped,
  { topic, configEntries }: Request<'IncrementalAlterConfigs'>,
) {
  const [set, validateOnly] = [0, false];
  encoder.writeInt32(1).writeInt8(TOPIC_RESOURCE).writeString(topic).writeInt32(configEntries.length);
  for (const { name, value } of configEntries) encoder.writeString(name).writeInt8(set).writeString(value);
  encoder.writeBoolean(validateOnly);
  const decode = (bytes: Buffer) => {
    const decoder = new Decoder(bytes);
    decoder.forward(8); // throttle time, count
    return { errorCode: decoder.readInt16(), errorMessage: decoder.readString() };
  };
  return { request: { apiKey, apiVersion: 0, encode: () => encoder }, response: { decode } };
}

/** Fetch, version 11, with the batches left as bytes. */
function decodeFetch(decoder: Untyped) {
  const readPartition = (): Fetched => {
    const partition = decoder.readInt32();
    const errorCode = decoder.readInt16();
    decoder.forward(24); // high watermark, last stable offset, log start offset
    const aborted = decoder.readArray(() => ({
      producerId: BigInt(decoder.readInt64().toString()),
      firstOffset: Number(decoder.readInt64().toString()),
    }));
    decoder.forward(4); // preferred read replica
    return { partition, errorCode, aborted, bytes: decoder.readBytes() ?? Buffer.alloc(0) };
  };
  const clientSideThrottleTime = decoder.readInt32();
  const errorCode = decoder.readInt16();
  decoder.forward(4); // session id
  const topics = decoder.readArray(() => {
    decoder.readString();
    return decoder.readArray(readPartition);
  });
  return { clientSideThrottleTime, errorCode, partitions: topics.flat() };
}

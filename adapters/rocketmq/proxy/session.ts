import { RedomqError } from '../../../core/ports/index.ts';
import { asRedomqError, disposed, hasCode } from '../errors.ts';
import { linger } from '../linger.ts';
import { HEARTBEAT_MS, REPLY_MS, RETRIES_OUT_OF_REACH } from '../transport.ts';
import { type Channel, type GroupSettings, ProxyClient, type Role, type SessionEvents } from './vendor.ts';

const GOODBYE_MS = 300;

/** A client that the proxy knows in a role, for as long as its stream is open and it sends heartbeats. */
export class Session implements AsyncDisposable {
  readonly client: ProxyClient;
  readonly #channel: Channel;
  readonly #role: Role;
  readonly #events: Partial<Omit<SessionEvents, 'settings'>>;
  readonly #opened = Promise.withResolvers<GroupSettings>();
  #timer: NodeJS.Timeout | undefined;
  #disposing: Promise<void> | undefined;
  #over = false;

  /** `ended` is called at most once, and only for a session that had opened. */
  constructor(channel: Channel, role: Role, events: Partial<Omit<SessionEvents, 'settings'>> = {}) {
    this.client = new ProxyClient(channel);
    this.#channel = channel;
    this.#role = role;
    channel.sessions.add(this);
    this.#events = events;
  }

  async open(): Promise<void> {
    this.client.openSession(this.#role, {
      settings: this.#opened.resolve,
      check: (message, transactionId) => this.#events.check?.(message, transactionId),
      ended: this.#end,
    });
    const late = () => new RedomqError('BROKER_UNAVAILABLE', "RocketMQ's proxy did not register this client in time.");
    using _ = setTimeout(() => this.#end(late()), REPLY_MS);
    const settings = await this.#opened.promise.catch((error: unknown) => {
      if (hasCode(error, 'GROUP_NOT_FOUND')) return { ordered: undefined, maxAttempts: 0 };
      throw error;
    });
    checkGroup(this.#role, settings);
    if (this.#over) throw disposed('no');
    this.#timer = setInterval(() => void this.client.heartbeat(this.#role).catch(this.#end), HEARTBEAT_MS);
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#over = true;
    clearInterval(this.#timer);
    this.client.cancelStreams();
    this.#disposing ??= linger([this.client.endSession(this.#role)], GOODBYE_MS);
    return this.#disposing.then(() => void this.#channel.sessions.delete(this));
  }

  readonly #end = (thrown: unknown): void => {
    const error = asRedomqError(thrown);
    if (this.#timer && !this.#over) this.#events.ended?.(error);
    this.#over = true;
    this.#opened.reject(error);
  };
}

function checkGroup({ topic, group }: Role, { ordered, maxAttempts }: GroupSettings): void {
  if (!group || (ordered && maxAttempts > RETRIES_OUT_OF_REACH)) return;
  // Left to itself, the broker starts a group at the last message once the first is no longer in memory.
  const nextStep =
    `Add namesrv to the URL, or run "mqadmin updateSubGroup -n NAMESRV -c CLUSTER -g '${group}' -o true -r ${RETRIES_OUT_OF_REACH}" ` +
    `and, for a new group, "mqadmin resetOffsetByTime -n NAMESRV -g '${group}' -t '${topic}' -s 0".`;
  if (ordered === undefined) throw new RedomqError('GROUP_NOT_FOUND', `RocketMQ has no group "${group}". ${nextStep}`);
  const fault = ordered ? `drops a message after ${maxAttempts} deliveries` : 'does not consume in order';
  throw new RedomqError('TOPOLOGY_MISMATCH', `RocketMQ's group "${group}" ${fault}. ${nextStep}`);
}

import { RedomqError } from '../../../core/ports/index.ts';
import { asRedomqError, disposed } from '../errors.ts';
import { linger } from '../linger.ts';
import { HEARTBEAT_MS, REPLY_MS, RETRIES_OUT_OF_REACH } from '../transport.ts';
import { type Channel, type GroupSettings, ProxyClient, type Role, type SessionEvents } from './vendor.ts';

/** A client that the proxy knows in a role, for as long as its stream is open and it sends heartbeats. */
export class Session implements AsyncDisposable {
  readonly client: ProxyClient;
  readonly #role: Role;
  readonly #events: Partial<Omit<SessionEvents, 'settings'>>;
  readonly #opened = Promise.withResolvers<GroupSettings>();
  #timer: NodeJS.Timeout | undefined;
  #over = false;

  /** `ended` is called at most once, and only for a session that had opened. */
  constructor(channel: Channel, role: Role, events: Partial<Omit<SessionEvents, 'settings'>> = {}) {
    this.client = new ProxyClient(channel);
    this.#role = role;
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
    checkGroup(this.#role, await this.#opened.promise);
    if (this.#over) throw disposed('no');
    this.#timer = setInterval(() => void this.client.heartbeat(this.#role).catch(this.#end), HEARTBEAT_MS);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#over = true;
    clearInterval(this.#timer);
    this.client.cancelStreams();
    await linger([this.client.endSession(this.#role)], 200);
  }

  readonly #end = (thrown: unknown): void => {
    const error = asRedomqError(thrown);
    if (this.#timer && !this.#over) this.#events.ended?.(error);
    this.#over = true;
    this.#opened.reject(error);
  };
}

function checkGroup({ group }: Role, { ordered, maxAttempts }: GroupSettings): void {
  if (!group || (ordered && maxAttempts > RETRIES_OUT_OF_REACH)) return;
  const nextStep = `Add namesrv to the URL, or run: mqadmin updateSubGroup -n NAMESRV -c CLUSTER -g '${group}' -o true -r ${RETRIES_OUT_OF_REACH}`;
  if (ordered === undefined) throw new RedomqError('GROUP_NOT_FOUND', `RocketMQ has no group "${group}". ${nextStep}`);
  const fault = ordered ? `drops a message after ${maxAttempts} deliveries` : 'does not consume in order';
  throw new RedomqError('TOPOLOGY_MISMATCH', `RocketMQ's group "${group}" ${fault}. ${nextStep}`);
}

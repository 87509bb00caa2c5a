import { RedomqError } from '../../../core/ports/index.ts';
import { disposed } from '../errors.ts';
import type { Settings } from '../settings.ts';
import { type Fields, type Frame, parseLooseBody } from './frame.ts';
import { Link, type RequestOptions } from './link.ts';
import { type RequestName, Status } from './protocol.ts';

export interface BrokerEntry {
  readonly cluster: string;
  /** Absent while the broker has only replicas. */
  readonly master: string | undefined;
}

interface ClusterReply {
  brokerAddrTable: Record<string, { cluster: string; brokerAddrs: Record<string, string> }>;
}

/** The name servers know nothing of each other: any one answers a question, and each must be told of a change. */
export class NameServers {
  readonly #settings: Settings;
  readonly #links = new Map<string, Link>();
  #preferred = 0;
  #brokers: ReadonlyMap<string, BrokerEntry> = new Map();
  #closed = false;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  async ask(name: RequestName, fields: Fields, options?: RequestOptions): Promise<Frame> {
    const addresses = this.#settings.nameServers;
    const first = this.#preferred;
    for (let tried = 1; ; tried++) {
      const index = (first + tried - 1) % addresses.length;
      try {
        return await this.#link(addresses[index]!).request(name, fields, options);
      } catch (error) {
        this.#preferred = (index + 1) % addresses.length;
        if (tried === addresses.length || !(error instanceof RedomqError && error.retryable)) throw error;
      }
    }
  }

  /** Succeeds if any took it, so that one name server that is down stops nothing. */
  async tell(name: RequestName, fields: Fields): Promise<void> {
    const replies = this.#settings.nameServers.map(async (address) => this.#link(address).request(name, fields));
    const results = await Promise.allSettled(replies);
    if (!results.some(({ status }) => status === 'fulfilled')) await replies[0];
  }

  async value(namespace: string, key: string): Promise<string | undefined> {
    return (await this.ask('getValue', { namespace, key }, { expect: [Status.notFound] })).fields.value;
  }

  async brokers(): Promise<ReadonlyMap<string, BrokerEntry>> {
    const { brokerAddrTable } = parseLooseBody<ClusterReply>(await this.ask('cluster', {}));
    return (this.#brokers = new Map(
      Object.entries(brokerAddrTable).map(([name, { cluster, brokerAddrs }]) => [
        name,
        { cluster, master: brokerAddrs['0'] },
      ]),
    ));
  }

  /** As of the last `brokers`. */
  knownMaster(broker: string): string | undefined {
    return this.#brokers.get(broker)?.master;
  }

  /** Makes the next caller ask anew, since the master may have moved. */
  forgetMasters(): void {
    this.#brokers = new Map();
  }

  close(): void {
    this.#closed = true;
    for (const link of this.#links.values()) link.close();
  }

  #link(address: string): Link {
    if (this.#closed) throw disposed('no');
    const ended = () => this.#links.delete(address);
    return this.#links.getOrInsertComputed(address, () => new Link(address, this.#settings, { ended }));
  }
}

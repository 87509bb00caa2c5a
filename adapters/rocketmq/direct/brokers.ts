import { RedomqError } from '../../../core/ports/index.ts';
import { disposed } from '../errors.ts';
import type { Settings } from '../settings.ts';
import type { Fields, Frame } from './frame.ts';
import { Link, type RequestOptions } from './link.ts';
import type { NameServers } from './name-servers.ts';
import type { RequestName } from './protocol.ts';

export interface BrokerEvents {
  notice(broker: string, frame: Frame): void;
  /** A socket that worked has ended, and with it all that its broker knew of this client. */
  lost(error: RedomqError): void;
}

/** A socket to each master, opened on first use. A broker that cannot be reached fails only the calls to it. */
export class Brokers {
  readonly #settings: Settings;
  readonly #nameServers: NameServers;
  readonly #events: BrokerEvents;
  readonly #links = new Map<string, Link>();
  #closed = false;

  constructor(settings: Settings, nameServers: NameServers, events: BrokerEvents) {
    this.#settings = settings;
    this.#nameServers = nameServers;
    this.#events = events;
  }

  get connected(): string[] {
    return [...this.#links.keys()];
  }

  async request(broker: string, name: RequestName, fields: Fields, options?: RequestOptions): Promise<Frame> {
    return (this.#links.get(broker) ?? (await this.#open(broker))).request(name, fields, options);
  }

  /** More sockets to the same brokers, for a client that they must tell apart from this one. */
  another(events: BrokerEvents): Brokers {
    return new Brokers(this.#settings, this.#nameServers, events);
  }

  close(): void {
    this.#closed = true;
    for (const link of this.#links.values()) link.close();
    this.#links.clear();
  }

  async #open(broker: string): Promise<Link> {
    const address = this.#nameServers.knownMaster(broker) ?? (await this.#nameServers.brokers()).get(broker)?.master;
    if (this.#closed) throw disposed('no');
    if (!address) {
      const message = `RocketMQ's broker "${broker}" has no master. Its partitions wait until it is back.`;
      throw new RedomqError('BROKER_UNAVAILABLE', message, { stored: 'no' });
    }
    return this.#links.getOrInsertComputed(broker, () => {
      return new Link(address, this.#settings, {
        notice: (frame) => this.#events.notice(broker, frame),
        ended: (error) => {
          this.#links.delete(broker);
          this.#nameServers.forgetMasters();
          if (error.code !== 'UNREACHABLE') this.#events.lost(error);
        },
      });
    });
  }
}

import { AsyncLocalStorage } from 'node:async_hooks';
import type { Ambient } from './ambient.ts';
import type { GroupConsumer } from './consume/consumer.ts';
import { type BrokerUrl, type Driver, RedomqError } from './ports/index.ts';
import { SendBuffer } from './produce/send-buffer.ts';
import { Sender } from './produce/sender.ts';
import { Reporter } from './reporter.ts';
import { Supervisor } from './supervise/supervisor.ts';
import { type TopicDefaults, Topics } from './supervise/topics.ts';
import { Tally } from './util/tally.ts';

export interface Settings extends TopicDefaults {
  readonly sendBufferBytes: number;
  readonly connectTimeout: number;
}

/** What the parts of one client share. */
export class Runtime {
  readonly reporter = new Reporter();
  readonly ambient = new AsyncLocalStorage<Ambient>();
  /** Open transactions, and sends that have not reached the sender yet. */
  readonly work = new Tally();
  readonly consumers = new Set<GroupConsumer>();
  readonly supervisor: Supervisor;
  readonly topics: Topics;
  readonly sender: Sender;
  /** Where a send outside any transaction goes. */
  outlet: Sender;
  isClosing = false;
  isClosed = false;

  constructor(driver: Driver, url: BrokerUrl, settings: Settings) {
    this.supervisor = new Supervisor(driver, url, settings.connectTimeout, this.reporter);
    this.topics = new Topics(this.supervisor, settings);
    this.outlet = this.sender = new Sender(new SendBuffer(settings.sendBufferBytes), this.reporter, (topic) => topic);
  }

  /** Returns the caller's context. Once `close()` is called, only the work that it drains may begin anything. */
  admit(): Ambient | undefined {
    const ambient = this.ambient.getStore();
    if (this.isClosing && !ambient?.isRunning()) throw closedError();
    return ambient;
  }
}

export function needsStore(what: string): RedomqError {
  return new RedomqError(
    'INVALID_OPTION',
    `${what} needs a store. Pass one to connect(), such as { store: postgres(pool) }.`,
  );
}

export function closedError(): RedomqError {
  return new RedomqError('CLOSED', 'The client is closed. Call connect() for a new one.', { stored: 'no' });
}

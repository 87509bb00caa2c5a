import { RedomqError } from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import type { TopicAccess } from '../supervise/topic-access.ts';
import type { Outgoing } from './outgoing.ts';
import type { Route } from './route.ts';
import type { SendBuffer } from './send-buffer.ts';
import { type CallTerms, SendCall, withdrawn } from './send-call.ts';
import { TopicSender } from './topic-sender.ts';

export const defaultSendTimeout = 30_000;

/** The one send path, for producers, transactions, the relay and dead letters alike. */
export class Sender {
  readonly buffer: SendBuffer;
  readonly #senders = new Map<TopicAccess, TopicSender>();
  readonly #newSender: (topic: TopicAccess) => TopicSender;
  #closed: RedomqError | undefined;

  constructor(buffer: SendBuffer, reporter: Reporter, routeOf: (topic: TopicAccess) => Route) {
    this.buffer = buffer;
    this.#newSender = (topic) => new TopicSender(routeOf(topic), reporter);
  }

  /** Resolves to `result` once all the records are stored. They take their place in the order before this returns. */
  send<Result>(records: readonly Outgoing[], result: Result, terms: CallTerms): Promise<Result> {
    try {
      if (this.#closed) throw this.#closed;
      if (terms.signal?.aborted) throw withdrawn(terms.signal);
      if (records.length === 0) return Promise.resolve(result);
      const call = new SendCall(records, result, terms, this.buffer);
      for (const record of records) {
        this.#senders.getOrInsertComputed(record.topic, this.#newSender).enqueue(record, call.deadline);
      }
      return call.promise;
    } catch (error) {
      return Promise.reject(error as RedomqError);
    }
  }

  unsettled(topic: TopicAccess): number {
    return this.#senders.get(topic)?.unsettled ?? 0;
  }

  /** Fails whatever is still unsettled. */
  close(): void {
    this.#closed = new RedomqError('CLOSED', 'The client closed before the broker confirmed the send.', {
      stored: 'no',
    });
    for (const sender of this.#senders.values()) sender.close(this.#closed);
  }
}

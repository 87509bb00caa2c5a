import {
  type AppendFailures,
  type HalfMessage,
  type HalfMessages,
  type OutgoingRecord,
  RedomqError,
} from '../../core/ports/index.ts';
import { appendEach } from './append-each.ts';
import { call } from './call.ts';
import { asRedomqError, hasCode } from './errors.ts';
import { commitsItself, toHalfMessage, toRecord } from './message.ts';
import type { Route, Transport } from './transport.ts';

type Handler = Parameters<HalfMessages['answerChecks']>[0];

const never = new AbortController().signal;

/** A connection's dealings with its TRANSACTION topics. */
export class TransactionTopics {
  readonly #transport: Transport;
  readonly #registered = new Map<string, Promise<void>>();
  readonly #handlers = new Map<string, Handler>();

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Every connection that opens the topic takes check-backs, so that a plain send whose commit was lost gets out. */
  async offerToAnswer(route: Route): Promise<void> {
    try {
      await this.#register(route);
    } catch (error) {
      // A key that may only consume is not asked.
      if (!hasCode(error, 'FORBIDDEN')) throw error;
    }
  }

  #register(route: Route): Promise<void> {
    const { topic } = route;
    return this.#registered.getOrInsertComputed(topic, async () => {
      try {
        await this.#transport.receiveChecks(route, (message, half) => {
          // If this answer is lost, the broker asks again.
          if (commitsItself(message)) return void half.commit(never).catch(() => {});
          // The body is not asked for, so it is not opened.
          const { id, properties } = toRecord({ ...message, compressed: false }, undefined);
          this.#handlers.get(topic)?.({ id, properties }, half);
        });
      } catch (error) {
        this.#registered.delete(topic);
        throw error;
      }
    });
  }

  portOf(route: Route): HalfMessages {
    return {
      prepare: (record, signal) => call(signal, () => this.#prepare(route, record, false)),
      answerChecks: (onCheck, signal) =>
        call(signal, () => {
          this.#handlers.set(route.topic, onCheck);
          return this.#register(route);
        }),
    };
  }

  /** Such a topic takes nothing but half messages, so each record goes as one and its commit. */
  append(route: Route, records: readonly OutgoingRecord[], signal: AbortSignal): Promise<AppendFailures> {
    const send = async (record: OutgoingRecord) => {
      const half = await this.#prepare(route, record, true);
      await half.commit(never).catch((thrown: unknown) => {
        // Whatever became of the commit, a check-back may yet publish the message.
        const { code, message, retryable, cause } = asRedomqError(thrown);
        throw new RedomqError(code, message, { retryable, cause, stored: 'maybe' });
      });
    };
    return appendEach(records, send, signal);
  }

  #prepare(route: Route, record: OutgoingRecord, commit: boolean): Promise<HalfMessage> {
    return this.#transport.prepare(route, record.partition, toHalfMessage(record, { commit }));
  }
}

/** `end` sends the outcome; `whenCommitted` is what its reply proves. */
export function halfMessage(
  end: (commit: boolean) => Promise<unknown>,
  whenCommitted: 'confirmed' | 'unconfirmed',
): HalfMessage {
  return {
    async commit(signal) {
      await call(signal, () => end(true));
      return whenCommitted;
    },
    async rollback(signal) {
      await call(signal, () => end(false));
    },
  };
}

// The real driver and store, with a record of what the core asks of them and places to stop it.
import { rocketmq } from '../../adapters/rocketmq/index.ts';
import { overridingConnection, overridingHandle } from '../../conformance/tools/overriding.ts';
import { type Driver, type HalfMessage, type HalfMessages, RedomqError, type Store } from '../../core/ports/index.ts';

/** Where a transaction can be held, failed or killed, in the order that it passes them. */
export type Point =
  | 'after the half message'
  | 'before the commit'
  | 'after the commit'
  | "before the broker's commit"
  | "after the broker's commit";

type Call = 'prepare' | 'commit' | 'rollback' | 'asked' | 'answer commit' | 'answer rollback' | 'append';

export class Taps {
  readonly at: Partial<Record<Point, () => unknown>> = {};
  /** Refuses to connect. */
  isDown = false;
  /** Keeps check-backs from the core. */
  isDeaf = false;
  /** Answers a transaction's own commit as a proxy would, and passes it to no broker. */
  losesCommits = false;
  /** Fails the present connection. */
  disconnect = () => {};
  /** Whether the core has the topic open, and takes its check-backs. */
  isAnswering = false;
  /** What the store has said about half rows. */
  readonly probes: string[] = [];
  /** How many records each `append` was given. */
  readonly batches: number[] = [];
  readonly #calls: [Call, string | undefined][] = [];

  /** The message ids of these calls that have succeeded. */
  ids(call: Call) {
    return this.#calls.filter(([made]) => made === call).map(([, id]) => id);
  }

  readonly driver: Driver = {
    parameters: rocketmq.parameters,
    connect: async (url, signal) => {
      if (this.isDown) throw new RedomqError('UNREACHABLE', 'The broker is down.');
      const connection = await rocketmq.connect(url, signal);
      const { promise: cut, resolve } = Promise.withResolvers<RedomqError>();
      this.disconnect = () => resolve(new RedomqError('CONNECTION_LOST', 'Cut.'));
      return overridingConnection(connection, {
        failed: Promise.race([connection.failed, cut]),
        openTopic: async (spec, opening) => {
          const handle = await connection.openTopic(spec, opening);
          return overridingHandle(handle, {
            halfMessages: handle.halfMessages && this.#halfMessages(handle.halfMessages),
            append: async (records, appending) => {
              this.batches.push(records.length);
              const failures = await handle.append(records, appending);
              records.forEach(({ id }, index) => failures.has(index) || this.#calls.push(['append', id]));
              return failures;
            },
          });
        },
      });
    },
  };

  store(store: Store<any, any>): Store<any, any> {
    return {
      open: async () => {
        const open = await store.open();
        const { transactor, halves } = open;
        return {
          ...open,
          transactor: {
            join: (handle) => transactor.join(handle),
            isConflict: (error) => transactor.isConflict(error),
            run: async (work, isolation) => {
              await transactor.run(async (unit) => {
                const rows = await work(unit);
                await this.at['before the commit']?.();
                return rows;
              }, isolation);
              await this.at['after the commit']?.();
            },
          },
          halves: {
            ...halves,
            probe: async (token) => {
              const state = await halves.probe(token);
              this.probes.push(state);
              return state;
            },
          },
        };
      },
    };
  }

  #halfMessages(real: HalfMessages): HalfMessages {
    return {
      prepare: async (record, signal) => {
        const half = await real.prepare(record, signal);
        this.#calls.push(['prepare', record.id]);
        await this.at['after the half message']?.();
        return this.#half(half, record.id, '');
      },
      answerChecks: async (onCheck, signal) => {
        await real.answerChecks((record, half) => {
          this.#calls.push(['asked', record.id]);
          if (!this.isDeaf) onCheck(record, this.#half(half, record.id, 'answer '));
        }, signal);
        this.isAnswering = true;
      },
    };
  }

  #half(half: HalfMessage, id: string | undefined, role: '' | 'answer '): HalfMessage {
    return {
      commit: async (signal) => {
        await this.at["before the broker's commit"]?.();
        const answer = this.losesCommits && !role ? 'unconfirmed' : await half.commit(signal);
        this.#calls.push([`${role}commit`, id]);
        await this.at["after the broker's commit"]?.();
        return answer;
      },
      rollback: async (signal) => {
        await half.rollback(signal);
        this.#calls.push([`${role}rollback`, id]);
      },
    };
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { Binding, Mode, Result, Row } from './binding.ts';
import type { Dialect, Tables } from './dialect.ts';
import { faultOf, translate, unavailable } from './errors.ts';
import type { Sql } from './statement.ts';

/** Runs the store's own statements. */
export class Runner {
  readonly dialect: Dialect;
  readonly #binding: Pick<Binding<unknown, never>, 'batch'>;
  readonly #timeout: number;

  constructor(dialect: Dialect, binding: Pick<Binding<unknown, never>, 'batch'>, timeout: number) {
    this.dialect = dialect;
    this.#binding = binding;
    this.#timeout = timeout;
  }

  /** Nobody else could mend a conflict among these statements, so they are repeated for up to `patience` ms. */
  async run(mode: Mode, statements: readonly Sql[], patience = this.#timeout): Promise<Result[]> {
    const { dialect } = this;
    const deadline = performance.now() + patience;
    for (let pause = 2; ; pause = Math.min(pause * 2, 25)) {
      try {
        const results = await this.#binding.batch([...dialect.preamble, ...statements], mode);
        return results.slice(dialect.preamble.length);
      } catch (error) {
        if (faultOf(dialect, error) !== 'conflict') throw translate(dialect, error);
        if (performance.now() > deadline) throw unavailable(dialect.name, error);
      }
      await sleep(pause * Math.random());
    }
  }

  async read(statement: Sql): Promise<readonly Row[]> {
    const [result] = await this.run('read', [statement]);
    return result!.rows;
  }

  /** Resolves to how many rows it wrote. */
  async write(statement: Sql): Promise<number> {
    const [result] = await this.run('write', [statement]);
    return result!.count;
  }
}

/** A database whose tables have been found. */
export interface Database {
  readonly id: string;
  readonly dialect: Dialect;
  readonly runner: Runner;
  readonly tables: Tables;
  /** The longest statement that the server takes, in bytes. */
  readonly packet: number;
}

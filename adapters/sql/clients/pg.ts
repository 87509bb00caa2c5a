import type { Isolation } from '../../../core/ports/index.ts';
import type { Binding, Result } from '../binding.ts';
import { expectMethods } from '../options.ts';
import { raw, type Sql, sql } from '../statement.ts';
import { PgSession } from './pg-session.ts';
import type { PgClient, PgPool, PgPoolClient, PoolInternals } from './pg-types.ts';
import { bounded, type Loan, noAnswer, pooled } from './pooled.ts';
import { seatsOf } from './seats.ts';

// pg emits 'error' when a connection dies, which ends the process unless somebody listens.
const ignore = () => {};

class PgLoan<Client extends PgPoolClient> extends PgSession<Client> implements Loan<Client> {
  constructor(client: Client, timeout: number) {
    super(client, timeout);
    client.on('error', ignore);
  }

  /** The statements of one simple query are one transaction. */
  async batch(statements: readonly Sql[]): Promise<Result[]> {
    const results = await this.send([sql`SET TRANSACTION ISOLATION LEVEL READ COMMITTED`, ...statements]);
    return results.slice(1);
  }

  begin(isolation: Isolation | undefined, opening: readonly Sql[]) {
    return this.execute([raw(isolation ? `BEGIN ISOLATION LEVEL ${isolation}` : 'BEGIN'), ...opening]);
  }

  commit(closing: readonly Sql[]) {
    return this.execute([...closing, sql`COMMIT`]);
  }

  rollback() {
    return this.execute([sql`ROLLBACK`]);
  }

  release(broken: boolean): void {
    this.db.off('error', ignore);
    this.db.release(broken);
  }
}

export function pgBinding<Client extends PgPoolClient>(
  pool: PgPool<Client>,
  timeout: number,
): Binding<Client, PgClient> {
  expectMethods(pool, ['connect', 'Client'], 'postgres() takes a Pool of the pg package: postgres(new Pool(...)).');
  const seats = seatsOf(pool, (pool as unknown as PoolInternals).options.max);
  const loans = pooled('PostgreSQL', async () => new PgLoan(await pool.connect(), timeout), timeout, seats);
  return {
    ...loans,
    adopt(handle) {
      expectMethods(handle, ['query', 'escapeLiteral'], 'mq.within() takes the pg client that ran BEGIN, not a pool.');
      return new PgSession(handle as Client, timeout);
    },
    attach(use) {
      const held = new DisposableStack();
      held.use(loans.attach(use));
      pool.on('error', ignore);
      held.defer(() => pool.off('error', ignore));
      return held;
    },
    listen: (...args) => listen(pool as unknown as PoolInternals, timeout, ...args),
  };
}

async function listen(
  pool: PoolInternals,
  timeout: number,
  channel: string,
  onPayload: (payload: string) => void,
  onLost: () => void,
): Promise<AsyncDisposable> {
  const client = new pool.Client(pool.options);
  let listening = false;
  client.on('notification', ({ payload }) => onPayload(payload));
  client.on('error', () => {
    if (!listening) return;
    listening = false;
    onLost();
  });
  const close = async () => {
    listening = false;
    await bounded(client.end(), 500, () => noAnswer(500)).catch(() => client.connection?.stream.destroy());
  };

  try {
    await bounded(client.connect(), timeout, () => noAnswer(timeout));
    const session = new PgSession(client, timeout);
    const [backend] = await session.send([sql`SELECT pg_backend_pid() AS pid`]);
    // A pooler makes up the process id that it tells its clients. LISTEN would stay on a connection that others use.
    listening = Number(backend!.rows[0]!.pid) === client.processID;
    await (listening ? session.send([raw(`LISTEN ${channel}`)]) : close());
  } catch (error) {
    await close();
    throw error;
  }
  return { [Symbol.asyncDispose]: close };
}

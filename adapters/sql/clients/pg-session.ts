import type { Result, Row, Session } from '../binding.ts';
import { bufferOf, type Sql, sql, type Value } from '../statement.ts';
import type { ClientInternals, PgClient } from './pg-types.ts';
import { bounded, noAnswer } from './pooled.ts';

const BYTEA = 17;
const asText = (text: string) => text;
const asBytes = (text: string) => Buffer.from(text.slice(2), 'hex');
/** In place of the user's type parsers. */
const types = { getTypeParser: (type: number) => (type === BYTEA ? asBytes : asText) };

interface PgResult {
  readonly rows: Row[];
  readonly rowCount: number | null;
}

/** Sends statements as one simple query: one round trip, and nothing prepared that a pooler could lose. */
export class PgSession<Client extends PgClient> implements Session<Client> {
  readonly db: Client;
  readonly #timeout: number;

  constructor(client: Client, timeout: number) {
    this.db = client;
    this.#timeout = timeout;
  }

  async send(statements: readonly Sql[]): Promise<Result[]> {
    const answer = await bounded(this.db.query({ text: this.#render(statements), types }), this.#timeout, this.#cut);
    const results = (Array.isArray(answer) ? answer : [answer]) as PgResult[];
    return results.map(({ rows, rowCount }) => ({ rows, count: rowCount ?? 0 }));
  }

  /** For statements whose results nobody reads. pg takes bare text quicker, since it copies an object slowly. */
  protected execute(statements: readonly Sql[]): Promise<unknown> {
    return bounded(this.db.query(this.#render(statements)), this.#timeout, this.#cut);
  }

  /** Where it is not, this rejects with an error that says so. */
  async inTransaction(): Promise<boolean> {
    await this.send([sql`SAVEPOINT redomq`, sql`RELEASE redomq`]);
    return true;
  }

  #render(statements: readonly Sql[]): string {
    return statements.map((statement) => statement.render(this.#literal)).join(';');
  }

  readonly #literal = (value: Value): string =>
    typeof value === 'string' ? this.db.escapeLiteral(value) : `E'\\\\x${bufferOf(value).toString('hex')}'::bytea`;

  readonly #cut = (): Error => {
    const error = noAnswer(this.#timeout);
    // A statement that was given up must not take effect in a transaction that goes on.
    const client = this.db as PgClient as ClientInternals;
    client.end().catch(() => {});
    client.connection?.stream.destroy();
    return error;
  };
}

import type { HalfRows } from '../../core/ports/index.ts';
import type { Database } from './database.ts';
import { halfState } from './dialects/common.ts';
import { faultOf } from './errors.ts';
import { rowColumns } from './rows.ts';
import { nothing, pieces, type Sql, sql, textOf } from './statement.ts';

const { unsent, sent, passing } = halfState;
const pageRows = 1_000;
const probePatience = 200;

/** `openTokens` answers for this process's own transactions, which may hold the only connection. */
export function halfRows(database: Database, openTokens: ReadonlySet<string>): HalfRows {
  const { dialect, tables, runner } = database;
  const halves = tables('halves');
  const byKey = sql`${halves} ${dialect.byKey}`;
  // The sum keeps the planner on the tokens, and off the index that has the state.
  const named = (tokens: readonly string[], state: number) => sql`token IN (${tokens}) AND state + 0 = ${state}`;

  async function promote(tokens: readonly string[]): Promise<number> {
    let promoted = 0;
    for (const piece of pieces(tokens)) {
      const [taken] = await runner.run('atomic', [
        sql`UPDATE ${byKey} SET state = ${passing} WHERE ${named(piece, unsent)}`,
        sql`INSERT INTO ${tables('outbox')} (${rowColumns})
          SELECT ${rowColumns} FROM ${byKey} WHERE ${named(piece, passing)} ORDER BY written_at`,
        sql`${dialect.deleteFrom(halves)} WHERE ${named(piece, passing)}`,
      ]);
      promoted += taken!.count;
    }
    return promoted;
  }

  async function remove(tokens: readonly string[]): Promise<void> {
    for (const piece of pieces(tokens))
      await runner.write(sql`${dialect.deleteFrom(halves)} WHERE token IN (${piece})`);
  }

  const older = (state: number, age: number) =>
    sql`AND state = ${state} AND written_at <= ${dialect.now} - ${age} ORDER BY written_at`;

  return {
    async probe(token) {
      if (openTokens.has(token)) return 'open';
      try {
        const results = await runner.run('atomic', dialect.probe(tables, token), probePatience);
        return results.at(-1)!.rows.length > 0 ? 'committed' : 'absent';
      } catch (error) {
        const fault = faultOf(dialect, error);
        if (fault === 'locked' || fault === 'conflict') return 'open';
        throw error;
      }
    },
    remove,
    async markSent(tokens) {
      for (const piece of pieces(tokens)) {
        await runner.write(sql`UPDATE ${byKey} SET state = ${sent} WHERE ${named(piece, unsent)}`);
      }
    },
    async promote(tokens) {
      await promote(tokens);
    },
    async expire(destination, promoteAfter, forgetAfter) {
      const promoted = await promote(await tokensOf(database, destination, older(unsent, promoteAfter)));
      for (;;) {
        const tokens = await tokensOf(database, destination, older(sent, forgetAfter));
        await remove(tokens);
        if (tokens.length < pageRows) return promoted;
      }
    },
  };
}

export async function reassignHalves(database: Database, from: string, to: string): Promise<number> {
  const { dialect, tables, runner } = database;
  for (let moved = 0; ;) {
    const tokens = await tokensOf(database, from, nothing);
    if (tokens.length === 0) return moved;
    moved += await runner.write(
      sql`UPDATE ${tables('halves')} ${dialect.byKey} SET destination = ${to} WHERE token IN (${tokens})`,
    );
  }
}

async function tokensOf({ tables, runner }: Database, destination: string, which: Sql): Promise<string[]> {
  const rows = await runner.read(
    sql`SELECT token FROM ${tables('halves')} WHERE destination = ${destination} ${which} LIMIT ${pageRows}`,
  );
  return rows.map(({ token }) => textOf(token));
}

import type { InboxClaim } from '../../core/ports/index.ts';
import type { Result } from './binding.ts';
import type { Database } from './database.ts';
import { pieces, type Sql, sql, textOf } from './statement.ts';

export async function claim(
  { dialect, tables }: Database,
  send: (statements: readonly Sql[]) => Promise<Result[]>,
  { topic, group, ids, retention }: InboxClaim,
): Promise<string[]> {
  const expiry = sql`${dialect.now} + ${Math.min(retention, Number.MAX_SAFE_INTEGER)}`;
  const claimed = new Set<string>();
  // In one order, so that two claims cannot deadlock.
  for (const piece of pieces(ids.toSorted(), dialect.returning ? 1_000 : 1)) {
    const values = piece.map((id) => sql`(${topic}, ${group}, ${id}, ${expiry})`);
    const insert = dialect.insertNew(sql`${tables('inbox')} (topic, group_name, id, expires_at) VALUES ${values}`);
    if (piece.length === 1) {
      const [result] = await send([insert]);
      if (result!.count === 1) claimed.add(piece[0]!);
    } else {
      const [result] = await send([sql`${insert} RETURNING id`]);
      for (const { id } of result!.rows) claimed.add(textOf(id));
    }
  }
  return ids.filter((id) => claimed.has(id));
}

/** Reads first and deletes by key, so that it never waits for a claim that is under way. */
export async function pruneInbox({ dialect, tables, runner }: Database, limit: number): Promise<number> {
  const expired = sql`expires_at <= ${dialect.now}`;
  const rows = await runner.read(
    sql`SELECT topic, group_name, id FROM ${tables('inbox')} WHERE ${expired} ORDER BY expires_at LIMIT ${limit}`,
  );
  let pruned = 0;
  for (const ofGroup of Map.groupBy(rows, (row) => `${textOf(row.topic)}\n${textOf(row.group_name)}`).values()) {
    const { topic, group_name: group } = ofGroup[0]!;
    for (const ids of pieces(ofGroup.map(({ id }) => textOf(id)))) {
      // The sum keeps the planner off the index of expiries, through which it would read all that have expired.
      pruned += await runner.write(sql`${dialect.deleteFrom(tables('inbox'))}
        WHERE topic = ${textOf(topic)} AND group_name = ${textOf(group)} AND id IN (${ids}) AND 0 + ${expired}`);
    }
  }
  return pruned;
}

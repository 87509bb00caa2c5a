import { type Backlog, type Outbox, outboxShards, type StoredRow, type Sweep } from '../../core/ports/index.ts';
import type { Database } from './database.ts';
import { reassignHalves } from './halves.ts';
import { pass } from './pass.ts';
import { joined, nothing, pieces, type Sql, sql, textOf } from './statement.ts';

export function outboxRows(database: Database): Pick<Outbox, 'sweep' | 'remove' | 'backlogs' | 'reassign'> {
  const { dialect, tables, runner } = database;
  const outbox = tables('outbox');
  const named = (destination: string, ids: readonly number[]) => sql`destination = ${destination} AND id IN (${ids})`;

  return {
    async *sweep(sweep): AsyncGenerator<StoredRow[]> {
      if (sweep.shards.length === 0) return;
      for await (const ids of pass(database, sweep.destination, filterOf(sweep))) {
        const rows = await runner.read(sql`SELECT id, topic, key_hash, head, body FROM ${outbox} ${dialect.byKey}
          WHERE ${named(sweep.destination, ids)} ORDER BY id`);
        if (rows.length === 0) continue;
        yield rows.map((row) => ({
          rowId: Number(row.id),
          topic: textOf(row.topic),
          keyHash: Number(row.key_hash),
          head: textOf(row.head),
          body: row.body as Uint8Array,
        }));
      }
    },

    async remove(destination, rowIds) {
      let removed = 0;
      // Oldest first, so that what is left after a failure is never older than what has gone.
      for (const ids of pieces(rowIds.toSorted((a, b) => a - b))) {
        removed += await runner.write(sql`${dialect.deleteFrom(outbox)} WHERE ${named(destination, ids)}`);
      }
      return removed;
    },

    async backlogs(countUpTo) {
      const backlogs: Backlog[] = [];
      // From one destination to the next in the index: DISTINCT would read every row.
      for (let beyond = nothing; ;) {
        const [oldest] = await runner.read(sql`SELECT destination, ${dialect.now} - written_at AS age
          FROM ${outbox} ${dialect.inOrder} ${beyond} ORDER BY destination, id LIMIT 1`);
        if (!oldest) return backlogs;
        const destination = textOf(oldest.destination);
        const its = sql`WHERE destination = ${destination}`;
        const [counts] = await runner.read(sql`SELECT
          (SELECT count(*) FROM (SELECT 1 AS one FROM ${outbox} ${its} LIMIT ${countUpTo}) AS counted) AS backlog,
          (SELECT count(*) FROM ${tables('relays')} ${its} AND expires_at > ${dialect.now}) AS relays`);
        const rows = Number(counts!.backlog);
        const age = Math.max(0, Number(oldest.age));
        if (rows > 0) backlogs.push({ destination, rows, age, relays: Number(counts!.relays) });
        beyond = sql`WHERE destination > ${destination}`;
      }
    },

    async reassign(from, to) {
      if (from === to) return 0;
      // Half rows first, so that one which is promoted meanwhile is not left behind.
      let moved = await reassignHalves(database, from, to);
      for await (const ids of pass(database, from)) {
        moved += await runner.write(
          sql`UPDATE ${outbox} ${dialect.byKey} SET destination = ${to} WHERE ${named(from, ids)}`,
        );
      }
      return moved;
    },
  };
}

function filterOf({ shards, skipKeyHashes, skipTopics }: Sweep): Sql {
  const conditions = [nothing];
  if (new Set(shards).size < outboxShards) conditions.push(sql`key_hash % ${outboxShards} IN (${shards})`);
  if (skipKeyHashes.length > 0) conditions.push(sql`key_hash NOT IN (${skipKeyHashes})`);
  if (skipTopics.length > 0) conditions.push(sql`topic NOT IN (${skipTopics})`);
  return joined(conditions, ' AND ');
}

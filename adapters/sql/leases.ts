import { type Outbox, outboxShards, type Relay } from '../../core/ports/index.ts';
import type { Database } from './database.ts';
import { pieces, sql, textOf } from './statement.ts';

const allShards = Array.from({ length: outboxShards }, (_, shard) => shard);
const forgetRelaysAfter = 3_600_000;

/** Each statement stands alone, so a process that freezes between two holds no lock. */
export function leases(database: Database): Pick<Outbox, 'heartbeat' | 'acquire' | 'release' | 'leave'> {
  const { dialect, tables, runner } = database;
  const { now } = dialect;
  const [leased, relays] = [tables('leases'), tables('relays')];
  const heldBy = ({ destination, id }: Relay) => sql`destination = ${destination} AND relay = ${id}`;

  return {
    async heartbeat(relay) {
      const { destination, id, ttl } = relay;
      const extend = sql`expires_at = ${now} + ${ttl}`;
      const results = await runner.run('write', [
        sql`INSERT INTO ${relays} (destination, id, expires_at) VALUES (${destination}, ${id}, ${now} + ${ttl})
          ${dialect.orUpdate(sql`destination, id`, extend)}`,
        sql`UPDATE ${leased} SET ${extend} WHERE ${heldBy(relay)}`,
        sql`DELETE FROM ${relays} WHERE destination = ${destination} AND expires_at < ${now} - ${forgetRelaysAfter}`,
        sql`SELECT id FROM ${relays} WHERE destination = ${destination} AND (expires_at > ${now} OR id = ${id})`,
        sql`SELECT shard, relay FROM ${leased} WHERE destination = ${destination} AND expires_at > ${now}`,
      ]);
      const owners = new Map(results.at(-1)!.rows.map((row) => [Number(row.shard), textOf(row.relay)]));
      if (dialect.join.leavesToken) await clearTokens(database);
      return {
        relays: results.at(-2)!.rows.map((row) => textOf(row.id)),
        held: allShards.filter((shard) => owners.get(shard) === id),
        free: allShards.filter((shard) => !owners.has(shard)),
      };
    },

    async acquire(relay, shards) {
      if (shards.length === 0) return [];
      const { destination, id, ttl } = relay;
      const values = allShards
        .filter((shard) => shards.includes(shard))
        .map((shard) => sql`(${destination}, ${shard}, ${id}, ${now} + ${ttl})`);
      const results = await runner.run('write', [
        sql`UPDATE ${leased} SET relay = ${id}, expires_at = ${now} + ${ttl}
          WHERE destination = ${destination} AND shard IN (${shards}) AND expires_at <= ${now}`,
        dialect.insertNew(sql`${leased} (destination, shard, relay, expires_at) VALUES ${values}`),
        sql`SELECT shard FROM ${leased} WHERE ${heldBy(relay)} AND shard IN (${shards}) ORDER BY shard`,
      ]);
      return results.at(-1)!.rows.map((row) => Number(row.shard));
    },

    async release(relay, shards) {
      if (shards.length === 0) return;
      await runner.write(sql`DELETE FROM ${leased} WHERE ${heldBy(relay)} AND shard IN (${shards})`);
    },

    async leave(relay) {
      await runner.run('write', [
        sql`DELETE FROM ${leased} WHERE ${heldBy(relay)}`,
        sql`DELETE FROM ${relays} WHERE destination = ${relay.destination} AND id = ${relay.id}`,
      ]);
    },
  };
}

/** A token that can be read is that of a joined transaction which has committed. */
async function clearTokens({ dialect, tables, runner }: Database): Promise<void> {
  const rows = await runner.read(sql`SELECT token FROM ${tables('joins')} LIMIT 20000`);
  for (const tokens of pieces(rows.map(({ token }) => textOf(token)))) {
    await runner.write(sql`${dialect.deleteFrom(tables('joins'))} WHERE token IN (${tokens})`);
  }
}

import { type OpenStore, type OutboxRow, outboxShards, type StoredRow, type Sweep } from '../../../core/ports/index.ts';

export const allShards = Array.from({ length: outboxShards }, (_, shard) => shard);

export function row(head: string | number, fields: Partial<OutboxRow> = {}): OutboxRow {
  return { destination: 'here', topic: 'orders', keyHash: 1, head: String(head), body: Buffer.from('b'), ...fields };
}

export function commit(store: OpenStore, rows: readonly OutboxRow[]): Promise<void> {
  return store.transactor.run(async () => rows, undefined);
}

export function sweep(store: OpenStore, which: Partial<Sweep> = {}): AsyncIterable<readonly StoredRow[]> {
  return store.outbox.sweep({ destination: 'here', shards: allShards, skipKeyHashes: [], skipTopics: [], ...which });
}

export async function swept(store: OpenStore, which?: Partial<Sweep>): Promise<StoredRow[]> {
  return (await Array.fromAsync(sweep(store, which))).flat();
}

export async function heads(store: OpenStore, which?: Partial<Sweep>): Promise<string[]> {
  return (await swept(store, which)).map(({ head }) => head);
}

/** Begins a transaction, runs `first` in it, and keeps it open. */
export async function held<R>(store: OpenStore<any>, first: (unit: any) => Promise<R>, isolation?: 'serializable') {
  const reached = Promise.withResolvers<{ unit: any; result: R }>();
  const ending = Promise.withResolvers<readonly OutboxRow[]>();
  const running = store.transactor.run(async (unit) => {
    reached.resolve({ unit, result: await first(unit) });
    return ending.promise;
  }, isolation);
  running.catch(reached.reject);
  const rollback = async () => {
    ending.reject(new Error('rolled back on purpose'));
    await running.catch(() => {});
  };
  return {
    ...(await reached.promise),
    commit(rows: readonly OutboxRow[] = []) {
      ending.resolve(rows);
      return running;
    },
    rollback,
    [Symbol.asyncDispose]: rollback,
  };
}

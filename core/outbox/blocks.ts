import type { BlockedRow } from '../api/index.ts';
import { RedomqError, type StoredRow, type Sweep } from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import { backoff } from '../util/time.ts';

/** What a sweep can be asked to pass over. Past this many keys, whole topics wait instead. */
const maxBlocks = 1000;

export type Reach = 'key' | 'topic';

interface Block {
  row: BlockedRow;
  failures: number;
  until: number;
  /** The pass under way tries it again. */
  isOnTrial: boolean;
}

/** The keys (by hash) and topics (by name) whose oldest row the broker has refused, and when to try them again. */
export class Blocks {
  /** Grows with each refusal. */
  changes = 0;
  readonly #blocks = new Map<number | string, Block>();
  /** Those whose rows are still on their way. */
  readonly #suspended = new Set<Set<number | string>>();
  readonly #reporter: Reporter;

  constructor(reporter: Reporter) {
    this.#reporter = reporter;
  }

  get rows(): BlockedRow[] {
    return [...this.#blocks.values()].map(({ row }) => row);
  }

  holds({ keyHash, topic }: StoredRow): boolean {
    for (const names of this.#suspended) if (names.has(keyHash) || names.has(topic)) return true;
    return this.#isBlocked(keyHash) || this.#isBlocked(topic);
  }

  /** Passes over these rows' keys, or topics, until the returned function is called. */
  suspend(rows: Iterable<StoredRow>, reach: Reach): () => void {
    const names = new Set<number | string>();
    const taken = this.#suspended.values().reduce((total, { size }) => total + size, 0);
    for (const { keyHash, topic } of rows)
      names.add(reach === 'key' && taken + names.size < maxBlocks ? keyHash : topic);
    this.#suspended.add(names);
    this.changes++;
    return () => this.#suspended.delete(names);
  }

  add(row: StoredRow, record: Pick<BlockedRow, 'id' | 'key'> | undefined, cause: RedomqError, reach: Reach): void {
    if (this.#isBlocked(row.keyHash) || this.#isBlocked(row.topic)) return;
    const isKey = reach === 'key' && (this.#blocks.has(row.keyHash) || this.#blocks.size < maxBlocks);
    const message = `Outbox row ${row.rowId} of topic ${row.topic} cannot be sent, so its ${isKey ? 'key' : 'topic'} waits: ${cause.message}`;
    const error = new RedomqError(cause.code, message, { cause });
    const blocked = { rowId: row.rowId, topic: row.topic, id: record?.id, key: record?.key, error };
    const block = this.#blocks.getOrInsert(isKey ? row.keyHash : row.topic, {
      row: blocked,
      failures: 0,
      until: 0,
      isOnTrial: false,
    });
    block.row = blocked;
    block.until = performance.now() + backoff(++block.failures, 1000, 30_000);
    block.isOnTrial = false;
    this.changes++;
    this.#reporter.failing(block, `outbox ${row.topic}`, error);
  }

  /** A block lifts only here, between passes, so that a key always resumes at its oldest row. */
  beginPass(): Pick<Sweep, 'skipKeyHashes' | 'skipTopics'> {
    const now = performance.now();
    const skipped = [...this.#suspended].flatMap((names) => [...names]);
    for (const [name, block] of this.#blocks) {
      block.isOnTrial = block.until <= now;
      if (!block.isOnTrial) skipped.push(name);
    }
    return {
      skipKeyHashes: skipped.filter((name) => typeof name === 'number').slice(0, maxBlocks),
      skipTopics: skipped.filter((name) => typeof name === 'string').slice(0, maxBlocks),
    };
  }

  /** After a pass that ran to its end: what was on trial and was not refused again is through. */
  completePass(): void {
    for (const [name, block] of this.#blocks) {
      if (!block.isOnTrial || this.#suspended.values().some((names) => names.has(name))) continue;
      this.#blocks.delete(name);
      this.#reporter.recovered(block);
    }
  }

  /** Has the next pass try everything again. */
  expire(): void {
    for (const block of this.#blocks.values()) block.until = 0;
  }

  #isBlocked(name: number | string): boolean {
    return this.#blocks.get(name)?.isOnTrial === false;
  }
}

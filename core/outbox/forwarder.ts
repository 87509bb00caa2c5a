import { type RedomqError, type StoredRow, toRedomqError } from '../ports/index.ts';
import type { Outgoing } from '../produce/outgoing.ts';
import { tooLarge } from '../produce/partition-queue.ts';
import type { Runtime } from '../runtime.ts';
import { deadline, settledOrAborted } from '../util/time.ts';
import type { Blocks, Reach } from './blocks.ts';
import { fromRow } from './rows.ts';

const forwardTimeout = 15_000;
/** How long one slow topic or partition holds up the others before they go on without it. */
const patience = 500;

/** Work that a pass has gone on without. Its keys or its topic are passed over until it is concluded. */
interface Straggler {
  readonly settled: Promise<unknown>;
  conclude: (() => void) | undefined;
}

/** Sends pages of rows, and blocks the keys of those that fail. */
export class Forwarder {
  /** The ids of rows that are with the broker and still in the outbox. */
  readonly sent: number[] = [];
  readonly #runtime: Runtime;
  readonly #blocks: Blocks;
  readonly #onSettled: () => void;
  readonly #stragglers = new Set<Straggler>();

  constructor(runtime: Runtime, blocks: Blocks, onSettled: () => void) {
    this.#runtime = runtime;
    this.#blocks = blocks;
    this.#onSettled = onSettled;
  }

  /** Resolves once something that a pass went on without has settled. Unset if there is nothing of the kind. */
  get straggling(): Promise<unknown> | undefined {
    return this.#stragglers.size > 0
      ? Promise.race(this.#stragglers.values().map(({ settled }) => settled))
      : undefined;
  }

  /** Only between passes, so that a key always resumes at its oldest row. */
  concludeStragglers(): void {
    for (const straggler of this.#stragglers) {
      if (straggler.conclude) this.#stragglers.delete(straggler);
      straggler.conclude?.();
    }
  }

  async forward(page: readonly StoredRow[]): Promise<void> {
    const sending = new Map<Outgoing, StoredRow>();
    for (const row of page) {
      if (this.#blocks.holds(row)) continue;
      let record: Outgoing | undefined;
      try {
        record = fromRow(row, this.#runtime.topics);
        if (!record.topic.current) await this.#open(record, row);
        if (this.#blocks.holds(row)) continue;
        // The sender would refuse it alone, and let the rest of its key pass.
        const limits = record.topic.current?.handle.limits;
        if (limits && record.size > limits.recordBytes) throw tooLarge(record, limits);
        sending.set(record, row);
      } catch (error) {
        this.#blocks.add(row, record, toRedomqError(error, 'DECODE_FAILED', 'The row is damaged'), 'key');
      }
    }

    const call = this.#runtime.sender.send([...sending.keys()], undefined, { timeout: forwardTimeout });
    const conclude = (failure: RedomqError | undefined) => {
      for (const [record, row] of sending) {
        if (record.call) continue;
        sending.delete(record);
        if (record.outcome === 'stored') this.sent.push(row.rowId);
        else if (record.outcome)
          this.#blocks.add(row, record, record.outcome, this.#runtime.supervisor.link ? 'key' : 'topic');
        // The whole call was turned away, which is no fault of any row.
        else throw failure;
      }
    };
    await this.#awaitBriefly(call, 'key', conclude, () => {
      conclude(undefined);
      return sending.values();
    });
  }

  async #open(record: Outgoing, row: StoredRow): Promise<void> {
    const { topic } = record;
    const opening = (async () => {
      using limit = deadline(forwardTimeout, `Topic ${topic.spec.name} did not open within ${forwardTimeout} ms.`);
      await topic.open(AbortSignal.any([limit.signal, this.#runtime.supervisor.link?.signal ?? AbortSignal.abort()]));
    })();
    await this.#awaitBriefly(
      opening,
      'topic',
      (failure) => failure && this.#blocks.add(row, record, failure, 'topic'),
      () => [row],
    );
  }

  async #awaitBriefly(
    work: Promise<unknown>,
    reach: Reach,
    conclude: (failure: RedomqError | undefined) => void,
    unsettled: () => Iterable<StoredRow>,
  ): Promise<void> {
    let outcome: { failure: RedomqError | undefined } | undefined;
    const settled = work.then(
      () => (outcome = { failure: undefined }),
      (error: unknown) => (outcome = { failure: toRedomqError(error, 'BROKER_UNAVAILABLE', 'Cannot relay') }),
    );
    using limit = deadline(patience, 'The broker is slow.');
    await settledOrAborted(settled, limit.signal);
    if (outcome) return conclude(outcome.failure);

    const lift = this.#blocks.suspend(unsettled(), reach);
    const straggler: Straggler = {
      conclude: undefined,
      settled: settled.then(({ failure }) => {
        straggler.conclude = () => {
          lift();
          conclude(failure);
        };
        this.#onSettled();
      }),
    };
    this.#stragglers.add(straggler);
  }
}

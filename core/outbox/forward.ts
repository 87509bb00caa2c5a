import { type StoredRow, toRedomqError } from '../ports/index.ts';
import type { Outgoing } from '../produce/outgoing.ts';
import { tooLarge } from '../produce/partition-queue.ts';
import type { Runtime } from '../runtime.ts';
import { deadline } from '../util/time.ts';
import type { Blocks } from './blocks.ts';
import { fromRow } from './rows.ts';

/** The longest that one failing topic or partition holds up the others before it is set aside. */
const forwardTimeout = 15_000;

/** Sends a page of rows, blocks the keys of those that fail, and returns the ids of those that are stored. */
export async function forward(page: readonly StoredRow[], runtime: Runtime, blocks: Blocks): Promise<number[]> {
  const sending = new Map<Outgoing, StoredRow>();
  for (const row of page) {
    if (blocks.holds(row)) continue;
    let record: Outgoing | undefined;
    let reach: 'key' | 'topic' = 'key';
    try {
      record = fromRow(row, runtime.topics);
      reach = 'topic';
      const { limits } = (record.topic.current ?? (await open(record))).handle;
      reach = 'key';
      // The sender would refuse it alone, and let the rest of its key pass.
      if (record.size > limits.recordBytes) throw tooLarge(record, limits);
      sending.set(record, row);
    } catch (error) {
      if (!runtime.supervisor.link) throw error;
      blocks.add(row, record, toRedomqError(error, 'DECODE_FAILED', 'The row is damaged'), reach);
    }
  }

  const failure = await runtime.sender
    .send([...sending.keys()], undefined, { timeout: forwardTimeout })
    .catch((error: unknown) => error);
  const stored: number[] = [];
  for (const [record, row] of sending) {
    if (record.outcome === 'stored') stored.push(row.rowId);
    else
      blocks.add(
        row,
        record,
        record.outcome ?? toRedomqError(failure, 'CLOSED', 'Not sent'),
        runtime.supervisor.link ? 'key' : 'topic',
      );
  }
  return stored;
}

async function open({ topic }: Outgoing) {
  using limit = deadline(forwardTimeout, `Topic ${topic.spec.name} did not open within ${forwardTimeout} ms.`);
  return await topic.open(limit.signal);
}

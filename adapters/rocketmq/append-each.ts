import { abortError, type AppendFailure, type AppendFailures, type OutgoingRecord } from '../../core/ports/index.ts';
import { asRedomqError } from './errors.ts';

/** Where a request holds one message: keys go side by side, each key's records in turn until one fails. */
export async function appendEach(
  records: readonly OutgoingRecord[],
  send: (record: OutgoingRecord) => Promise<unknown>,
  signal: AbortSignal,
): Promise<AppendFailures> {
  const failures = new Map<number, AppendFailure>();
  const sendInTurn = async (indexes: number[]) => {
    let refusal: AppendFailure | undefined;
    for (const index of indexes) {
      if (signal.aborted) refusal ??= { error: abortError(signal), stored: 'no' };
      if (refusal) {
        failures.set(index, refusal);
        continue;
      }
      try {
        await send(records[index]!);
      } catch (thrown) {
        const failure = failureOf(thrown);
        failures.set(index, failure);
        refusal = { error: failure.error, stored: 'no' };
      }
    }
  };
  await Promise.all(
    Map.groupBy(records.keys(), (index) => records[index]!.key ?? records[index]!.partition)
      .values()
      .map(sendInTurn),
  );
  return failures;
}

export function failureOf(thrown: unknown): AppendFailure {
  const error = asRedomqError(thrown);
  return { error, stored: error.stored ?? 'maybe' };
}

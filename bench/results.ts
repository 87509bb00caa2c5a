import type { ContenderName } from './contenders.ts';
import type { Row, Target } from './rows.ts';
import type { Sample } from './trial/meter.ts';

export interface Entry {
  readonly contender: ContenderName;
  readonly messages: number;
  readonly samples: Sample[];
  /** Why a round failed. Such a contender has no figures, and runs no more. */
  failure?: string;
}

export interface Verdict extends Target {
  /** The best of `against`. */
  readonly rival?: ContenderName;
  readonly value?: number;
  readonly outcome: 'met' | 'above the floor' | 'missed' | 'not measured';
}

export interface RowResult extends Pick<Row, 'backend' | 'work'> {
  readonly entries: readonly Entry[];
  readonly verdicts: readonly Verdict[];
}

export function valuesOf({ samples, failure }: Entry, metric: keyof Sample): number[] {
  return failure ? [] : samples.flatMap((sample) => sample[metric] ?? []).sort((a, b) => a - b);
}

export function medianOf(entry: Entry, metric: keyof Sample): number | undefined {
  const values = valuesOf(entry, metric);
  const middle = (values.length - 1) / 2;
  return values.length > 0 ? (values[Math.floor(middle)]! + values[Math.ceil(middle)]!) / 2 : undefined;
}

/** Compares medians. If any of the rivals failed, the best of them is unknown. */
export function judge(target: Target, entries: readonly Entry[]): Verdict {
  const { of, metric, against, goal, floor } = target;
  const median = (name: ContenderName) =>
    medianOf(
      entries.find(({ contender }) => contender === name)!,
      metric,
    );
  if ([of, ...against].some((name) => median(name) === undefined)) return { ...target, outcome: 'not measured' };

  const sign = metric === 'rate' ? 1 : -1;
  const [rival] = against.toSorted((a, b) => sign * (median(b)! - median(a)!));
  const value = median(of)! / (rival ? median(rival)! : 1);
  const reaches = (bar: number | undefined) => bar !== undefined && sign * value >= sign * bar;
  return { ...target, rival, value, outcome: reaches(goal) ? 'met' : reaches(floor) ? 'above the floor' : 'missed' };
}

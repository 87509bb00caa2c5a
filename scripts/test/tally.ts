export interface Counts {
  passed: number;
  failed: number;
  skipped: number;
}

/** The part of `jest --json` that is counted. */
export interface JestReport {
  readonly testResults: readonly {
    readonly status: string;
    readonly assertionResults: readonly { readonly status: string }[];
  }[];
}

/** A file that failed without a failed test counts as one failure, and so does such a run. */
export function tally(report: JestReport | undefined, exitedCleanly: boolean): Counts {
  const counts = { passed: 0, failed: 0, skipped: 0 };
  for (const file of report?.testResults ?? []) {
    const statuses = file.assertionResults.map(({ status }) => status);
    for (const status of statuses) counts[status === 'passed' || status === 'failed' ? status : 'skipped']++;
    if (file.status === 'failed' && !statuses.includes('failed')) counts.failed++;
  }
  if (!exitedCleanly) counts.failed ||= 1;
  return counts;
}

export function summary({ passed, failed, skipped }: Counts): string {
  return `${passed} passed, ${failed} failed${skipped > 0 ? `, ${skipped} skipped` : ''}`;
}

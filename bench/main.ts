// `npm run bench`. docs/benchmarks.md gives the method.
import { readOptions, usage } from './options.ts';
import { describeSetting, publish } from './publish.ts';
import { rowReport, targetReport } from './report.ts';
import type { RowResult } from './results.ts';
import { runBackend } from './run.ts';

let options;
try {
  options = readOptions(process.argv.slice(2));
} catch (error) {
  console.error(`${(error as Error).message}\n\n${usage}`);
  process.exit(2);
}
const { rounds, scale, rows, json, write, help } = options;
if (help) {
  console.log(usage);
  process.exit(0);
}

// An interrupted run unwinds, so that its processes end and its data is removed.
const interruption = new AbortController();
const { signal } = interruption;
for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => interruption.abort());

const setting = describeSetting();
const results: RowResult[] = [];
if (!json) console.log(`${setting}\n`);
try {
  for (const [backend, itsRows] of Map.groupBy(rows, (row) => row.backend)) {
    for await (const result of runBackend(backend, itsRows, { rounds, scale, signal })) {
      results.push(result);
      if (!json) console.log(`\n${rowReport(result)}`);
    }
  }
} catch (error) {
  if (!signal.aborted) throw error;
}

console.log(json ? JSON.stringify({ setting, rounds, scale, results }, undefined, 2) : targetReport(results));
if (write && !signal.aborted) publish(setting, rounds, results);
// A missed target is a result. A lost or disordered message, or a crash, is a failure.
if (signal.aborted || results.some(({ entries }) => entries.some(({ failure }) => failure))) process.exitCode = 1;

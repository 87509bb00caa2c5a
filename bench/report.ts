import { backends } from './backends.ts';
import { type Entry, medianOf, type RowResult, valuesOf, type Verdict } from './results.ts';
import { works } from './works.ts';

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const figure = (value: number | undefined) => (value === undefined ? '' : threeDigits.format(value));
const titleOf = ({ backend, work }: RowResult) => `${backends[backend].title}, ${works[work].title}`;
const metricNames = { rate: 'rate', p50: 'p50', p99: 'p99', memory: 'peak memory' };

/** Markdown that also reads well in a terminal. The columns from `firstFigure` on are set to the right. */
function table(header: string[], lines: string[][], firstFigure = Infinity): string {
  const widths = header.map((_, column) => Math.max(3, ...[header, ...lines].map((line) => line[column]!.length)));
  const rule = widths.map((width, column) => (column < firstFigure ? '-' : ':').padStart(width, '-'));
  const pad = (cell: string, column: number) => cell[column < firstFigure ? 'padEnd' : 'padStart'](widths[column]!);
  return [header, rule, ...lines].map((line) => `| ${line.map(pad).join(' | ')} |`).join('\n');
}

function entryLine(entry: Entry): string[] {
  const rates = valuesOf(entry, 'rate');
  return [
    entry.contender,
    entry.messages.toLocaleString('en'),
    entry.failure ? 'failed' : figure(medianOf(entry, 'rate')),
    rates.length > 1 ? `${figure(rates[0])} to ${figure(rates.at(-1))}` : '',
    ...(['p50', 'p99', 'cpu', 'memory'] as const).map((metric) => figure(medianOf(entry, metric))),
  ];
}

export function rowReport(result: RowResult): string {
  const header = ['', 'messages', 'a second', 'spread', 'p50 ms', 'p99 ms', 'CPU µs', 'peak MB'];
  return `### ${titleOf(result)}\n\n${table(header, result.entries.map(entryLine), 1)}\n`;
}

function verdictLine({ of, metric, against, rival, value, goal, floor, outcome }: Verdict): string[] {
  const amount = (number: number) => `${figure(number)}${against.length > 0 ? 'x' : ' MB'}`;
  const best = rival && against.length > 1 ? `${rival} (best of ${against.length})` : against.join(', ');
  return [
    metric === 'rate' ? of : `${of} (${metricNames[metric]})`,
    best,
    value === undefined ? '' : amount(value),
    `${metric === 'rate' ? '≥' : '≤'} ${amount(goal)}${floor ? `, floor ${amount(floor)}` : ''}`,
    outcome,
  ];
}

export function targetReport(results: readonly RowResult[]): string {
  const lines = results.flatMap((result) =>
    result.verdicts.map((verdict) => [`${result.backend} ${result.work}`, ...verdictLine(verdict)]),
  );
  return `### Against the targets\n\n${table(['row', 'of', 'against', 'measured', 'target', ''], lines)}\n`;
}

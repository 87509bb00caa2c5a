import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, machine, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { rowReport, targetReport } from './report.ts';
import type { RowResult } from './results.ts';

// npm runs its scripts in the repository's root.
const PAGE = 'docs/benchmarks.md';
const RESULTS_HEADING = '\n## Results\n';
const PEERS = {
  '.': ['amqplib', 'kafkajs', 'pg', 'rocketmq-client-nodejs'],
  bench: ['@nestjs/microservices', '@platformatic/kafka', 'bullmq', 'pg-boss', 'pg-transactional-outbox'],
};

/** The machine and the peers, read before the run adds its own load. */
export function describeSetting(): string {
  const versions = Object.entries(PEERS).flatMap(([folder, names]) =>
    names.map((name) => {
      const manifest = readFileSync(join(folder, 'node_modules', name, 'package.json'), 'utf8');
      return `${name} ${(JSON.parse(manifest) as { version: string }).version}`;
    }),
  );
  return [
    `Measured on ${new Date().toISOString().slice(0, 10)} with Node ${process.versions.node} on ${type()} ${machine()}:`,
    `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB,`,
    `load average ${loadavg()[0]!.toFixed(1)} at the start.\nPeers: ${versions.join(', ')}.`,
  ].join(' ');
}

/** Replaces the last section of the page. */
export function publish(setting: string, rounds: number, results: readonly RowResult[]): void {
  const [method] = readFileSync(PAGE, 'utf8').split(RESULTS_HEADING);
  const parts = [`${setting}\nEach figure is the median of ${rounds} rounds.\n`, targetReport(results)];
  writeFileSync(PAGE, [method + RESULTS_HEADING, ...parts, ...results.map(rowReport)].join('\n'));
  execFileSync('node_modules/.bin/oxfmt', [PAGE]);
}

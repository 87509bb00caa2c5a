import { launch } from '../conformance/launcher/index.ts';
import { type Backend, type BackendName, backends } from './backends.ts';
import { type ContenderName, contenders } from './contenders.ts';
import { type Entry, judge, type RowResult } from './results.ts';
import type { Row } from './rows.ts';
import { runTrial } from './trial/trial.ts';
import { type Work, works } from './works.ts';

export interface Plan {
  readonly rounds: number;
  readonly scale: number;
  readonly signal: AbortSignal;
}

const reasonOf = (error: unknown) => (Error.isError(error) ? error.message : String(error));

/** Runs one backend's rows on a server of their own. */
export async function* runBackend(name: BackendName, rows: readonly Row[], plan: Plan): AsyncGenerator<RowResult> {
  const backend: Backend = backends[name];
  const starting = launch(backend.server, { own: true, settings: backend.settings });
  // If it does not start, each of its trials fails with the reason, and the other backends still run.
  await using _server = await starting.catch(() => undefined);

  const runRow = async (row: Row, rounds: number, label: string) => {
    const work: Work = works[row.work];
    const entries = Object.entries(row.messages).map(([contender, messages]): Entry => ({
      contender: contender as ContenderName,
      messages: Math.ceil(messages * plan.scale),
      samples: [],
    }));
    for (let round = 0; round < (work.once ? 1 : rounds); round++) {
      // Each round, another contender goes first.
      for (const entry of entries.map((_, index) => entries[(index + round) % entries.length]!)) {
        if (entry.failure) continue;
        console.error(`${name} ${row.work}, ${label} ${round + 1}: ${entry.contender}`);
        try {
          const { url } = await starting;
          const contender = contenders[entry.contender];
          entry.samples.push(await runTrial({ ...plan, backend, url, work, contender, messages: entry.messages }));
        } catch (error) {
          plan.signal.throwIfAborted();
          entry.failure = reasonOf(error);
          console.error(entry.failure);
        }
      }
    }
    return entries;
  };

  // Whoever went first would otherwise pay for compiling the broker's code.
  const repeated = rows.find((row) => !('once' in works[row.work]));
  if (backend.startsCold && repeated) await runRow(repeated, 1, 'warm-up');
  for (const row of rows) {
    const entries = await runRow(row, plan.rounds, 'round');
    yield { backend: name, work: row.work, entries, verdicts: row.targets.map((target) => judge(target, entries)) };
  }
}

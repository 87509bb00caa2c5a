import { parseArgs } from 'node:util';
import { backends } from './backends.ts';
import { rows } from './rows.ts';
import { works } from './works.ts';

export const usage = `Usage: npm run bench -- [backend ...] [work ...] [options]

Backends: ${Object.keys(backends).join(' ')}
Works:    ${Object.keys(works).join(' ')}

  --rounds <n>   rounds of each row (default 3)
  --scale <x>    multiplies the number of messages (default 1)
  --json         prints every sample as JSON, instead of the tables
  --write        puts the results of a full run into docs/benchmarks.md`;

export function readOptions(args: string[]) {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      rounds: { type: 'string', default: '3' },
      scale: { type: 'string', default: '1' },
      json: { type: 'boolean' },
      write: { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  const [rounds, scale] = [Number(values.rounds), Number(values.scale)];
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error('--rounds takes a whole number, from 1.');
  if (!Number.isFinite(scale) || scale <= 0) throw new Error('--scale takes a number above 0.');
  if (values.write && (positionals.length > 0 || rounds < 3 || scale < 1)) {
    throw new Error('--write needs a full run: every row, at least 3 rounds, and a scale of at least 1.');
  }

  const unknown = positionals.find((name) => !Object.hasOwn(backends, name) && !Object.hasOwn(works, name));
  if (unknown !== undefined) throw new Error(`"${unknown}" is neither a backend nor a work.`);
  const picks = (kind: object, name: string) =>
    positionals.includes(name) || !positionals.some((each) => Object.hasOwn(kind, each));
  const chosen = rows.filter(({ backend, work }) => picks(backends, backend) && picks(works, work));
  if (chosen.length === 0) throw new Error(`No row matches "${positionals.join(' ')}".`);
  return { ...values, rounds, scale, rows: chosen };
}

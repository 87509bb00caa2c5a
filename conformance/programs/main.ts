// The entry point of the suite's child processes.
import { programs, type Brief, type Report } from './programs.ts';

const [name, brief] = process.argv.slice(2) as [keyof typeof programs, string];

void programs[name](JSON.parse(brief) as Brief).then((result) => process.send!({ result } satisfies Report));

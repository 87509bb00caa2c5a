// `npm test`: starts one set of servers, runs Jest with the given arguments, and ends with the count.
import { constants } from 'node:os';
import { runJest } from './test/jest.ts';
import { startServers } from './test/servers.ts';
import { summary } from './test/tally.ts';

// Exiting ends the servers and Jest.
for (const signal of ['SIGINT', 'SIGTERM'] as const) {
  process.once(signal, () => process.exit(128 + constants.signals[signal]));
}

const servers = await startServers();
const counts = await runJest(process.argv.slice(2), servers.env).finally(() => servers.stop());

for (const { name, reason, failure } of servers.leftOut) {
  console.log(`${failure ? 'FAILED' : 'Left out'}: the tests on ${name}. ${reason}`);
  if (failure) counts.failed++;
}
console.log(summary(counts));
process.exitCode = counts.failed > 0 ? 1 : 0;

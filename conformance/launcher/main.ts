// Starts the named servers, prints their URLs as shell exports, and runs until it is interrupted.
import { launch, serverNames, urlVariable, type OwnedServer, type ServerName } from './index.ts';

const names = [...new Set(process.argv.slice(2))];
const isServerName = (name: string): name is ServerName => serverNames.includes(name as ServerName);
if (names.length === 0 || !names.every(isServerName)) {
  console.error(`Name one or more servers to start: ${serverNames.join(' ')}`);
  process.exit(2);
}

// Exiting is enough to end a server. Stopping the started ones first means that they are gone when the prompt returns.
const started: OwnedServer[] = [];
async function exit(code: number): Promise<never> {
  await Promise.all(started.map((server) => server.stop()));
  process.exit(code);
}
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void exit(0));

try {
  await Promise.all(
    names.map(async (name) => {
      const server = await launch(name, { own: true });
      started.push(server);
      console.error(`The log of ${name} is ${server.logFile}`);
      console.log(`export ${urlVariable(name)}='${server.url}'`);
    }),
  );
  console.error('Press Ctrl-C to stop.');
} catch (error) {
  console.error(Error.isError(error) ? error.message : error);
  await exit(1);
}

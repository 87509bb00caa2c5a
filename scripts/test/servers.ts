import {
  launch,
  missingPrerequisite,
  type Server,
  serverNames,
  urlVariable,
} from '../../conformance/launcher/index.ts';

export interface LeftOut {
  readonly name: string;
  readonly reason: string;
  readonly failure: boolean;
}

export interface Servers {
  /** Tells the tests where each server is, and which are left out. */
  readonly env: NodeJS.ProcessEnv;
  readonly leftOut: readonly LeftOut[];
  stop(): Promise<unknown>;
}

/** Starts each server that is not named by its variable yet. One that cannot run does not hold up the others' tests. */
export async function startServers(): Promise<Servers> {
  const unwanted = (process.env.REDOMQ_TEST_WITHOUT ?? '').split(',').map((name) => name.trim());
  const env: NodeJS.ProcessEnv = {};
  const leftOut: LeftOut[] = [];
  const started: Server[] = [];
  const leaveOut = (name: string, reason: string, failure: boolean) => {
    console.error(`Leaving out ${name}. ${reason}`);
    leftOut.push({ name, reason, failure });
  };

  await Promise.all(
    [...serverNames, 'pgbouncer' as const].map(async (name) => {
      if (unwanted.includes(name)) return leaveOut(name, 'REDOMQ_TEST_WITHOUT names it.', false);
      const missing = await missingPrerequisite(name);
      if (missing) return leaveOut(name, missing, process.env.CI === 'true');
      // The tests that need the pooler put their own in front of PostgreSQL.
      if (name === 'pgbouncer') return;
      try {
        const server = await launch(name);
        started.push(server);
        env[urlVariable(name)] = server.url;
      } catch (error) {
        leaveOut(name, Error.isError(error) ? error.message : String(error), true);
      }
    }),
  );

  env.REDOMQ_TEST_WITHOUT = leftOut.map(({ name }) => name).join();
  return { env, leftOut, stop: () => Promise.all(started.map((server) => server.stop())) };
}

import { afterAll, test } from '@jest/globals';
import { launch, type Server, type ServerName } from '../../conformance/launcher/index.ts';

/** Whether `REDOMQ_TEST_WITHOUT`, a comma-separated list, names this server. */
export function isLeftOut(name: ServerName): boolean {
  return (process.env.REDOMQ_TEST_WITHOUT ?? '').split(',').some((listed) => listed.trim() === name);
}

/** Declares a file's tests against a server that lives until they have run, or skips them if it is left out. */
export async function withServer<Name extends ServerName>(name: Name, declare: (server: Server<Name>) => unknown) {
  if (isLeftOut(name)) return test.skip(`${name} is left out by REDOMQ_TEST_WITHOUT`, () => {});
  const server = await launch(name);
  afterAll(() => server.stop());
  await declare(server);
}

import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, connect } from 'redomq';

/** Connects to `REDOMQ_URL`, or else to the embedded broker in a folder that goes when the stack is disposed of. */
export async function connectExample(stack: AsyncDisposableStack): Promise<Client> {
  const scratch = stack.use(await mkdtempDisposable(join(tmpdir(), 'redomq-example-')));
  return stack.use(await connect(process.env['REDOMQ_URL'] || `file:${scratch.path}`));
}

/** Polls, as a person watching a dashboard would. */
export async function until(isSo: () => boolean | Promise<boolean>): Promise<void> {
  while (!(await isSo())) await sleep(20);
}

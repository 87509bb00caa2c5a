// A process of its own, told of each process group in a sandbox. The kernel closes its input however the launching
// process ends, kill -9 included; it then ends those groups and removes the folder.
import { rm } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { killTree, signalAll, thawTree, untilEnded } from './process-tree.ts';

export interface GuardianNotice {
  readonly group: number;
  readonly running: boolean;
  readonly quitSignal?: NodeJS.Signals | undefined;
}

const QUIT_TIMEOUT = 5000;

const running = new Map<number, GuardianNotice>();
for await (const line of createInterface(process.stdin)) {
  const notice = JSON.parse(line) as GuardianNotice;
  if (notice.running) running.set(notice.group, notice);
  else running.delete(notice.group);
}

for (const { group, quitSignal } of running.values()) {
  if (!quitSignal) continue;
  await thawTree([group]);
  signalAll([group], quitSignal);
  await untilEnded([group], QUIT_TIMEOUT);
}
await killTree([...running.keys()]);
await rm(process.argv[2]!, { recursive: true, force: true });

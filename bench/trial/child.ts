// One process of a trial. It loads one client, performs one task and replies.
import type { Peer, Site } from '../peer.ts';
import { perform, type Task } from './roles.ts';

export interface Brief {
  readonly peer: string;
  readonly site: Site;
  readonly task: Task;
}

process.once('disconnect', () => process.exit(1));

const { peer, site, task } = JSON.parse(process.argv[2]!) as Brief;
const client = await ((await import(`../peers/${peer}.ts`)) as Peer).open(site);
const sample = await perform(client, task);
await client.close();
// Some peers keep timers or sockets after they have closed.
process.send!({ sample }, () => process.exit(0));

import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { cached, cacheFolder } from './cache.ts';
import { reservePorts } from './ports.ts';
import { missingTools, PS } from './prerequisites.ts';
import { answers } from './probe.ts';
import { step, toStderr, type Progress } from './progress.ts';
import type { Daemon, Recipe, Settings } from './recipe.ts';
import { Sandbox, type Account } from './sandbox.ts';
import type { OwnedServer } from './server.ts';

export interface StartOptions {
  /** Entries for the server's own configuration file, such as `{ appendfsync: 'always' }`. */
  readonly settings?: Settings;
  /** By default, lines go to stderr. */
  readonly progress?: Progress;
  /** How long each of its processes may take to serve. Five minutes by default. */
  readonly timeout?: number;
}

const NOBODY: Account = { uid: 65_534, gid: 65_534 };
const PROBE_INTERVAL = 100;

export function missingFor({ name, source }: Pick<Recipe, 'name' | 'source'>): Promise<string | undefined> {
  return missingTools(name, [...source.tools, PS]);
}

export async function start<Extras extends object>(
  recipe: Recipe<Extras>,
  { settings = {}, progress = toStderr, timeout = 300_000 }: StartOptions,
): Promise<OwnedServer & Extras> {
  const { name, source } = recipe;
  const missing = await missingFor(recipe);
  if (missing) throw new Error(missing);
  const account = recipe.refusesRoot && process.getuid?.() === 0 ? NOBODY : undefined;
  const installed = source.download ? await cached(cacheFolder(!!account), name, source.download, progress) : '';

  await using untilStarted = new AsyncDisposableStack();
  const port = untilStarted.use(await reservePorts()).first;
  const sandbox = untilStarted.use(new Sandbox(name, account));
  const password = randomBytes(12).toString('hex');
  const plan = recipe.plan({ installed, folder: sandbox.folder, port, password, settings });
  for (const [file, text] of Object.entries(plan.files)) sandbox.write(file, text);

  const startDaemons = async () => {
    for (const daemon of plan.daemons) await startDaemon(sandbox, name, daemon, timeout);
  };
  await step(progress, `Starting ${name}`, async () => {
    if (plan.initialize) await sandbox.run(`Initializing ${name}`, plan.initialize);
    await startDaemons();
  });

  const resources = untilStarted.move();
  let stopped: Promise<void> | undefined;
  const stop = () => (stopped ??= resources.disposeAsync());
  return {
    ...plan.extras,
    url: plan.url,
    owned: true,
    logFile: sandbox.logFile,
    kill: () => sandbox.kill(),
    restart: () => sandbox.kill().then(() => step(progress, `Restarting ${name}`, startDaemons)),
    freeze: () => sandbox.freeze(),
    thaw: () => sandbox.thaw(),
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

async function startDaemon(sandbox: Sandbox, name: string, daemon: Daemon, timeout: number): Promise<void> {
  const deadline = performance.now() + timeout;
  const { ended } = await sandbox.start(daemon);
  for (const probe of daemon.ready) {
    while (!(await answers(probe))) {
      const status = await Promise.race([ended, sleep(PROBE_INTERVAL)]);
      if (status !== undefined) throw await sandbox.failure(`${name} ended (${status}) while it was starting.`);
      if (performance.now() > deadline) throw await sandbox.failure(`${name} did not serve within ${timeout} ms.`);
    }
  }
}

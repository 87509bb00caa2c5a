import type { Recipe } from './recipe.ts';
import { kafka } from './recipes/kafka.ts';
import { mysql } from './recipes/mysql.ts';
import { pgbouncer, pgbouncerProgram } from './recipes/pgbouncer.ts';
import { postgres } from './recipes/postgres.ts';
import { rabbitmq } from './recipes/rabbitmq.ts';
import { redis } from './recipes/redis.ts';
import { rocketmq } from './recipes/rocketmq.ts';
import type { ExternalServer, OwnedServer as Owned } from './server.ts';
import { missingFor, start, type StartOptions } from './start.ts';

export type { Progress } from './progress.ts';
export type { Settings } from './recipe.ts';
export type { ExternalServer, StartOptions };

const recipes = { kafka, rabbitmq, rocketmq, postgres, mysql, redis };

export type ServerName = keyof typeof recipes;
export const serverNames = Object.keys(recipes) as readonly ServerName[];

type ExtrasOf<Name extends ServerName> = (typeof recipes)[Name] extends Recipe<infer Extras> ? Extras : never;
export type OwnedServer<Name extends ServerName = ServerName> = Owned & ExtrasOf<Name>;
export type Server<Name extends ServerName = ServerName> = OwnedServer<Name> | ExternalServer;

export interface LaunchOptions extends StartOptions {
  /** Start a private server even if a running one is named. Ask for this when faults or `settings` matter. */
  readonly own?: boolean;
}

/** The environment variable that names a server which is already running. */
export function urlVariable(name: ServerName): string {
  return `REDOMQ_TEST_${name.toUpperCase()}_URL`;
}

/** Resolves to the server that `REDOMQ_TEST_<NAME>_URL` names, or else fetches and starts one. */
export function launch<Name extends ServerName>(
  name: Name,
  options: LaunchOptions & { own: true },
): Promise<OwnedServer<Name>>;
export function launch<Name extends ServerName>(name: Name, options?: LaunchOptions): Promise<Server<Name>>;
export async function launch(name: ServerName, options: LaunchOptions = {}): Promise<Server> {
  const url = runningUrl(name, options);
  if (!url) return start<object>(recipes[name], options);
  const leaveRunning = () => Promise.resolve();
  return { url, owned: false, stop: leaveRunning, [Symbol.asyncDispose]: leaveRunning };
}

/** Starts the PgBouncer that is on the PATH, in transaction mode, in front of this PostgreSQL. */
export async function launchPgBouncer(postgresUrl: string, options: StartOptions = {}): Promise<Owned> {
  return start(pgbouncer(postgresUrl), options);
}

/** A sentence on what the same `launch` would lack and how to get it. A running server needs nothing. */
export async function missingPrerequisite(
  name: ServerName | 'pgbouncer',
  options: Pick<LaunchOptions, 'own'> = {},
): Promise<string | undefined> {
  if (name === 'pgbouncer') return missingFor(pgbouncerProgram);
  return runningUrl(name, options) ? undefined : missingFor(recipes[name]);
}

function runningUrl(name: ServerName, { own }: LaunchOptions): string | undefined {
  return own ? undefined : process.env[urlVariable(name)];
}

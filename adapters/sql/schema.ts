import { messageOf, RedomqError } from '../../core/ports/index.ts';
import type { Database, Runner } from './database.ts';
import type { Dialect } from './dialect.ts';
import { schemaVersion } from './dialects/common.ts';
import type { Settings } from './options.ts';
import { raw, sql, textOf } from './statement.ts';

export function schemaText(dialect: Dialect, { prefix }: Settings): string {
  const statements = dialect.create(prefix).map((statement) => `${statement};\n`);
  return [`-- redomq's tables for ${dialect.name}, version ${schemaVersion}\n`, ...statements].join('\n');
}

export async function openDatabase(runner: Runner, { prefix, migrate }: Settings): Promise<Database> {
  const { dialect } = runner;
  const found = await find(runner, prefix);
  if (found) return found;
  if (!migrate) {
    throw mismatch(
      `The table ${prefix}schema is missing or empty. Run schemaSql() in a migration, or drop migrate: false`,
    );
  }
  let refusal: unknown;
  try {
    await runner.run('atomic', dialect.create(prefix).map(raw));
  } catch (error) {
    if ((error as RedomqError).code !== 'STORE_REFUSED') throw error;
    // No matter, if another process was first.
    refusal = (error as RedomqError).cause;
  }
  const created = await find(runner, prefix);
  if (created) return created;
  throw mismatch(
    `The table ${prefix}schema is missing or empty, and the tables could not be created: ${messageOf(refusal)}. ` +
      'Run what is missing of schemaSql(), as a user who may',
    refusal,
  );
}

async function find(runner: Runner, prefix: string): Promise<Database | undefined> {
  const { dialect } = runner;
  const wanted = dialect.objects.map((name) => prefix + name);
  const home = (await runner.read(dialect.locate([`${prefix}schema`])))[0];
  if (!home) return undefined;
  // Full names stay right in a transaction that changes its search path or its default database.
  const namespace = textOf(home.namespace);
  const tables = (name: string) => raw(`${namespace}.${prefix}${name}`);

  const [latest] = await runner.read(sql`SELECT version, id FROM ${tables('schema')} ORDER BY version DESC LIMIT 1`);
  if (!latest) return undefined;
  const version = Number(latest.version);
  if (version !== schemaVersion) {
    throw mismatch(
      `The ${prefix}* tables have version ${version}, and this release of redomq knows version ${schemaVersion}. ` +
        'Upgrade redomq, or give this service another prefix',
    );
  }
  // Only now: the version is written last, so that the list is not one from the middle of their creation.
  const present = (await runner.read(dialect.locate(wanted))).map(({ name }) => textOf(name));
  const missing = wanted.filter((name) => !present.includes(name));
  if (missing.length > 0) {
    throw mismatch(`The database lacks ${missing.join(', ')}. Restore what is missing from the text of schemaSql()`);
  }
  return { id: textOf(latest.id), dialect, runner, tables, packet: Number(home.packet ?? Infinity) };
}

function mismatch(message: string, cause?: unknown): RedomqError {
  return new RedomqError('SCHEMA_MISMATCH', `${message}.`, { cause });
}

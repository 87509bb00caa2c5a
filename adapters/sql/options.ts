import * as z from 'zod';
import { RedomqError } from '../../core/ports/index.ts';

export interface SqlStoreOptions {
  /** Begins the name of each table. Default `'redomq_'`. */
  readonly prefix?: string;
  /** `false` never creates tables: run `schemaSql()` in your own migrations. Default `true`. */
  readonly migrate?: boolean;
  /** How long the store waits for a connection, or for the answer to one of its own statements. Default 30,000 ms. */
  readonly timeout?: number;
}

const schema = z.strictObject({
  prefix: z
    .string()
    .regex(/^[a-z][a-z0-9_]{0,39}$/, 'expected up to 40 lower-case letters, digits or "_", starting with a letter')
    .default('redomq_'),
  migrate: z.boolean().default(true),
  timeout: z
    .int()
    .positive()
    .max(2 ** 31 - 1)
    .default(30_000),
});

export type Settings = Required<SqlStoreOptions>;

export function settingsOf(call: string, options: SqlStoreOptions = {}): Settings {
  const parsed = schema.safeParse(options);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message }) => [...path, message].join(': '));
  throw new RedomqError('INVALID_OPTION', `Invalid options for ${call}(): ${problems.join('; ')}.`);
}

/** Refuses an argument that lacks one of these methods. */
export function expectMethods(value: unknown, methods: readonly string[], advice: string): void {
  if (!methods.every((name) => typeof Object(value)[name] === 'function')) {
    throw new RedomqError('INVALID_OPTION', advice);
  }
}

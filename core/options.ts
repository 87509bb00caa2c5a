import * as z from 'zod';
import { RedomqError } from './ports/index.ts';

// Node's timers fire at once when given more.
const longestTimer = 2 ** 31 - 1;

export const count = z.int().positive();
export const countOrInfinity = z.union([count, z.literal(Infinity)], 'expected a positive whole number or Infinity');
export const duration = z.number('expected a number of milliseconds').nonnegative().max(longestTimer);
export const positiveDuration = duration.positive();

export const rate = z.number('expected a number of messages a second').positive();
export const destinationName = z.string().regex(/^[^\p{Cc}\p{Cs}]{1,255}$/u, 'expected 1 to 255 printable characters');
export const isolation = z.enum(['read committed', 'repeatable read', 'serializable']);

export function callable<F>(): z.ZodType<F> {
  return z.custom<F>((value) => typeof value === 'function', 'expected a function');
}

/** An object that has all these methods, kept as it is. */
export function withMethods<T>(expected: string, ...methods: string[]): z.ZodType<T> {
  return z.custom<T>(
    (value) => methods.every((name) => typeof Object(value)[name] === 'function'),
    `expected ${expected}`,
  );
}

export const closeOptions = z.strictObject({ timeout: duration.default(30_000) });

/** Checks a user's options and fills in the defaults. The error names options, never their values. */
export function parseOptions<S extends z.ZodType>(call: string, schema: S, options: unknown): z.output<S> {
  const parsed = schema.safeParse(options ?? {});
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map((issue) => {
    const path = issue.path.map(String);
    if (issue.code !== 'unrecognized_keys') return [path.join('.'), issue.message].filter(Boolean).join(': ');
    return `unknown option ${issue.keys.map((key) => JSON.stringify([...path, key].join('.'))).join(', ')}`;
  });
  throw new RedomqError('INVALID_OPTION', `Invalid options for ${call}: ${problems.join('; ')}.`);
}

/** Taking a filter's promise for yes, or its forgotten `return` for no, would go unnoticed. */
export function checkAnswer(answer: unknown): boolean {
  if (typeof answer === 'boolean') return answer;
  throw new RedomqError('INVALID_OPTION', 'A filter must return true or false, and cannot be async.');
}

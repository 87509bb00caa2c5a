import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isPromise } from 'node:util/types';
import { printable } from './limits.ts';

/** Carries a schema's verdict, so that a body which is itself a promise is not taken for an asynchronous check. */
export type Checked = StandardSchemaV1.SuccessResult<unknown>;

/** Throws or rejects with the schema's issues. Stays synchronous if the schema is. */
export function checkSchema(schema: StandardSchemaV1, body: unknown): Checked | Promise<Checked> {
  const result = schema['~standard'].validate(body);
  return isPromise(result) ? result.then(accept) : accept(result);
}

function accept(result: StandardSchemaV1.Result<unknown>): Checked {
  if (!result.issues) return result;
  const issues = result.issues.slice(0, 5).map(({ path = [], message }) => {
    const place = path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
    return place ? `${place}: ${message}` : message;
  });
  throw new TypeError(printable(issues.join('; '), 500), { cause: result.issues });
}

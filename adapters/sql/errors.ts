import { messageOf, RedomqError, type Stored } from '../../core/ports/index.ts';
import type { Dialect, Fault } from './dialect.ts';

/** What the first of the database's errors in the chain of causes means. */
export function faultOf(dialect: Dialect, error: unknown): Fault | undefined {
  const seen = new Set<object>();
  while (typeof error === 'object' && error !== null && !seen.has(error)) {
    const fault = dialect.faultOf(error);
    if (fault) return fault;
    seen.add(error);
    error = (error as Error).cause;
  }
  return undefined;
}

/** The error to give for one of the store's own statements. Whatever the database did not answer is an outage. */
export function translate(dialect: Dialect, error: unknown, ended?: (cause: unknown) => RedomqError): unknown {
  if (error instanceof RedomqError) return error;
  const fault = error instanceof NoTransaction ? 'ended' : faultOf(dialect, error);
  if (fault === 'conflict') return error;
  if (fault === 'ended' && ended) return ended(error);
  if (fault === undefined || fault === 'unavailable' || fault === 'locked') return unavailable(dialect.name, error);
  return new RedomqError(
    'STORE_REFUSED',
    `${dialect.name} refused the store: ${messageOf(error)}. Check the account, its rights and redomq's tables.`,
    { cause: error },
  );
}

/** From a session that knows, without asking the database, that its transaction is over. */
export class NoTransaction extends Error {
  override readonly message = 'The connection is not in the transaction';
}

export function unavailable(database: string, cause: unknown): RedomqError {
  const message = `${database} is unavailable: ${messageOf(cause)}. Check the database, and try again.`;
  return new RedomqError('STORE_UNAVAILABLE', message, { cause });
}

/** An outage that ended a transaction. */
export function interrupted(outage: RedomqError, stored: Stored): RedomqError {
  if (stored === 'no') return new RedomqError(outage.code, outage.message, { cause: outage.cause, stored });
  return new RedomqError(
    outage.code,
    `COMMIT was not answered (${messageOf(outage.cause)}). The transaction and its messages either both took effect ` +
      'or both did not: look in the database before repeating it.',
    { cause: outage.cause, stored },
  );
}

export function rolledBack(cause?: unknown): RedomqError {
  return new RedomqError(
    'TRANSACTION_ROLLED_BACK',
    'The transaction was over before its function returned, so its messages are not sent: a SQL error was caught, or ' +
      'the function ran COMMIT, ROLLBACK or a statement that implies one. Let the error through, or put the statement ' +
      'that may fail in a nested mq.transaction().',
    { cause, stored: 'no' },
  );
}

export function leftTransaction(cause?: unknown): RedomqError {
  return new RedomqError(
    'TRANSACTION_ENDED',
    'The transaction that mq.within() joined has ended or failed. Await mq.within() before COMMIT or ROLLBACK.',
    { cause, stored: 'no' },
  );
}

export function noTransaction(cause?: unknown): RedomqError {
  return new RedomqError(
    'INVALID_OPTION',
    'The handle given to mq.within() is not in a transaction. Run BEGIN on it first, or use mq.transaction().',
    { cause },
  );
}

import assert from 'node:assert/strict';
import { setImmediate as turn } from 'node:timers/promises';
import { RedomqError } from '../../index.ts';

/** The `RedomqError` that the call throws or rejects with, which must have one of these codes if any are given. */
export async function failure(call: Promise<unknown> | (() => unknown), ...codes: RedomqError['code'][]) {
  let outcome: unknown;
  try {
    outcome = await (typeof call === 'function' ? call() : call);
  } catch (error) {
    assert.ok(error instanceof RedomqError, `Expected a RedomqError, got ${String(error)}`);
    if (codes.length > 0)
      assert.ok(codes.includes(error.code), `Expected ${codes.join(' or ')}: ${error.code}: ${error.message}`);
    return error;
  }
  if (Symbol.asyncDispose in Object(outcome)) await (outcome as AsyncDisposable)[Symbol.asyncDispose]();
  return assert.fail(`Expected ${codes.join(' or ') || 'an error'}, but the call succeeded.`);
}

/** Lets all that is ready to run in this process run. */
export async function quiesce(): Promise<void> {
  for (let turns = 0; turns < 5; turns++) await turn();
}

export async function isPending(promise: Promise<unknown>): Promise<boolean> {
  const settled = () => false;
  return Promise.race([promise.then(settled, settled), quiesce().then(() => true)]);
}

/** A listener for which every attempt fails. */
export function fail(): never {
  throw new Error('failed on purpose');
}

export const range = (length: number, from = 0): number[] => Array.from({ length }, (_, index) => from + index);

export const hex = (bytes: Uint8Array | null): string | null => bytes && Buffer.from(bytes).toString('hex');

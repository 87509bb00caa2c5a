import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { halfJitterGenerator } from 'cockatiel';
import { abortable, RedomqError } from '../ports/index.ts';

/** How long to wait after this many failures in a row: doubling from `initialDelay`, with jitter. */
export function backoff(failures: number, initialDelay: number, maxDelay: number): number {
  const options = { initialDelay, maxDelay, exponent: 2, generator: halfJitterGenerator };
  return halfJitterGenerator(Math.min(failures - 1, 52), options)[0];
}

/** The back-off of the library's own loops. */
export function recoveryDelay(failures: number): number {
  return backoff(failures, 50, 2000);
}

/** Waits, but only until the signal aborts. Never rejects. */
export async function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  await sleep(milliseconds, undefined, { signal }).catch(ignore);
}

/** Waits for `work`, but only until the signal aborts. Never rejects. */
export async function settledOrAborted(work: Promise<unknown>, signal: AbortSignal): Promise<void> {
  await abortable(work, signal).catch(ignore);
}

/** A signal that aborts with `TIMEOUT`. Unlike `AbortSignal.timeout`, it keeps the process alive until disposed of. */
export function deadline(milliseconds: number, message: string): { signal: AbortSignal } & Disposable {
  const controller = sharedController();
  const timer = setTimeout(() => controller.abort(new RedomqError('TIMEOUT', message)), milliseconds);
  return { signal: controller.signal, [Symbol.dispose]: () => clearTimeout(timer) };
}

/** For a signal that many calls listen to at once, which Node would otherwise report as a leak. */
export function sharedController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

export function ignore(): void {}

import { abortable, abortError } from '../../core/ports/index.ts';

/** Makes a call to the engine behave as a call on a port. */
export async function call<T>(signal: AbortSignal, work: () => T | Promise<T>): Promise<T> {
  if (signal.aborted) throw abortError(signal);
  return await abortable(Promise.resolve(work()), signal);
}

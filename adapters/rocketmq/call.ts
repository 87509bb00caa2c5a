import { abortable, abortError } from '../../core/ports/index.ts';
import { asRedomqError } from './errors.ts';

/** Gives any work the manners of a port's call: it heeds the signal and rejects with a `RedomqError`. */
export async function call<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  if (signal.aborted) throw abortError(signal);
  try {
    return await abortable(work(), signal);
  } catch (thrown) {
    throw asRedomqError(thrown);
  }
}

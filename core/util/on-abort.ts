import { addAbortListener } from 'node:events';

const callbacksBySignal = new WeakMap<AbortSignal, { callbacks: Set<() => void>; listener: Disposable }>();

/** Like `addAbortListener`, whose cost grows with the listeners that a signal already has, but in constant time. */
export function onAbort(signal: AbortSignal, callback: () => void): Disposable {
  const { callbacks, listener } = callbacksBySignal.getOrInsertComputed(signal, () => {
    const all = new Set<() => void>();
    const abort = () => {
      callbacksBySignal.delete(signal);
      for (const each of all) each();
    };
    return { callbacks: all, listener: addAbortListener(signal, abort) };
  });
  callbacks.add(callback);
  return {
    [Symbol.dispose]() {
      if (!callbacks.delete(callback) || callbacks.size > 0) return;
      listener[Symbol.dispose]();
      callbacksBySignal.delete(signal);
    },
  };
}

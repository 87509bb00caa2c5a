import { createHook } from 'node:async_hooks';
import { readdirSync } from 'node:fs';

/** Starts to watch, and returns a function that counts what this process holds, whether or not it is `unref`'d. */
export function watchResources() {
  const timers = new Set<number>();
  createHook({
    init(id, type) {
      if (type === 'Timeout') timers.add(id);
    },
    destroy: (id) => void timers.delete(id),
  }).enable();
  return () => ({
    descriptors: readdirSync('/dev/fd').length,
    timers: timers.size,
    listeners: process.eventNames().reduce((sum, name) => sum + process.listenerCount(name), 0),
  });
}

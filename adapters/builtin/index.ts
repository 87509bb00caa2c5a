import { Engine } from '../../broker/engine/engine.ts';
import { Log } from '../../broker/log/log.ts';
import { MemoryStorage } from '../../broker/memory-storage.ts';
import { abortError, RedomqError, type Driver } from '../../core/ports/index.ts';
import { call } from './call.ts';
import { EmbeddedConnection } from './connection.ts';

/** `memory:`, the built-in broker without a disk, private to one connection. */
export const memory: Driver = {
  async connect(url, signal) {
    if (url.hosts.length > 0 || url.path !== '') {
      throw new RedomqError(
        'INVALID_URL',
        `"${url.display}" has a name or path, which memory: does not take. Use "memory:".`,
      );
    }
    return new EmbeddedConnection(await call(signal, () => new Engine(new MemoryStorage())));
  },
};

/** `file:`, the built-in broker on a durable log in a folder. */
export const file: Driver = {
  async connect(url, signal) {
    if (url.hosts.length > 0 || url.path === '') {
      throw new RedomqError(
        'INVALID_URL',
        `"${url.display}" does not name a local folder. Use "file:./data" or "file:///var/lib/orders".`,
      );
    }
    if (signal.aborted) throw abortError(signal);
    // Not raced with the signal: it is brief, and an open left running would keep the next attempt out of the folder.
    const engine = new Engine(await Log.open(url.path));
    if (!signal.aborted) return new EmbeddedConnection(engine);
    await engine[Symbol.asyncDispose]();
    throw abortError(signal);
  },
};

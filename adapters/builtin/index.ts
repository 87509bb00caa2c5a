import { Engine } from '../../broker/engine/engine.ts';
import { MemoryStorage } from '../../broker/memory-storage.ts';
import { RedomqError, type Driver } from '../../core/ports/index.ts';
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

export const file: Driver = {
  connect: () => Promise.reject(new RedomqError('UNSUPPORTED', 'file: is not available yet. Use memory:.')),
};

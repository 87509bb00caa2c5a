import { join } from 'node:path';
import { HOST } from '../ports.ts';
import { hasBytes } from '../probe.ts';
import { configLines, type Recipe } from '../recipe.ts';
import { condaForge } from '../sources.ts';

export const redis: Recipe = {
  name: 'redis',
  source: condaForge('redis-server>=8.8'),
  plan: ({ installed, folder, port, settings }) => ({
    url: `redis://${HOST}:${port}`,
    // With the append-only file, data survives kill -9 as it does on the other servers.
    files: { 'redis.conf': configLines({ bind: HOST, port, appendonly: 'yes', save: '""', ...settings }, ' ') },
    daemons: [
      {
        argv: [join(installed, 'bin/redis-server'), join(folder, 'redis.conf')],
        ready: [{ port, request: 'PING\r\n', judge: hasBytes(0, '+PONG') }],
      },
    ],
    extras: {},
  }),
};

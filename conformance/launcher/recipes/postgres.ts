import { join } from 'node:path';
import { HOST } from '../ports.ts';
import { hasBytes, int32, type Probe } from '../probe.ts';
import type { Recipe } from '../recipe.ts';
import { condaForge } from '../sources.ts';

const PROTOCOL_3 = 3 << 16;
// kill -9 would leave its System V memory segment behind.
const quitSignal = 'SIGQUIT';

/** A server that takes connections answers a start-up message with `R`, and one that is recovering with `E`. */
export function asksForPassword(port: number, user: string, database: string): Probe {
  const parameters = Buffer.from(`user\0${user}\0database\0${database}\0\0`);
  const request = Buffer.concat([int32(8 + parameters.length), int32(PROTOCOL_3), parameters]);
  return { port, request, judge: hasBytes(0, 'R') };
}

export const postgres: Recipe = {
  name: 'postgres',
  source: condaForge('postgresql>=18'),
  refusesRoot: true,
  plan({ installed, port, password, settings }) {
    const config = {
      listen_addresses: HOST,
      port,
      unix_socket_directories: '',
      max_connections: 300,
      dynamic_shared_memory_type: 'mmap', // In the data folder, so that it goes with it.
      ...settings,
    };
    const access = ['--username=redomq', '--pwfile=password', '--auth=scram-sha-256'];
    return {
      url: `postgres://redomq:${password}@${HOST}:${port}/postgres`,
      files: { password },
      initialize: {
        argv: [join(installed, 'bin/initdb'), ...access, '--encoding=UTF8', '--no-locale', '--no-sync', 'data'],
        quitSignal,
      },
      daemons: [
        {
          argv: [
            join(installed, 'bin/postgres'),
            '-D',
            'data',
            ...Object.entries(config).map(([name, value]) => `--${name}=${value}`),
          ],
          quitSignal,
          ready: [asksForPassword(port, 'redomq', 'postgres')],
        },
      ],
      extras: {},
    };
  },
};

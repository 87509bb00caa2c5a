import { HOST } from '../ports.ts';
import type { Tool } from '../prerequisites.ts';
import { configLines, type Recipe } from '../recipe.ts';
import type { Source } from '../sources.ts';
import { asksForPassword } from './postgres.ts';

const PGBOUNCER: Tool = {
  name: 'pgbouncer',
  versionCommand: ['pgbouncer', '--version'],
  howToGet: "install your system's pgbouncer package; Debian's puts it in /usr/sbin",
};

export const pgbouncerProgram: { name: string; source: Source } = { name: 'pgbouncer', source: { tools: [PGBOUNCER] } };

export function pgbouncer(postgresUrl: string): Recipe {
  const upstream = new URL(postgresUrl);
  const user = decodeURIComponent(upstream.username);
  const database = decodeURIComponent(upstream.pathname.slice(1)) || user;
  const quoted = (text: string) => `"${text.replaceAll('"', '""')}"`;
  return {
    ...pgbouncerProgram,
    refusesRoot: true,
    plan: ({ port, settings }) => ({
      url: Object.assign(new URL(upstream), { host: `${HOST}:${port}`, search: '' }).href,
      files: {
        'users.txt': `${quoted(user)} ${quoted(decodeURIComponent(upstream.password))}\n`,
        'pgbouncer.ini': [
          '[databases]',
          `* = host=${upstream.hostname} port=${upstream.port || 5432}`,
          '[pgbouncer]',
          configLines({
            listen_addr: HOST,
            listen_port: port,
            unix_socket_dir: '',
            auth_type: upstream.password ? 'scram-sha-256' : 'trust',
            auth_file: 'users.txt',
            pool_mode: 'transaction',
            max_client_conn: 500,
            ...settings,
          }),
        ].join('\n'),
      },
      daemons: [{ argv: ['pgbouncer', 'pgbouncer.ini'], ready: [asksForPassword(port, user, database)] }],
      extras: {},
    }),
  };
}

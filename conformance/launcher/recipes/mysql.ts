import { join } from 'node:path';
import { HOST } from '../ports.ts';
import { hasBytes } from '../probe.ts';
import { configLines, type Recipe } from '../recipe.ts';
import { condaForge } from '../sources.ts';

// The server speaks first: after the packet's header comes its protocol version, 10, or an error.
const isGreeting = hasBytes(4, [10]);

export const mysql: Recipe = {
  name: 'mysql',
  source: condaForge('mysql-server>=9.6'),
  plan({ installed, folder, port, password, settings }) {
    const mysqld = [join(installed, 'bin/mysqld'), `--defaults-file=${join(folder, 'my.cnf')}`];
    const account = `redomq@'${HOST}'`;
    const config = {
      ...(process.getuid?.() === 0 && { user: 'root' }),
      datadir: join(folder, 'data'),
      socket: join(folder, 'socket'),
      bind_address: HOST,
      port,
      mysqlx: 'OFF',
      skip_name_resolve: 'ON',
      max_connections: 300,
      // An address is otherwise blocked after 100 connections that were cut during the handshake.
      host_cache_size: 0,
      ...settings,
    };
    return {
      // Without TLS, mysql2 asks for the key that protects the password only if it is told to. This is loopback.
      url: `mysql://redomq:${password}@${HOST}:${port}/redomq?allowPublicKeyRetrieval=true`,
      files: {
        'my.cnf': `[mysqld]\n${configLines(config)}`,
        'init.sql': [
          'CREATE DATABASE redomq;',
          `CREATE USER ${account} IDENTIFIED BY '${password}';`,
          `GRANT ALL ON *.* TO ${account} WITH GRANT OPTION;`,
        ].join('\n'),
      },
      initialize: { argv: [...mysqld, '--initialize', `--init-file=${join(folder, 'init.sql')}`] },
      daemons: [{ argv: mysqld, ready: [{ port, request: '', judge: isGreeting }] }],
      extras: {},
    };
  },
};

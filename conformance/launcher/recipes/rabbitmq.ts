import { execFile } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { HOST } from '../ports.ts';
import { hasBytes } from '../probe.ts';
import { configLines, type Recipe } from '../recipe.ts';
import { condaForge } from '../sources.ts';

export interface RabbitMqExtras {
  /** Runs rabbitmqctl against this node and resolves to what it printed. */
  rabbitmqctl(...args: string[]): Promise<string>;
}

const ERLANG_FLAGS = [
  '+sbwt none +sbwtdcpu none +sbwtdio none', // Idle schedulers sleep instead of spinning.
  '-start_epmd false', // Left to itself, Erlang starts a port mapper that outlives it.
  '-kernel inet_dist_use_interface {127,0,0,1}',
].join(' ');
const EPMD_NAMES_REQUEST = '\0\x01n';
const AMQP_HEADER = 'AMQP\0\0\x09\x01';
// Connection.Start is class 10, method 10, after the frame's header.
const isConnectionStart = hasBytes(7, [0, 10, 0, 10]);

export const rabbitmq: Recipe<RabbitMqExtras> = {
  name: 'rabbitmq',
  source: condaForge('rabbitmq-server>=4.2.5'),
  plan({ installed, folder, port, password, settings }) {
    const epmdPort = port + 1;
    // The wrappers in bin/ would run in the cache, and could take a cookie from there.
    const scripts = join(installed, 'lib/rabbitmq/sbin');
    const env = {
      PATH: `${join(installed, 'bin')}${delimiter}${process.env.PATH}`,
      HOME: folder,
      ERL_EPMD_ADDRESS: HOST,
      ERL_EPMD_PORT: String(epmdPort),
      ERL_FLAGS: ERLANG_FLAGS,
      RABBITMQ_NODENAME: `redomq${port}@localhost`,
      RABBITMQ_DIST_PORT: String(port + 2),
      RABBITMQ_CONFIG_FILE: join(folder, 'rabbitmq.conf'),
      RABBITMQ_ENABLED_PLUGINS_FILE: join(folder, 'enabled_plugins'),
      RABBITMQ_MNESIA_BASE: join(folder, 'data'),
      RABBITMQ_LOG_BASE: folder,
      RABBITMQ_LOGS: '-',
    };
    const ctlEnv = {
      ...process.env,
      ...env,
      RABBITMQ_CTL_DIST_PORT_MIN: `${port + 3}`,
      RABBITMQ_CTL_DIST_PORT_MAX: `${port + 9}`,
    };
    return {
      url: `amqp://redomq:${password}@${HOST}:${port}`,
      files: {
        '.erlang.cookie': password,
        enabled_plugins: '[].\n',
        'rabbitmq.conf': configLines({
          'listeners.tcp.default': `${HOST}:${port}`,
          default_user: 'redomq',
          default_pass: `'${password}'`,
          ...settings,
        }),
      },
      daemons: [
        {
          argv: [join(installed, 'bin/epmd')],
          env,
          ready: [{ port: epmdPort, request: EPMD_NAMES_REQUEST, judge: () => true }],
        },
        {
          argv: [join(scripts, 'rabbitmq-server')],
          env,
          ready: [{ port, request: AMQP_HEADER, judge: isConnectionStart }],
        },
      ],
      extras: {
        rabbitmqctl: async (...args) =>
          (await promisify(execFile)(join(scripts, 'rabbitmqctl'), args, { cwd: folder, env: ctlEnv })).stdout,
      },
    };
  },
};

import { readFile } from 'node:fs/promises';
import type { ConnectionOptions } from 'node:tls';
import { z } from 'zod';
import { RedomqError, type BrokerUrl } from '../../core/ports/index.ts';

const MIB = 1024 * 1024;
const wholeNumber = (min: number, max: number) => z.coerce.number().int().min(min).max(max);

// Where RabbitMQ's own URI scheme has a parameter, its name and unit are kept.
const tlsParameters = z.object({
  cacertfile: z.string().optional(),
  certfile: z.string().optional(),
  keyfile: z.string().optional(),
  server_name_indication: z.string().optional(),
});
const parameters = tlsParameters.extend({
  heartbeat: wholeNumber(1, 600).default(7),
  max_message_size: wholeNumber(1, 512 * MIB).default(16 * MIB),
  nodes: wholeNumber(1, 1000).optional(),
});

export const parameterNames = Object.keys(parameters.shape);

export interface Host {
  readonly host: string;
  readonly port: number;
}

export interface Settings {
  readonly display: string;
  readonly hosts: readonly Host[];
  readonly tls: ConnectionOptions | undefined;
  readonly username: string;
  readonly password: string;
  readonly vhost: string;
  readonly heartbeatSeconds: number;
  readonly maxMessageBytes: number;
  /** The size of the cluster, which AMQP does not tell. */
  readonly nodes: number;
}

export async function readSettings(url: BrokerUrl): Promise<Settings> {
  const invalid = (problem: string) => new RedomqError('INVALID_URL', `The URL ${url.display} ${problem}`);
  if (url.hosts.length === 0) throw invalid('names no host. Write amqp://user:password@host:5672/vhost.');

  const { data: given, error } = parameters.safeParse(url.parameters);
  if (error) throw invalid(`has a bad parameter. ${z.prettifyError(error)}`);
  const secure = url.scheme === 'amqps';
  const tlsOnly = Object.keys(tlsParameters.shape).find((name) => name in url.parameters);
  if (tlsOnly && !secure) throw invalid(`has the parameter "${tlsOnly}", which needs the scheme amqps:.`);

  const read = async (parameter: 'cacertfile' | 'certfile' | 'keyfile') => {
    try {
      return given[parameter] === undefined ? undefined : await readFile(given[parameter]);
    } catch (thrown) {
      // Node's message quotes the value, which may be a key that was given in place of its path.
      const { code } = thrown as NodeJS.ErrnoException;
      throw invalid(`has a "${parameter}" that cannot be read (${code}). Give the path of a PEM file.`);
    }
  };
  const [ca, cert, key] = await Promise.all([read('cacertfile'), read('certfile'), read('keyfile')]);
  return {
    display: url.display,
    hosts: url.hosts.map(({ host, port }) => ({ host, port: port ?? (secure ? 5671 : 5672) })),
    tls: secure ? { ca, cert, key, servername: given.server_name_indication } : undefined,
    username: url.username ?? 'guest',
    password: url.password ?? (url.username === undefined ? 'guest' : ''),
    vhost: url.path || '/',
    heartbeatSeconds: given.heartbeat,
    maxMessageBytes: given.max_message_size,
    nodes: given.nodes ?? url.hosts.length,
  };
}

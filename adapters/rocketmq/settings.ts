import { readFile } from 'node:fs/promises';
import { createSecureContext, type SecureContext } from 'node:tls';
import { type BrokerUrl, RedomqError } from '../../core/ports/index.ts';

const TLS_FILES = ['ca', 'cert', 'key'];

export const parameters = ['namesrv', 'cluster', ...TLS_FILES];

export interface Settings {
  /** Each as `host:port`. */
  readonly proxies: readonly string[];
  readonly nameServers: readonly string[];
  /** Where topics are created, if the name servers know several clusters. */
  readonly cluster: string | undefined;
  readonly tls: SecureContext | undefined;
  readonly credentials: { readonly accessKey: string; readonly secretKey: string } | undefined;
}

const PROXY_PORT = 8081;
const NAME_SERVER_PORT = 9876;

export async function settingsOf(url: BrokerUrl): Promise<Settings> {
  const refuse = (reason: string) => new RedomqError('INVALID_URL', `${url.display}: ${reason}`);
  const { username, password } = url;
  const { namesrv, cluster } = url.parameters;
  if (url.hosts.length === 0) throw refuse('give the proxy, as in rocketmq://host:8081.');
  if (url.path !== '') throw refuse('a RocketMQ URL has no path. Remove it.');
  if (!username !== !password) throw refuse('give both keys, as in rocketmq://accessKey:secretKey@host, or neither.');
  if (cluster !== undefined && namesrv === undefined) throw refuse('`cluster` works only with `namesrv`. Add that.');
  const nameServers = (namesrv?.split(/[,;]/) ?? []).map((address) => {
    const [, host, port = NAME_SERVER_PORT] = /^([\w.-]+|\[[\da-f:.]+\])(?::(\d+))?$/i.exec(address) ?? [];
    if (!host || +port < 1 || +port > 65_535)
      throw refuse('write `namesrv` as host:port, with commas between several.');
    return `${host}:${port}`;
  });
  const files = TLS_FILES.filter((name) => name in url.parameters);
  const secure = url.scheme === 'rocketmqs';
  if (files.length > 0 && !secure)
    throw refuse(`\`${files[0]}\` works only with TLS. Begin the URL with rocketmqs://.`);
  if (files.includes('cert') !== files.includes('key')) throw refuse('give both `cert` and `key`, or neither.');
  const tls = secure
    ? await secureContextOf(files.map((name) => [name, url.parameters[name]!])).catch(({ code }: { code?: string }) => {
        // Only the code is repeated, in case a key was given in place of its path.
        throw refuse(`cannot use its TLS files (${code}). Give the paths of unencrypted PEM files.`);
      })
    : undefined;
  return {
    proxies: url.hosts.map(({ host, port = PROXY_PORT }) => `${host.includes(':') ? `[${host}]` : host}:${port}`),
    nameServers,
    cluster,
    tls,
    credentials: username && password ? { accessKey: username, secretKey: password } : undefined,
  };
}

async function secureContextOf(paths: [name: string, path: string][]): Promise<SecureContext> {
  const files = await Promise.all(paths.map(async ([name, path]) => [name, await readFile(path)] as const));
  return createSecureContext(Object.fromEntries(files));
}

/** Brokers give IPv6 addresses without brackets, so the port is whatever follows the last colon. */
export function splitAddress(address: string): { host: string; port: number } {
  const colon = address.lastIndexOf(':');
  return { host: address.slice(0, colon).replace(/^\[|\]$/g, ''), port: Number(address.slice(colon + 1)) };
}

import { readFile } from 'node:fs/promises';
import { createSecureContext, type SecureContext } from 'node:tls';
import { type BrokerUrl, messageOf, RedomqError } from '../../core/ports/index.ts';

export interface Address {
  readonly host: string;
  readonly port: number;
  /** `host:port`, for messages and as a key. */
  readonly label: string;
}

export interface Settings {
  readonly seeds: readonly Address[];
  readonly clientId: string;
  readonly sessionTimeout: number;
  readonly tls: SecureContext | undefined;
  readonly sasl: { readonly mechanism: string; readonly username: string; readonly password: string } | undefined;
}

const DEFAULT_PORT = 9092;
const MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512'];
const TLS_FILES = ['ca', 'cert', 'key'];

export const parameters = ['clientId', 'sessionTimeout', 'mechanism', ...TLS_FILES];

export function addressOf({ host, port = DEFAULT_PORT }: { host: string; port: number | undefined }): Address {
  return { host, port, label: `${host.includes(':') ? `[${host}]` : host}:${port}` };
}

export async function settingsOf(url: BrokerUrl): Promise<Settings> {
  const { clientId = 'redomq', sessionTimeout = '10000' } = url.parameters;
  if (url.hosts.length === 0) throw invalid('names no broker. Write it as kafka://host:9092');
  if (url.path !== '') throw invalid('has a path, which means nothing to Kafka. Remove it');
  if (!/^[\w.-]{1,255}$/.test(clientId)) throw invalid('needs a clientId of 1 to 255 letters, digits, ".", "_" or "-"');
  if (!/^\d+$/.test(sessionTimeout) || +sessionTimeout < 1000 || +sessionTimeout > 1_800_000) {
    throw invalid('needs a sessionTimeout of 1000 to 1800000 milliseconds');
  }
  const seeds = url.hosts.map(addressOf);
  return { seeds, clientId, sessionTimeout: +sessionTimeout, sasl: saslOf(url), tls: await tlsOf(url) };
}

function saslOf({ username, password, parameters: { mechanism } }: BrokerUrl): Settings['sasl'] {
  if (!username && !password && mechanism === undefined) return undefined;
  if (!username || !password) throw invalid('needs both a user and a password to log in: kafkas://user:password@host');
  mechanism = mechanism?.toLowerCase() ?? 'plain';
  if (!MECHANISMS.includes(mechanism)) throw invalid(`has an unknown mechanism. Use one of ${MECHANISMS.join(', ')}`);
  return { mechanism, username, password };
}

async function tlsOf({ scheme, parameters: given }: BrokerUrl): Promise<SecureContext | undefined> {
  const files = Object.entries(given).filter(([name]) => TLS_FILES.includes(name));
  if (scheme !== 'kafkas') {
    if (files.length > 0) throw invalid('names TLS files but does not use TLS. Begin it with kafkas://');
    return undefined;
  }
  if ('cert' in given !== 'key' in given) throw invalid('needs both cert and key for a client certificate');
  const contents = await Promise.all(files.map(async ([name, path]) => [name, await readPem(name, path)] as const));
  try {
    return createSecureContext(Object.fromEntries(contents));
  } catch (error) {
    throw invalid(`names TLS files that cannot be used (${messageOf(error)}). Give unencrypted PEM files`);
  }
}

async function readPem(name: string, path: string): Promise<Buffer> {
  try {
    return await readFile(path);
  } catch (error) {
    // Neither the value nor the error is repeated: the value may be the key itself, given in place of its path.
    const { code } = error as NodeJS.ErrnoException;
    throw invalid(`has a ${name} parameter that names no readable file (${code}). Give the path of a PEM file`);
  }
}

function invalid(problem: string): RedomqError {
  return new RedomqError('INVALID_URL', `The Kafka URL ${problem}.`);
}

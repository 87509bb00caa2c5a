import { fileURLToPath } from 'node:url';
import { quote } from './limits.ts';
import { type BrokerUrl, RedomqError } from './ports/index.ts';

// No error here repeats any part of the URL that could be a piece of a mistyped password.
function invalid(why: string): RedomqError {
  return new RedomqError('INVALID_URL', `The broker URL ${why}.`);
}

const escapeAdvice = 'In a user name or password, write "/" as %2F, "?" as %3F, "#" as %23 and "%" as %25';

/** `URL` cannot serve here: it takes neither a list of hosts nor a relative `file:` path. */
export function parseUrl(input: string): BrokerUrl {
  const [, givenScheme, rest] = /^([a-z][a-z0-9+.-]*):(.*)$/is.exec(input.trim()) ?? [];
  if (givenScheme === undefined || rest === undefined) {
    throw invalid('must begin with a scheme, as in memory:, file:./data or kafka://localhost:9092');
  }
  if (/\p{Cc}/u.test(rest)) throw invalid('holds a control character, such as a line break');
  const scheme = givenScheme.toLowerCase();
  return scheme === 'file' || !rest.startsWith('//') || rest === '//'
    ? parseLocal(scheme, rest)
    : parseRemote(scheme, rest.slice(2));
}

function parseLocal(scheme: string, rest: string): BrokerUrl {
  if (scheme !== 'file' && rest.includes('@')) throw invalid('needs "//" after its scheme');
  const [written, query] = splitOnce(rest, '?');
  const path = written === '//' ? '' : written.startsWith('//') ? standardFilePath(written) : written;
  const parameters = parseQuery(query);
  return {
    scheme,
    hosts: [],
    username: undefined,
    password: undefined,
    path,
    parameters,
    display: `${scheme}:${path}`,
  };
}

function standardFilePath(written: string): string {
  try {
    return fileURLToPath(`file:${written.replaceAll('#', '%23')}`);
  } catch {
    throw invalid('is not a local folder. Write file:./data for a relative path or file:///data for an absolute one');
  }
}

function parseRemote(scheme: string, rest: string): BrokerUrl {
  const at = rest.lastIndexOf('@');
  const credentials = at < 0 ? undefined : rest.slice(0, at);
  if (credentials !== undefined && /[/?#]/.test(credentials)) {
    throw invalid(`is ambiguous around its "@". ${escapeAdvice}; after the host, write "@" as %40`);
  }
  if (rest.includes('#')) throw invalid(`holds a "#". ${escapeAdvice}`);
  const [username, password] = credentials === undefined ? [] : splitOnce(credentials, ':');
  const [location, query] = splitOnce(rest.slice(at + 1), '?');
  const [authority, path = ''] = splitOnce(location, '/');
  const hosts = authority.split(',').map((host) => parseHost(host.trim()));
  return {
    scheme,
    hosts,
    username: username === undefined ? undefined : decode(username),
    password: password === undefined ? undefined : decode(password),
    path: decode(path),
    parameters: parseQuery(query),
    display: `${scheme}://${authority.toLowerCase().replaceAll(' ', '')}${path && `/${path}`}`,
  };
}

function parseHost(text: string): BrokerUrl['hosts'][number] {
  const [, name, address, port] = /^(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d{1,5}))?$/i.exec(text) ?? [];
  const host = name ?? address;
  if (host === undefined || Number(port) === 0 || Number(port) > 65_535) {
    throw invalid('has a host that is not written as host or host:port, with a port from 1 to 65535');
  }
  return { host: host.toLowerCase(), port: port === undefined ? undefined : Number(port) };
}

function parseQuery(query = ''): BrokerUrl['parameters'] {
  const parameters = new Map<string, string>();
  for (const [name, value] of new URLSearchParams(query)) {
    if (parameters.has(name)) throw invalid(`gives the parameter ${quote(name)} twice`);
    parameters.set(name, value);
  }
  return Object.fromEntries(parameters);
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw invalid(`has a "%" that begins no valid escape. ${escapeAdvice}`);
  }
}

function splitOnce(text: string, separator: string): [string, string | undefined] {
  const index = text.indexOf(separator);
  return index < 0 ? [text, undefined] : [text.slice(0, index), text.slice(index + 1)];
}

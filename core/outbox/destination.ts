import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { type BrokerUrl, fitName } from '../ports/index.ts';

/** The same for every way of writing one broker's URL: with any credentials, parameters or order of hosts. */
export function destinationOf({ scheme, hosts, path }: BrokerUrl): string {
  // With neither host nor path the broker is this client's own, and no other client's relay may take its rows.
  if (hosts.length === 0) return fitName(`${scheme}:${path ? resolve(path) : randomUUID()}`, 255);
  const addresses = hosts.map(({ host, port }) => (port === undefined ? host : `${host}:${port}`)).sort();
  return fitName(`${scheme}://${addresses.join(',')}${path && `/${path}`}`, 255);
}

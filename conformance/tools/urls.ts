import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import type { BrokerUrl } from '../../core/ports/index.ts';

const HOST = '127.0.0.1';

/** The text of a URL that has hosts. */
export function formatUrl(
  { scheme, hosts, username, password, path, parameters }: BrokerUrl,
  encode: (password: string) => string = encodeURIComponent,
): string {
  const user = password === undefined ? '' : `${encodeURIComponent(username ?? 'user')}:${encode(password)}@`;
  const authority = hosts.map(({ host, port }) => (host.includes(':') ? `[${host}]` : host) + (port ? `:${port}` : ''));
  const query = String(new URLSearchParams(parameters));
  return `${scheme}://${user}${authority.join()}${path && `/${encodeURIComponent(path)}`}${query && `?${query}`}`;
}

/** The same URL with every address in it, also in its parameters, turned to this port on loopback. */
export function redirected(address: BrokerUrl, port: number): BrokerUrl {
  const parameters = Object.entries(address.parameters).map(
    ([name, value]) => [name, /:\d+$/.test(value) ? `${HOST}:${port}` : value] as const,
  );
  return { ...address, hosts: [{ host: HOST, port }], parameters: Object.fromEntries(parameters) };
}

/** A server on loopback that is no broker. */
export async function impostor(
  greet: (socket: Socket) => void,
): Promise<{ port: number; sockets: ReadonlySet<Socket> } & AsyncDisposable> {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket);
    socket
      .on('close', () => sockets.delete(socket))
      .on('error', () => {})
      .resume();
    greet(socket);
  });
  await once(server.listen(0, HOST), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    sockets,
    async [Symbol.asyncDispose]() {
      for (const socket of sockets) socket.destroy();
      await server[Symbol.asyncDispose]();
    },
  };
}

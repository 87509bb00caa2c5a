import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

export type Proxy = Awaited<ReturnType<typeof proxyTo>>;

/** A TCP proxy on loopback, in front of a server that the tests launched. */
export async function proxyTo(serverUrl: string) {
  const target = new URL(serverUrl);
  const sockets = new Set<Socket>();
  let isSilent = false;
  let doomed: { marker: string; lose: 'request' | 'reply' } | undefined;

  // A black hole does not answer a FIN either.
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (near) => {
    const far = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    const cut = () => [near, far].forEach((socket) => socket.destroy());
    let lose: 'request' | 'reply' | undefined;
    let losesReply = false;
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket.on('error', cut).on('end', () => isSilent || cut());
      socket.on('close', () => sockets.delete(socket));
    }
    near.on('data', (bytes: Buffer) => {
      if (doomed && bytes.includes(doomed.marker)) [lose, doomed] = [doomed.lose, undefined];
      if (lose && bytes.includes('COMMIT')) {
        if (lose === 'request') return cut();
        losesReply = true;
      }
      if (!isSilent) far.write(bytes);
    });
    far.on('data', (bytes) => (losesReply ? cut() : isSilent || near.write(bytes)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const cutAll = () => sockets.forEach((socket) => socket.destroy());
  return {
    url: Object.assign(new URL(target), { port: (server.address() as AddressInfo).port }).href,
    cutAll,
    /** Sockets stay open, and nothing passes. */
    fallSilent: () => void (isSilent = true),
    mend() {
      isSilent = false;
      cutAll();
    },
    /** Cuts the first connection that carries this text, at its next COMMIT. */
    loseCommit: (marker: string, lose: 'request' | 'reply') => void (doomed = { marker, lose }),
    async [Symbol.asyncDispose]() {
      cutAll();
      await once(server.close(), 'close');
    },
  };
}

import { subscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';

/** Starts to watch the sockets that this process opens, whichever client opens them, so as to break them. */
export function watchSockets() {
  const sockets = new Set<Socket>();
  let forGood = false;
  const cut = () => {
    for (const socket of sockets) socket.destroy(Object.assign(new Error('read ECONNRESET'), { code: 'ECONNRESET' }));
    sockets.clear();
  };
  subscribe('net.client.socket', (event) => {
    const { socket } = event as { socket: Socket };
    sockets.add(socket);
    if (forGood) setImmediate(cut);
  });
  return {
    cut,
    cutForGood() {
      forGood = true;
      cut();
    },
  };
}

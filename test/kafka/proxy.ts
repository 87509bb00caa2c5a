import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';

export const api = { Produce: 0, Fetch: 1, Metadata: 3, OffsetCommit: 8, FindCoordinator: 10 };

/** Stands in front of one broker, and puts its own address in the broker's answers so that clients stay on it. */
export async function proxyTo(url: string) {
  const { hostname: host, port } = new URL(url);
  const sockets = new Set<Socket>();
  const traps = new Map();
  let silent = false;

  const server = createServer((client) => {
    const broker = connect({ host, port: Number(port) });
    const asked = new Map();
    let behindHeld: Buffer[] | undefined;
    for (const socket of [client, broker]) {
      sockets.add(socket.setNoDelay().on('error', () => {}));
    }
    client.on('close', () => behindHeld || silent || broker.destroy());
    broker.on('close', () => silent || client.destroy());
    onFrames(client, (frame) => {
      if (silent) return;
      const key = frame.readInt16BE(4);
      const trap = traps.get(key);
      traps.delete(key);
      const answered = Promise.withResolvers();
      asked.set(frame.readInt32BE(8), { key, trap, answered });
      if (behindHeld) return void behindHeld.push(frame);
      if (trap?.kind !== 'hold') return void broker.write(frame);
      behindHeld = [];
      const release = () => {
        broker.write(Buffer.concat([frame, ...behindHeld]));
        behindHeld = undefined;
        return answered.promise;
      };
      trap.resolve({ release, cut: () => client.destroy() });
    });
    onFrames(broker, (frame) => {
      const { key, trap, answered } = asked.get(frame.readInt32BE(4));
      answered.resolve();
      if (silent) return;
      if (trap?.kind === 'lose answer') return void client.destroy();
      if (key === api.Metadata || key === api.FindCoordinator) {
        for (let at; (at = frame.indexOf(address(Number(port)))) >= 0;) address(ownPort).copy(frame, at);
      }
      client.write(frame);
    });
  });
  await once(server.listen(0, host), 'listening');
  const ownPort = server.address().port;
  const address = (number: number) =>
    Buffer.concat([Buffer.from(host), Buffer.from([0, 0, number >> 8, number & 255])]);
  const cut = () => sockets.forEach((socket) => socket.destroy());

  return {
    url: `kafka://${host}:${ownPort}`,
    cut,
    /** Nothing passes any more, and no socket is closed. */
    silence: () => void (silent = true),
    /** The broker carries out the next such request, and the client's socket is cut in place of the answer. */
    loseAnswer: (key: number) => void traps.set(key, { kind: 'lose answer' }),
    /** Holds up the next such request, and its socket, until `release`, which resolves once it is answered. */
    hold: (key: number) => new Promise((resolve) => traps.set(key, { kind: 'hold', resolve })),
    async [Symbol.asyncDispose]() {
      cut();
      await server[Symbol.asyncDispose]();
    },
  };
}

function onFrames(socket: Socket, onFrame: (frame: Buffer) => void) {
  let rest = Buffer.alloc(0);
  socket.on('data', (data) => {
    rest = Buffer.concat([rest, data]);
    while (rest.length >= 4 && rest.length >= 4 + rest.readInt32BE()) {
      const size = 4 + rest.readInt32BE();
      onFrame(rest.subarray(0, size));
      rest = rest.subarray(size);
    }
  });
}

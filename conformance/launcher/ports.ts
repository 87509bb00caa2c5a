import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once, type EventEmitter } from 'node:events';
import { createServer } from 'node:net';

export const HOST = '127.0.0.1';

const BLOCK_SIZE = 10;
// Below the range that the kernel hands to outgoing connections, which could take a port while its server restarts.
const LOWEST_PORT = 12_000;
const HIGHEST_PORT = 32_000;

export interface PortBlock extends AsyncDisposable {
  /** This TCP port and the nine after it are free. */
  readonly first: number;
}

/** Holding the UDP port of the same number keeps other launchers off the block, even while its server is down. */
export async function reservePorts(): Promise<PortBlock> {
  for (;;) {
    const first = randomInt(LOWEST_PORT / BLOCK_SIZE, HIGHEST_PORT / BLOCK_SIZE) * BLOCK_SIZE;
    const claim = createSocket('udp4').bind({ port: first, address: HOST, exclusive: true });
    const ports = Array.from({ length: BLOCK_SIZE }, (_, index) => first + index);
    if ((await binds(claim)) && (await Promise.all(ports.map(isFree))).every(Boolean)) {
      return { first, [Symbol.asyncDispose]: () => claim[Symbol.asyncDispose]() };
    }
    claim.close();
  }
}

async function isFree(port: number): Promise<boolean> {
  const server = createServer().listen(port, HOST);
  if (!(await binds(server))) return false;
  await server[Symbol.asyncDispose]();
  return true;
}

async function binds(socket: EventEmitter): Promise<boolean> {
  try {
    await once(socket, 'listening');
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return false;
    throw error;
  }
}

// A shop on inversify and node:http. See docs/injection.md for how to run it.
import 'reflect-metadata';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { Container } from 'inversify';
import { connect } from 'redomq';
import { bindRedomq, listen, startListeners } from 'redomq/inversify';
import { postgres } from 'redomq/postgres';
import { balanceOf, openDatabase, order, orders, port } from '../injection/shop.ts';
import { Billing, OrderService } from './services.ts';

// Disposed of in reverse: the server, the listeners, the client, the pool.
await using stack = new AsyncDisposableStack();
const pool = stack.adopt(await openDatabase(), (opened) => opened.end());
const mq = stack.use(await connect({ store: postgres(pool) }));

const container = new Container();
bindRedomq(container, mq, [orders]);
container.bind(OrderService).toSelf().inSingletonScope();
container.bind(Billing).toSelf();
stack.use(await startListeners(container, [listen(orders, { group: 'billing', inbox: true }, Billing)]));

async function answer(request: IncomingMessage): Promise<[status: number, body: unknown]> {
  const route = `${request.method} ${request.url}`;
  if (route === 'GET /health') return [mq.health().status === 'ok' ? 200 : 503, { status: mq.health().status }];
  const [, customer] = /^GET \/balances\/([^/]+)$/.exec(route) ?? [];
  if (customer) return [200, await balanceOf(pool, decodeURIComponent(customer))];
  if (route !== 'POST /orders') return [404, {}];
  if (!(Number(request.headers['content-length']) <= 1024)) return [413, {}];
  const { data } = order.safeParse(await json(request).catch(() => undefined));
  if (!data) return [400, { message: 'Expected { id, customer, cents }.' }];
  return [201, { isNew: await container.get(OrderService).place(data) }];
}

const server = createServer((request, response) => {
  answer(request).then(
    ([status, body]) => response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
    (error: unknown) => {
      console.error(error);
      response.writeHead(500).end();
    },
  );
});
const stopped = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
await once(stack.use(server).listen(port, '127.0.0.1'), 'listening');
console.log(`Listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
await stopped;

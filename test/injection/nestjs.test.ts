import 'reflect-metadata';
import { expect, test } from '@jest/globals';
import { Controller, Get, Global, Inject, Injectable, Module, Scope } from '@nestjs/common';
import { NestFactory, REQUEST } from '@nestjs/core';
import { RedomqError, topic } from 'redomq';
import { Listen, ListenBatch, producerOf, redomqClient, RedomqHealthIndicator, RedomqModule } from 'redomq/nestjs';
import { sqlite } from 'redomq/sqlite';
import { until } from '../../examples/support.ts';
import { book, gate, ledger } from './support.ts';

const orders = topic<number>('orders', { partitions: 1 });
const receipts = topic<number>('receipts', { partitions: 1 });
const group = 'billing';

const root = (options?) => RedomqModule.forRoot({ url: 'memory:', producers: [orders], ...options });

async function create(metadata, Root = class {}) {
  Module(metadata)(Root);
  const app = await NestFactory.create(Root, { logger: false, abortOnError: false });
  const send = (...bodies) =>
    app.get(producerOf(orders)).sendBatch(bodies.map((body) => ({ body, key: 'k', id: `${body}` })));
  return { app, send, mq: app.get(redomqClient), [Symbol.asyncDispose]: () => app.close() };
}

test('listeners of a feature module run, with the inbox and with batches', async () => {
  const { db, rows } = ledger();
  const batches = [];
  class Base {
    @ListenBatch(receipts, { group: 'archive', size: 2, wait: 30_000 })
    archive(messages) {
      batches.push(messages.map(({ body }) => body));
    }
  }
  @Injectable()
  class Billing extends Base {
    @Inject(producerOf(receipts)) receipts;
    @Listen(orders, { group, inbox: true, retry: { delay: 1 } })
    async bill({ body, attempt }, tx) {
      book(tx, body);
      await this.receipts.send(body, { key: 'k' });
      if (attempt === 1) throw new Error('declined');
    }
  }
  const aliases = [
    { provide: 'alias', useExisting: Billing },
    { provide: 'again', inject: [Billing], useFactory: (same) => same },
  ];
  @Module({
    imports: [RedomqModule.forFeature([{ topic: receipts, timeout: 1234 }])],
    providers: [Billing, ...aliases],
  })
  class BillingModule {}

  await using shop = await create({ imports: [root({ store: sqlite(db) }), BillingModule] });
  await shop.app.init();
  expect(shop.mq.consumers).toHaveLength(2);
  expect(shop.app.get(Billing).receipts.options.timeout).toBe(1234);
  await shop.send(1, 1, 2);
  await until(() => batches.length > 0);
  expect([batches, rows()]).toEqual([[[1, 2]], [1, 2]]);
});

test('a listener with a request-scoped dependency is made for each message', async () => {
  const seen = [];
  @Injectable({ scope: Scope.REQUEST })
  class UnitOfWork {
    @Inject(REQUEST) context;
  }
  @Injectable()
  class Billing {
    @Inject(UnitOfWork) work;
    @Listen(orders, { group, inbox: true })
    bill(_, tx) {
      seen.push([this.work.context.message.body, this.work.context.tx === tx]);
    }
  }
  await using shop = await create({
    imports: [root({ store: sqlite(ledger().db) })],
    providers: [Billing, UnitOfWork],
  });
  await shop.app.init();
  await shop.send(1, 2);
  await until(() => seen.length === 2);
  expect(seen).toEqual([
    [1, true],
    [2, true],
  ]);
});

test.each(['first', 'last'])('imported %s, it starts after and stops before every other module', async (place) => {
  const [listener, request, listenersDrained] = [gate(), gate(), gate()];
  const log = [];
  const hooks = new Set<string>();
  let mq;
  // What each hook of the user's finds, whichever module it is in.
  class Hooks {
    onApplicationBootstrap = () => hooks.add(`bootstrap: ${mq.consumers.length} listeners`);
    onModuleDestroy = () => (
      hooks.add(`destroy: ${mq.consumers.length} listeners, ${mq.health().status}`),
      listenersDrained.pass()
    );
    onApplicationShutdown = () => hooks.add(`shutdown: ${mq.health().status}`);
  }
  @Global()
  @Module({ providers: [{ provide: 'pool', useClass: Hooks }], exports: ['pool'] })
  class DatabaseModule {}
  @Controller()
  class Shop {
    @Inject(producerOf(receipts)) receipts;
    @Get() async place() {
      await request.pass();
      return this.receipts.send(1, { id: 'from the request' });
    }
    @Listen(orders, { group }) async bill() {
      await listener.pass();
      log.push(await this.receipts.send(2, { id: 'from the listener' }));
    }
  }
  const redomq = RedomqModule.forRootAsync({
    inject: ['pool'],
    useFactory: async () => ({ url: 'memory:' }),
    producers: [orders, receipts],
  });
  const imports = place === 'first' ? [redomq, DatabaseModule] : [DatabaseModule, redomq];
  const shop = await create({ imports, controllers: [Shop], providers: [Hooks] }, class extends Hooks {});
  ({ mq } = shop);
  await shop.app.listen(0, '127.0.0.1');
  await shop.send(1);
  const response = fetch(await shop.app.getUrl());
  await Promise.all([listener.reached, request.reached]);

  const server = shop.app.getHttpServer();
  const closed = shop.app.close();
  await shop.send(2);
  listener.open();
  await listenersDrained.reached;
  expect(log).toEqual([{ id: 'from the listener' }]);
  listenersDrained.open();
  await until(() => !server.listening);
  request.open();
  expect(await (await response).json()).toEqual({ id: 'from the request' });
  await closed;
  expect([...hooks]).toEqual(['bootstrap: 0 listeners', 'destroy: 0 listeners, ok', 'shutdown: closed']);
});

test('drainTimeout aborts a listener that does not finish', async () => {
  const started = Promise.withResolvers<AbortSignal>();
  class Stuck {
    @Listen(orders, { group }) bill({ signal }) {
      started.resolve(signal);
      return new Promise((resolve) => signal.addEventListener('abort', resolve));
    }
  }
  const shop = await create({ imports: [root({ drainTimeout: 20 })], providers: [Stuck] });
  await shop.app.init();
  await shop.send(1);
  const signal = await started.promise;
  await shop.app.close();
  expect(signal.aborted).toBe(true);
}, 20_000);

test('a listener that cannot start fails the start, and leaves none running', async () => {
  class Listeners {
    @Listen(orders, { group }) fine() {}
    @Listen(receipts, { group, inbox: true }) needsStore() {}
  }
  await using shop = await create({ imports: [root()], providers: [Listeners] });
  await expect(shop.app.init()).rejects.toThrow('needs a store');
  expect(shop.mq.consumers).toEqual([]);
});

test('the health indicator follows the client', async () => {
  const { app } = await create({ imports: [root()] });
  const indicator = app.get(RedomqHealthIndicator);
  await app.init();
  expect(indicator.check()).toEqual({ redomq: { status: 'up', connected: true, bufferedBytes: 0, problems: [] } });
  await app.close();
  expect(indicator.check('queue').queue.status).toBe('down');
});

test.each([
  [true, 'degraded'],
  [false, 'down'],
])('with a problem and connected %s it is %s, and shows no message', (connected, status) => {
  const problems = [{ source: 'relay', since: 7, error: new RedomqError('UNREACHABLE', 'names a host') }];
  const indicator = new RedomqHealthIndicator({
    health: () => ({ status: 'degraded', connected, bufferedBytes: 0, problems }),
  });
  expect(indicator.check().redomq).toEqual({
    status,
    connected,
    bufferedBytes: 0,
    problems: [{ source: 'relay', since: 7, code: 'UNREACHABLE' }],
  });
});

test.each([
  ['an unknown option', () => [root({ autoCraete: true })], /autoCraete/],
  ['a bad drainTimeout', () => [root({ drainTimeout: '5s' })], /drainTimeout/],
  [
    'a factory that returns nothing',
    () => [RedomqModule.forRootAsync({ useFactory: () => undefined as never })],
    /must return/,
  ],
  [
    'options beside the factory',
    () => [RedomqModule.forRootAsync({ url: 'memory:', useFactory: () => ({}) } as never)],
    /takes useFactory/,
  ],
  ['two roots', () => [root(), root()], /forRoot once/],
])('it refuses %s', async (_, imports, message) => {
  await expect(create({ imports: imports() })).rejects.toThrow(message);
});

test('only an instance method can be a listener', () => {
  expect(() => Listen(orders, { group })(class {}, 'bill', { value() {} })).toThrow('must be a method');
});

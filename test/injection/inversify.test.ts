import 'reflect-metadata';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { Container, inject, injectable, preDestroy } from 'inversify';
import { connect, topic } from 'redomq';
import {
  bindRedomq,
  listen,
  listenBatch,
  listenerContext,
  producerOf,
  redomqClient,
  startListeners,
} from 'redomq/inversify';
import { sqlite } from 'redomq/sqlite';
import { until } from '../../examples/support.ts';
import { book, gate, ledger } from './support.ts';

const orders = topic<number>('orders', { partitions: 1 });
const receipts = topic<number>('receipts', { partitions: 1 });
const group = 'billing';

let mq, container: Container, rows;

beforeEach(async () => {
  const books = ledger();
  rows = books.rows;
  mq = await connect({ url: 'memory:', store: sqlite(books.db) });
  container = new Container();
  bindRedomq(container, mq, [orders, { topic: receipts, timeout: 1234 }]);
});

afterEach(() => mq.close());

const send = (...bodies) =>
  container.get(producerOf(orders)).sendBatch(bodies.map((body) => ({ body, key: 'k', id: `${body}` })));

test('the client and each producer are injected, with their options', () => {
  expect(container.get(redomqClient)).toBe(mq);
  expect(container.get(producerOf(topic('orders'))).topic).toBe(orders);
  expect(container.get(producerOf(receipts)).options.timeout).toBe(1234);
});

test('a listener is resolved once, and its injected producer joins the inbox transaction', async () => {
  let made = 0;
  @injectable()
  class Billing {
    @inject(producerOf(receipts)) receipts;
    constructor() {
      made++;
    }
    async onMessage({ body, attempt }, tx) {
      book(tx, body);
      await this.receipts.send(body, { key: 'k' });
      if (attempt === 1) throw new Error('declined');
    }
  }
  const sent = [];
  container.bind(Billing).toSelf();
  container.bind('mailer').toDynamicValue(async () => ({ onMessage: ({ body }) => sent.push(body) }));
  await startListeners(container, [
    listen(orders, { group, inbox: true, retry: { delay: 1 } }, Billing),
    listen(receipts, { group: 'mailer' }, 'mailer'),
  ]);
  await send(1, 1, 2);
  await until(() => sent.includes(2));
  expect({ made, sent, rows: rows() }).toEqual({ made: 1, sent: [1, 2], rows: [1, 2] });
});

test('each attempt has a scope of its own, which is disposed of afterwards; what is outside stays', async () => {
  const log = [];
  @injectable()
  class Pool {
    @preDestroy() end() {
      log.push('pool ended');
    }
  }
  @injectable()
  class UnitOfWork {
    @inject(listenerContext) context;
    @inject(Pool) pool;
    @preDestroy() async end() {
      log.push(`ended ${this.context.message.body}`);
    }
  }
  @injectable()
  class Billing {
    @inject(UnitOfWork) one;
    @inject(UnitOfWork) same;
    onMessage(message, tx) {
      const { context } = this.one;
      log.push([context.message.body, this.one === this.same, context.tx === tx]);
      book(context.tx, message.body);
      if (log.length === 1) throw new Error('declined');
    }
  }
  container.bind(Pool).toSelf().inSingletonScope();
  const scope = (child) => child.bind(UnitOfWork).toSelf().inSingletonScope();
  const listeners = await startListeners(container, [
    listen(orders, { group, inbox: true, scope, retry: { delay: 1 } }, Billing),
  ]);
  await send(1, 2);
  await until(() => log.includes('ended 2'));
  await listeners.close();
  expect(log).toEqual([[1, true, true], 'ended 1', [1, true, true], 'ended 1', [2, true, true], 'ended 2']);
  expect(rows()).toEqual([1, 2]);
});

test('a batch has one scope and one transaction', async () => {
  const seen = [];
  @injectable()
  class Archive {
    @inject(listenerContext) context;
    onMessages(messages, tx) {
      for (const { body } of messages) book(tx, body);
      seen.push(this.context.messages.map(({ body }) => body));
    }
  }
  await send(1, 2, 3);
  await using _ = await startListeners(container, [
    listenBatch(orders, { group, size: 3, wait: 30_000, inbox: true, scope: true }, Archive),
  ]);
  await until(() => seen.length > 0);
  expect([seen, rows()]).toEqual([[[1, 2, 3]], [1, 2, 3]]);
});

test('closing waits for a running listener; it and everyone else can still send', async () => {
  const held = gate();
  const sent = [];
  const onMessage = async () => {
    await held.pass();
    sent.push(await container.get(producerOf(receipts)).send(1, { id: 'late' }));
  };
  container.bind('billing').toConstantValue({ onMessage });
  const listeners = await startListeners(container, [listen(orders, { group }, 'billing')]);
  await send(1);
  await held.reached;
  const closed = listeners.close().then(() => [...sent]);
  await send(2);
  held.open();
  expect(await closed).toEqual([{ id: 'late' }]);
  expect(mq.consumers).toEqual([]);
  expect((await mq.admin.lag(orders, group)).total).toBe(1);
});

@injectable()
class Idle {
  onMessage() {}
}
@injectable()
class Repository {
  @inject(listenerContext) context;
}
@injectable()
class Needy extends Idle {
  @inject(Repository) repository;
}

test.each([
  ['a refused option', () => listen(orders, { group: 'no spaces' }, Idle), /group/],
  ['an unbound class', () => listen(orders, { group }, Needy), /Needy/],
  ['the wrong method', () => listenBatch(orders, { group }, Idle as never), /Idle must have an onMessages method/],
  [
    'the wrong method in a scope',
    () => listenBatch(orders, { group, scope: true }, Idle as never),
    /Idle must have an onMessages method/,
  ],
  ['a dependency that a scope lacks', () => listen(orders, { group, scope: true }, Needy), /Repository/],
  [
    "a singleton that would keep a scope's message",
    () => (container.bind(Repository).toSelf().inSingletonScope(), listen(orders, { group, scope: true }, Needy)),
    /Repository is a singleton, so it would keep the first message's listenerContext/,
  ],
  ['a bare class', () => Idle as never, /Listener 1 of the list names no class/],
])('%s fails the start, and leaves no listener running', async (_, declare, message) => {
  container.bind(Idle).toSelf();
  await expect(startListeners(container, [listen(receipts, { group }, Idle), declare()])).rejects.toThrow(message);
  expect(mq.consumers).toEqual([]);
});

test('mistakes in the set-up are named', async () => {
  const empty = new Container({ autobind: true });
  expect(() => empty.get(producerOf(orders))).toThrow('producerOf(orders) is not bound');
  expect(() => producerOf(undefined as never)).toThrow('Expected a topic');
  expect(() => bindRedomq(container, mq)).toThrow('redomqClient is bound already');
  expect(() => bindRedomq(new Container(), Promise.resolve(mq) as never)).toThrow('needs a client');
  expect(() => bindRedomq(new Container(), mq, [orders, { topic: orders }])).toThrow('listed twice');
  await expect(startListeners(new Container(), [])).rejects.toThrow('Call bindRedomq');
});

// Compiled, never run: each expected error is a mistake that the types must catch.
import type { INestApplication } from '@nestjs/common';
import type { Container } from 'inversify';
import { type Message, topic, type Transaction } from 'redomq';
import { listen, listenBatch, producerOf } from 'redomq/inversify';
import { Listen, ListenBatch } from 'redomq/nestjs';

const orders = topic<{ cents: number }>('orders');
const names = topic<string>('names');
const group = 'billing';

export async function producers(container: Container, app: INestApplication) {
  await container.get(producerOf(orders)).send({ cents: 7 });
  await app.get(producerOf(orders)).send({ cents: 7 });
  // @ts-expect-error
  await container.get(producerOf(orders)).send('seven');
  // @ts-expect-error
  await app.get(producerOf(orders)).send('seven');
}

export class Billing {
  @Listen(orders, { group, inbox: true })
  onMessage(_message: Message<{ cents: number }>, _tx: Transaction<Date>) {}

  @ListenBatch(orders, { group })
  onMessages(_messages: Message<{ cents: number }>[]) {}

  // @ts-expect-error
  @Listen(names, { group })
  wrongBody(_message: Message<{ cents: number }>) {}

  // @ts-expect-error
  @Listen(orders, { group })
  noInbox(_message: Message<{ cents: number }>, _tx: Transaction<Date>) {}

  // @ts-expect-error
  @ListenBatch(orders, { group })
  noBatch(_message: Message<{ cents: number }>) {}
}

listen(orders, { group, inbox: true, scope: (scope: Container) => scope.bind(Billing).toSelf() }, Billing);
listenBatch(orders, { group, size: 10 }, Billing);
// @ts-expect-error
listen(names, { group, inbox: true }, Billing);
// @ts-expect-error
listen(orders, { group }, Billing);
// @ts-expect-error
listenBatch(names, { group }, Billing);

import { inject, injectable } from 'inversify';
import type { Message, Producer } from 'redomq';
import { producerOf, redomqClient } from 'redomq/inversify';
import { charge, Checkout, type Order, orders, type Shop, type ShopTransaction } from '../injection/shop.ts';

@injectable()
export class OrderService {
  readonly #mq: Shop;
  readonly #checkout: Checkout;

  constructor(@inject(redomqClient) mq: Shop, @inject(producerOf(orders)) placed: Producer<Order>) {
    this.#mq = mq;
    this.#checkout = new Checkout(placed);
  }

  place(order: Order): Promise<boolean> {
    return this.#mq.transaction((tx) => this.#checkout.place(tx.db, order));
  }
}

@injectable()
export class Billing {
  async onMessage(message: Message<Order>, tx: ShopTransaction): Promise<void> {
    await charge(tx.db, message.body);
  }
}

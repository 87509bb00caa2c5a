import { expect, jest, test } from '@jest/globals';
import { Checkout } from '../../examples/injection/shop.ts';

const order = { id: 'order-1', customer: 'ada', cents: 700 };

test.each([
  ['sends a new order, keyed by its customer', 1, [[order, { key: 'ada', id: 'order-1' }]]],
  ['sends nothing for an order that it has', 0, []],
])('a service that knows only Producer<T> %s', async (_, rowCount, sends) => {
  const send = jest.fn(async () => ({ id: order.id }));
  await new Checkout({ send }).place({ query: async () => ({ rowCount }) } as never, order);
  expect(send.mock.calls).toEqual(sends);
});

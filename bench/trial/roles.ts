import { setTimeout as sleep } from 'node:timers/promises';
import { KEYS, order, type Order, orders } from '../order.ts';
import type { Client } from '../peer.ts';
import type { Work } from '../works.ts';
import { Ledger } from './ledger.ts';
import { Meter, type Sample } from './meter.ts';

/** One process's part of a trial. The messages before `from` were sent by an earlier one. */
export interface Task {
  readonly work: Work | { readonly role: 'fill' | 'audit' };
  readonly from: number;
  readonly messages: number;
  readonly ordered: boolean;
}

export async function perform(client: Client, task: Task): Promise<Sample | undefined> {
  const { work } = task;
  switch (work.role) {
    case 'fill':
      return void (await fill(client, task));
    case 'audit':
      return void (await audit(client, task));
    case 'send':
      return send(client, task, work.callers, work.batch);
    case 'consume':
      return consume(client, task, work.listenerMs);
    case 'trickle':
      return trickle(client, task, work.perSecond);
  }
}

/** A batch holds each key once, so the backlog is in key order whatever the client does within a batch. */
async function fill(client: Client, { messages }: Task): Promise<void> {
  for (let n = 0; n < messages; n += KEYS) await client.sendBatch!(orders(n, Math.min(n + KEYS, messages)));
}

async function audit(client: Client, { messages, ordered }: Task): Promise<void> {
  const ledger = new Ledger(messages, ordered);
  const listener = (each: Order) => void (ledger.begin(each) && ledger.finish(each));
  await (client.audit ? client.audit(listener) : client.consume!(listener));
  await ledger.complete();
}

async function send(client: Client, { from, messages }: Task, callers: number, batch?: number): Promise<Sample> {
  const meter = new Meter(messages - from);
  let next = from;
  const caller = async () => {
    while (next < messages) {
      const first = next;
      const end = (next = Math.min(first + (batch ?? 1), messages));
      const began = performance.now();
      await (batch ? client.sendBatch!(orders(first, end)) : client.send!(order(first)));
      meter.count(end - first, performance.now() - began);
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return meter.sample();
}

async function consume(client: Client, { messages, ordered }: Task, listenerMs?: number): Promise<Sample> {
  const ledger = new Ledger(messages, ordered);
  const meter = new Meter(messages);
  const finish = (each: Order) => {
    ledger.finish(each);
    meter.count(1);
  };
  await client.consume!((each) => {
    if (!ledger.begin(each)) return undefined;
    return listenerMs ? sleep(listenerMs, each).then(finish) : void finish(each);
  });
  await ledger.complete();
  return { ...meter.sample(), duplicates: ledger.duplicates };
}

/** Sends on a fixed schedule, so that a stall delays no later send and hides in no percentile. */
async function trickle(client: Client, { from, messages, ordered }: Task, perSecond: number): Promise<Sample> {
  const ledger = new Ledger(messages, ordered);
  const meter = new Meter(messages - from);
  const committedAt = new Map<number, number>();
  const relaying = Promise.withResolvers<void>();
  const complete = ledger.complete();
  await client.consume!((each) => {
    relaying.resolve();
    if (!ledger.begin(each)) return;
    ledger.finish(each);
    // A message can arrive before its sender hears of the commit.
    const now = performance.now();
    if (each.n >= from) meter.count(1, now - (committedAt.get(each.n) ?? now));
  });
  // The message that created the topic shows when the relay has started.
  await Promise.race([relaying.promise, complete]);
  const began = performance.now();
  await Promise.all(
    orders(from, messages).map(async (each, index) => {
      await sleep(Math.max(0, began + (1000 * index) / perSecond - performance.now()));
      await client.send!(each);
      committedAt.set(each.n, performance.now());
    }),
  );
  await complete;
  return { ...meter.sample(), rate: undefined, duplicates: ledger.duplicates };
}

import type { Topic } from '../api/index.ts';
import { checkAnswer } from '../options.ts';
import { RedomqError } from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import type { Transactions } from '../transaction/transactions.ts';
import { decoding } from './decode.ts';
import type { Invoke } from './delivery.ts';
import { throughDedup, throughInbox } from './once.ts';
import type { ConsumerSettings } from './options.ts';
import type { RunningListeners } from './running-listeners.ts';

export type Pipeline = (running: RunningListeners) => Invoke;

type UserListener = (messages: unknown, tx: unknown) => unknown;

/** Puts together the steps between a record and the user's listener: decode, filter, claim, call. */
export function pipelineFor(
  topic: Topic<unknown, unknown>,
  settings: ConsumerSettings,
  listener: unknown,
  services: { transactions: Transactions<unknown, never>; reporter: Reporter },
): Pipeline {
  const call = asFunction(listener, settings.batch ? 'onMessages' : 'onMessage');
  return (running) => {
    let invoke: Invoke = settings.batch
      ? (deliveries, tx) => call([...deliveries], tx)
      : (deliveries, tx) => call(deliveries[0], tx);
    if (settings.inbox) invoke = throughInbox(invoke, settings, services.transactions, running);
    if (settings.dedup) invoke = throughDedup(invoke, settings, settings.dedup, services.reporter, running);
    if (settings.filter) invoke = filtering(settings.filter, invoke);
    return decoding(topic, invoke);
  };
}

function filtering(filter: NonNullable<ConsumerSettings['filter']>, next: Invoke): Invoke {
  return (deliveries) => {
    const wanted = deliveries.filter((delivery) => checkAnswer(filter(delivery)));
    return wanted.length > 0 ? next(wanted) : undefined;
  };
}

function asFunction(listener: unknown, method: string): UserListener {
  if (typeof listener === 'function') return listener as UserListener;
  const object = Object(listener) as Record<string, UserListener>;
  if (typeof object[method] === 'function') return (messages, tx) => object[method]!(messages, tx);
  throw new RedomqError('INVALID_OPTION', `A listener must be a function, or an object with an ${method} method.`);
}

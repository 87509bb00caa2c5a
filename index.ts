import type { Client, ConnectOptions } from './core/api/index.ts';
import { connectWith, type DriverTable } from './core/connect.ts';

export type * from './core/api/index.ts';
export { limits } from './core/limits.ts';
export { type Capabilities, type ErrorCode, type Properties, RedomqError } from './core/ports/index.ts';
export { deadLetters, delayTopic } from './core/own-topics.ts';
export { topic } from './core/topic.ts';
export { Conflict } from './core/transaction/conflict.ts';

const builtin = () => import('./adapters/builtin/index.ts');
const rabbitmq = async () => (await import('./adapters/rabbitmq/index.ts')).rabbitmq;
const kafka = async () => (await import('./adapters/kafka/index.ts')).kafka;
const rocketmq = async () => (await import('./adapters/rocketmq/index.ts')).rocketmq;

const drivers: DriverTable = {
  memory: async () => (await builtin()).memory,
  file: async () => (await builtin()).file,
  amqp: rabbitmq,
  amqps: rabbitmq,
  kafka,
  kafkas: kafka,
  rocketmq,
  rocketmqs: rocketmq,
};

/** Connects to the backend that the URL names; without one, to `REDOMQ_URL`. */
export function connect<Db = undefined, Handle = Db>(
  urlOrOptions?: string | URL | ConnectOptions<Db, Handle>,
): Promise<Client<Db, Handle>> {
  return connectWith(drivers, urlOrOptions) as Promise<Client<Db, Handle>>;
}

import type { Driver } from '../../core/ports/index.ts';
import { RabbitConnection } from './connection.ts';
import { parameterNames, readSettings } from './settings.ts';

/** RabbitMQ 4 over AMQP 0-9-1, for `amqp:` and `amqps:` URLs. Needs the package amqplib. */
export const rabbitmq: Driver = {
  parameters: parameterNames,
  connect: async (url, signal) => RabbitConnection.open(await readSettings(url), signal),
};

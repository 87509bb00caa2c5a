import 'reflect-metadata';
import { Logger } from '@nestjs/common';
import { ClientKafka, ServerKafka } from '@nestjs/microservices';
import { lastValueFrom } from 'rxjs';
import type { Order } from '../order.ts';
import type { Client, Site } from '../peer.ts';
import { settingsFor } from './kafkajs.ts';

/** Nest's Kafka transport alone. An application would also pay for its controllers' guards, pipes and interceptors. */
export async function open(site: Site): Promise<Client> {
  Logger.overrideLogger(false);
  const settings = settingsFor(site);
  if (site.consumes) {
    const server = new ServerKafka({ ...settings, subscribe: { fromBeginning: true } });
    return {
      consume(listener) {
        server.addHandler(site.topic, async (order: Order) => listener(order), true);
        return new Promise<void>((resolve, reject) => {
          server.listen((error) => (error ? reject(error) : resolve())).catch(reject);
        });
      },
      close: () => server.close(),
    };
  }
  const client = new ClientKafka({ ...settings, producerOnlyMode: true, send: { acks: -1 } });
  await client.connect();
  return {
    send: (order) => lastValueFrom(client.emit(site.topic, { key: order.key, value: order })),
    close: () => client.close(),
  };
}

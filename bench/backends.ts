import type { ServerName, Settings } from '../conformance/launcher/index.ts';

export interface Backend {
  readonly title: string;
  /** Started for this backend's rows alone, and shared by all their contenders. */
  readonly server: ServerName;
  readonly settings?: Settings;
  /** The server is slow until it has worked for a while, so one round is run and thrown away. */
  readonly startsCold?: boolean;
  /** Gives a trial a place of its own, where what an earlier one left would slow it. */
  isolate?(url: string, name: string): Promise<AsyncDisposable & { readonly url: string }>;
}

async function emptiedRedis(url: string) {
  const { Redis } = await import('ioredis');
  return {
    url,
    async [Symbol.asyncDispose]() {
      const redis = new Redis(url);
      await redis.flushall().finally(() => redis.disconnect());
    },
  };
}

async function newDatabase(url: string, name: string) {
  const { Client } = await import('pg');
  const run = async (sql: string) => {
    const client = new Client(url);
    await client.connect();
    await client.query(sql).finally(() => client.end());
  };
  await run(`CREATE DATABASE ${name}`);
  return {
    url: new URL(name, url).href,
    [Symbol.asyncDispose]: () => run(`DROP DATABASE ${name} WITH (FORCE)`),
  };
}

export const backends = {
  file: { title: 'Built-in broker', server: 'redis', settings: { appendfsync: 'always' }, isolate: emptiedRedis },
  kafka: { title: 'Kafka', server: 'kafka', startsCold: true },
  rabbitmq: { title: 'RabbitMQ', server: 'rabbitmq' },
  rocketmq: { title: 'RocketMQ', server: 'rocketmq', startsCold: true },
  postgres: { title: 'PostgreSQL', server: 'postgres', isolate: newDatabase },
} as const satisfies Record<string, Backend>;

export type BackendName = keyof typeof backends;

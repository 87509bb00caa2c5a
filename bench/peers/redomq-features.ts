// redomq on `file:`, with one feature in use. Each is written once in the core, so one backend shows its cost.
import {
  type ConsumerOptions,
  connect,
  deadLetters,
  type MessageOptions,
  type ProducerOptions,
  topic,
} from '../../index.ts';
import { decode, KEYS, type Order, PARTITIONS } from '../order.ts';
import { type Client, GROUP, type Listener, type Site } from '../peer.ts';
import { fileUrl } from './redomq-file.ts';

interface Feature {
  readonly producer?: ProducerOptions;
  readonly message?: (order: Order) => MessageOptions;
  readonly consumer?: Partial<ConsumerOptions<Order>>;
}

const HOUR = 3_600_000;
/** A limit that is never reached, which leaves the cost of keeping it. */
const UNREACHED = 1e9;

const features: Record<string, Feature> = {
  ttl: { message: () => ({ ttl: HOUR }) },
  delay: { message: () => ({ delay: 1 }) },
  tags: { message: () => ({ tag: 'paid' }), consumer: { tags: ['paid'] } },
  filter: { consumer: { filter: ({ body }) => body.n >= 0 } },
  timeout: { consumer: { timeout: HOUR } },
  rateLimit: { producer: { rateLimit: UNREACHED }, consumer: { rateLimit: UNREACHED } },
  maxLag: { producer: { maxLag: UNREACHED } },
  'at most once': { consumer: { delivery: 'at-most-once' } },
  resequence: { message: ({ n }) => ({ sequence: 1 + Math.floor(n / KEYS) }), consumer: { resequence: true } },
};

export async function open(site: Site): Promise<Client> {
  const { variant = '' } = site;
  const { producer: producerOptions, message, consumer } = features[variant] ?? {};
  const mq = await connect(fileUrl(site));
  const orders = topic<Order>(site.topic, { partitions: PARTITIONS, groups: [GROUP] });
  const producer = mq.producer(orders, producerOptions);
  const optionsOf = (order: Order) => (message ? { key: order.key, ...message(order) } : { key: order.key });
  let sent = 0;

  const failEach = (onDeadLetter: () => void) => {
    mq.on('deadLetter', onDeadLetter);
    const error = new Error('declined');
    return mq.consume(orders, { group: GROUP, retry: { attempts: 1 } }, () => Promise.reject(error));
  };
  const consume = async (listener: Listener) => {
    if (variant === 'batches') {
      return mq.consumeBatch(orders, { group: GROUP }, (messages) =>
        messages.forEach(({ body }) => void listener(body)),
      );
    }
    if (variant === 'dead letters') {
      await mq.consume(deadLetters(orders, GROUP), { group: GROUP }, ({ body }) => listener(decode(body as Buffer)));
      return failEach(() => {});
    }
    await mq.consume(orders, { group: GROUP, ...consumer }, ({ body }) => listener(body));
    return variant === 'redrive' && mq.admin.redrive(orders, GROUP);
  };

  return {
    send: (order) => producer.send(order, optionsOf(order)),
    sendBatch: (batch) => {
      sent += batch.length;
      return producer.sendBatch(batch.map((body) => ({ body, ...optionsOf(body) })));
    },
    consume,
    async close() {
      if (variant === 'redrive' && site.backlog)
        await new Promise<void>((done) => void failEach(() => --sent === 0 && done()));
      await mq.close();
    },
  };
}

export interface Contender {
  /** Its file in `peers/`. */
  readonly peer: string;
  readonly variant?: string;
  /** The file of the client that fills its backlog and checks its sends, if not its own. Those steps are not timed. */
  readonly partner?: string;
  /** Where it promises key order, which is then checked. */
  readonly ordered?: 'always' | 'consuming';
}

const feature = (variant: string) => ({ peer: 'redomq-features', variant, ordered: 'always' }) as const;

export const contenders = {
  redomq: { peer: 'redomq', ordered: 'always' },
  'redomq on file:': { peer: 'redomq-file', ordered: 'always' },
  'redomq, direct': { peer: 'redomq', ordered: 'always' },
  'redomq, by proxy': { peer: 'redomq', variant: 'proxy', partner: 'redomq', ordered: 'always' },
  'redomq outbox': { peer: 'redomq-outbox', ordered: 'always' },
  'redomq outbox, small backlog': { peer: 'redomq-outbox', ordered: 'always' },
  'no feature': feature('no feature'),
  ttl: feature('ttl'),
  delay: feature('delay'),
  tags: feature('tags'),
  filter: feature('filter'),
  timeout: feature('timeout'),
  rateLimit: feature('rateLimit'),
  maxLag: feature('maxLag'),
  'at most once': feature('at most once'),
  resequence: feature('resequence'),
  batches: feature('batches'),
  'dead letters': feature('dead letters'),
  redrive: feature('redrive'),
  BullMQ: { peer: 'bullmq' },
  kafkajs: { peer: 'kafkajs', partner: 'platformatic', ordered: 'consuming' },
  '@platformatic/kafka': { peer: 'platformatic', ordered: 'consuming' },
  NestJS: { peer: 'nestjs', partner: 'platformatic', ordered: 'consuming' },
  amqplib: { peer: 'amqplib' },
  'amqplib, prefetch 1': { peer: 'amqplib', variant: 'ordered', ordered: 'consuming' },
  'rocketmq-client-nodejs': { peer: 'rocketmq', partner: 'redomq', ordered: 'consuming' },
  'rocketmq-client-nodejs, push': { peer: 'rocketmq', variant: 'push', partner: 'redomq', ordered: 'consuming' },
  'redomq, no message': { peer: 'redomq-outbox', variant: 'no message' },
  'pg, no message': { peer: 'pg' },
  'pg, a bare row by hand': { peer: 'pg', variant: 'bare row' },
  'pg-boss': { peer: 'pg-boss' },
  'pg-boss, notified': { peer: 'pg-boss', variant: 'notify' },
  'pg-transactional-outbox': { peer: 'pg-transactional-outbox', ordered: 'consuming' },
} as const satisfies Record<string, Contender>;

export type ContenderName = keyof typeof contenders;

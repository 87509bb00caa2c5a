export type * from './admin.ts';
export type * from './client.ts';
export type * from './consumer.ts';
export type * from './outbox.ts';
export type * from './producer.ts';
export type * from './topic.ts';
export type * from './transaction.ts';

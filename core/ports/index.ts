// `redomq/driver`: all that is needed to write a driver or a store.
export type * from './admin.ts';
export type * from './dedup.ts';
export type * from './driver.ts';
export * from './errors.ts';
export type * from './half-messages.ts';
export * from './outbox.ts';
export type * from './records.ts';
export * from './reserved-properties.ts';
export type * from './store.ts';
export type * from './subscription.ts';
export * from './toolkit.ts';
export type * from './topic-handle.ts';

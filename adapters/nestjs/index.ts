// `redomq/nestjs`
export type { ListenerContext } from '../injection/listeners.ts';
export { type ProducerEntry, producerOf, redomqClient, type Token } from '../injection/tokens.ts';
export { RedomqHealthIndicator, type RedomqStatus } from './health.ts';
export { Listen, ListenBatch, type ListenerDecorator } from './listen.ts';
export { type NestModule, type RedomqAsyncOptions, RedomqModule, type RedomqOptions } from './module.ts';

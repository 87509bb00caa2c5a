// `redomq/inversify`
export type { ListenerContext, Listeners } from '../injection/listeners.ts';
export { type ProducerEntry, producerOf, redomqClient, type Token } from '../injection/tokens.ts';
export { bindRedomq } from './bind.ts';
export type { ContainerLike } from './container.ts';
export { listen, listenBatch, type ListenerDeclaration, type ListenerId, type ScopeOption } from './declare.ts';
export { listenerContext, startListeners } from './start.ts';

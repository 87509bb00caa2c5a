import type * as Nest from '@nestjs/core';
import { type Call, contextOf, type Subscription } from '../injection/listeners.ts';
import { listenerMethodsOf } from './listen.ts';

type Methods = Record<string | symbol, Call>;

/** Every listener method of the application's providers and controllers. */
export function* discover(nest: typeof Nest, modules: Nest.ModulesContainer): Generator<Subscription & { call: Call }> {
  // One object may be provided under several tokens.
  const seen = new Set<object>();
  for (const module of modules.values()) {
    const moduleRef = module.getProviderByKey<Nest.ModuleRef>(nest.ModuleRef).instance;
    for (const provider of [...module.providers.values(), ...module.controllers.values()]) {
      // Of a scoped class, Nest keeps a blank instance.
      const instance: unknown = provider.instance;
      if (provider.isAlias || typeof instance !== 'object' || !instance || seen.has(instance)) continue;
      seen.add(instance);
      const isShared = provider.isDependencyTreeStatic() && !provider.isTransient;

      for (const [method, subscriptions] of listenerMethodsOf(instance)) {
        const shared: Call = (delivered, tx) => (instance as Methods)[method]!(delivered, tx);
        const scoped: Call = async (delivered, tx) => {
          const contextId = nest.ContextIdFactory.create();
          moduleRef.registerRequestByContextId(contextOf(delivered, tx), contextId);
          const listener = await moduleRef.resolve<Methods>(provider.token, contextId);
          return listener[method]!(delivered, tx);
        };
        for (const subscription of subscriptions) yield { ...subscription, call: isShared ? shared : scoped };
      }
    }
  }
}

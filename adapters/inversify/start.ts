import type { Container } from 'inversify';
import { type Client, RedomqError } from '../../index.ts';
import { type Call, contextOf, type ListenerContext, type Listeners, startAll } from '../injection/listeners.ts';
import { redomqClient, type Token, token } from '../injection/tokens.ts';
import { checkScope, describe } from './captive.ts';
import type { ContainerLike } from './container.ts';
import type { ListenerDeclaration } from './declare.ts';

/** The token of a scope's `ListenerContext`. */
export const listenerContext: Token<ListenerContext<any, any>> = token('listenerContext');

/** Starts all the listeners or none, on the client that `bindRedomq` bound. */
export async function startListeners(
  container: ContainerLike,
  declarations: readonly ListenerDeclaration[],
): Promise<Listeners> {
  const parent = container as Container;
  if (!parent.isBound(redomqClient)) {
    throw new RedomqError('INVALID_OPTION', 'This container has no client. Call bindRedomq before startListeners.');
  }
  const listeners = [];
  for (const declaration of declarations) {
    if (!declaration?.id) {
      const advice = 'Make each with listen(topic, options, SomeClass) or listenBatch.';
      throw new RedomqError('INVALID_OPTION', `Listener ${listeners.length} of the list names no class. ${advice}`);
    }
    const call = declaration.scope ? await scoped(parent, declaration) : await resolve(parent, declaration);
    listeners.push({ ...declaration, call });
  }
  return startAll(await parent.getAsync<Client<unknown>>(redomqClient), listeners);
}

async function resolve(container: Container, declaration: ListenerDeclaration): Promise<Call> {
  return callOf(await container.getAsync(declaration.id), declaration);
}

function callOf(resolved: unknown, { id, isBatch }: ListenerDeclaration): Call {
  const listener = Object(resolved) as Record<string, Call>;
  const method = isBatch ? 'onMessages' : 'onMessage';
  if (typeof listener[method] === 'function') return (delivered, tx) => listener[method]!(delivered, tx);
  throw new RedomqError('INVALID_OPTION', `The listener ${describe(id)} must have an ${method} method.`);
}

async function scoped(parent: Container, declaration: ListenerDeclaration): Promise<Call> {
  const inversify = await import('inversify');
  const { id, scope: addBindings } = declaration;

  async function inScope(context: ListenerContext | undefined, work: (scope: Container) => unknown) {
    const scope = new inversify.Container({ parent });
    await using _ = { [Symbol.asyncDispose]: () => scope.unbindAllAsync() };
    scope.bind<unknown>(listenerContext).toConstantValue(context);
    if (typeof addBindings === 'function') await addBindings(scope);
    if (typeof id === 'function' && !scope.isBound(id)) scope.bind(id).toSelf().inSingletonScope();
    await work(scope);
  }

  // A fault in the bindings must fail the start: later it would send every message to dead letters.
  await inScope(undefined, (scope) => {
    checkScope(scope, id);
    // A method that is a field shows only on an instance, so only the other kind's method proves a mistake.
    const prototype: object = typeof id === 'function' ? id.prototype : {};
    if ('onMessage' in prototype || 'onMessages' in prototype) callOf(prototype, declaration);
  });
  return (delivered, tx) =>
    inScope(contextOf(delivered, tx), async (scope) => (await resolve(scope, declaration))(delivered, tx));
}

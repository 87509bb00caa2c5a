import type { Container, ServiceIdentifier } from 'inversify';
import { RedomqError } from '../../index.ts';

type Service = ReturnType<Container['inspectCurrentPlan']>['root'];
type Binding = Extract<Service, { isMultiple: true }>['bindings'][number];

export const describe = (id: unknown): string => (typeof id === 'function' ? id.name : String(id));

/**
 * Throws if the scope cannot make `id`, or if a singleton from outside it would be given something of the scope's: that
 * one would work on the first message and its transaction for ever. Makes nothing.
 */
export function checkScope(scope: Container, id: ServiceIdentifier): void {
  const seen = new Map<Service, Set<Binding | undefined>>();
  const visit = (service: Service, holder: Binding | undefined): void => {
    const holders = seen.getOrInsert(service, new Set());
    if (holders.has(holder)) return;
    holders.add(holder);
    const isScoped = scope.isCurrentBound(service.serviceIdentifier);
    if (isScoped && holder) {
      const [outer, inner] = [holder, service].map(({ serviceIdentifier }) => describe(serviceIdentifier));
      throw new RedomqError(
        'INVALID_OPTION',
        `${outer} is a singleton, so it would keep the first message's ${inner}. Bind it as transient, or in the scope.`,
      );
    }
    for (const binding of service.isMultiple ? service.bindings : service.binding ? [service.binding] : []) {
      const outlivesScope = !isScoped && 'scope' in binding && binding.scope === 'Singleton';
      for (const needed of needsOf(binding)) if (needed) visit(needed, outlivesScope ? binding : holder);
    }
  };
  visit(scope.inspectCurrentPlan(id).root, undefined);
}

function needsOf(binding: Binding): readonly (Service | undefined)[] {
  if (binding.type === 'Instance') return [...binding.constructorArguments, ...binding.properties.values()];
  if (binding.type === 'ResolvedValue') return binding.arguments;
  return binding.type === 'ServiceRedirection' ? [binding.redirection] : [];
}

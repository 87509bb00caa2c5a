import type { RedomqError, TopicHandle } from '../ports/index.ts';
import type { OpenTopic } from '../supervise/topic-access.ts';
import type { CallOrder } from './call-order.ts';

/** Something to append to, for as long as its link's signal has not aborted. */
export interface Outlet {
  readonly handle: Pick<TopicHandle, 'partitions' | 'partitionOf' | 'limits' | 'append'>;
  readonly lanes: number;
  readonly link: { readonly signal: AbortSignal };
}

/** Where a topic's sends go: to the broker, or into the outbox. */
export interface Route {
  readonly spec: { readonly name: string };
  readonly callOrder: CallOrder;
  readonly current: Outlet | undefined;
  /** Why it cannot be opened, if that is known. */
  readonly outage: RedomqError | undefined;
  readonly onRefresh: Set<(open: OpenTopic) => void>;
  open(signal: AbortSignal): Promise<Outlet>;
  forget(): void;
}

import { allStored, RedomqError, toRedomqError } from '../ports/index.ts';
import type { Outgoing } from '../produce/outgoing.ts';
import type { Outlet, Route } from '../produce/route.ts';
import type { TopicAccess } from '../supervise/topic-access.ts';
import { ignore } from '../util/time.ts';

/** The outbox as a topic of one partition, so that sends through it get the sender's batching, order and timeouts. */
export function outboxRoute(
  { spec, callOrder }: TopicAccess,
  write: (records: readonly Outgoing[]) => Promise<void>,
): Route {
  const current: Outlet = {
    lanes: 1,
    link: { signal: new AbortController().signal },
    handle: {
      partitions: 1,
      partitionOf: () => 0,
      limits: { batchRecords: 1000, batchBytes: 4 * 2 ** 20, recordBytes: Infinity },
      async append(records) {
        try {
          await write(records as readonly Outgoing[]);
          return allStored;
        } catch (thrown) {
          const {
            code,
            message,
            cause,
            stored = 'no',
          } = toRedomqError(thrown, 'STORE_UNAVAILABLE', 'Cannot write to the outbox');
          throw new RedomqError(code, message, { cause, stored });
        }
      },
    },
  };
  return {
    spec,
    callOrder,
    current,
    outage: undefined,
    onRefresh: new Set(),
    open: () => Promise.resolve(current),
    forget: ignore,
  };
}

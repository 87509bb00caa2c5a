import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { abortError } from '../../../core/ports/index.ts';
import type { Brokers } from './brokers.ts';
import { jsonBody, parseBody } from './frame.ts';

const RETRY_MS = 20;
/** A dead holder's lock lasts a minute, so those who have waited this long move on to another. */
const PATIENCE_MS = 10_000;

export interface MutexSite {
  readonly broker: string;
  /** Native names. They need not exist. */
  readonly topic: string;
  readonly group: string;
}

/**
 * RocketMQ can create nothing "only if missing": the last writer wins. So processes take turns, by one of the broker's
 * advisory queue locks, on a queue that does not exist.
 */
export async function withMutex<T>(
  brokers: Brokers,
  { broker, topic, group }: MutexSite,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  const clientId = randomUUID();
  const began = performance.now();
  while (!signal.aborted) {
    const queueId = -1 - Math.floor((performance.now() - began) / PATIENCE_MS);
    const mqSet = [{ topic, brokerName: broker, queueId }];
    const body = jsonBody({ consumerGroup: group, clientId, onlyThisBroker: true, mqSet });
    const { lockOKMQSet } = parseBody<{ lockOKMQSet: unknown[] }>(await brokers.request(broker, 'lock', {}, { body }));
    if (lockOKMQSet.length > 0) {
      try {
        return await work();
      } finally {
        await brokers.request(broker, 'unlock', {}, { body });
      }
    }
    await sleep(RETRY_MS);
  }
  throw abortError(signal);
}

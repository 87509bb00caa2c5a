import { hasCode } from '../errors.ts';
import { HOUR, STOCK_RETENTION_MS } from '../transport.ts';
import type { Brokers } from './brokers.ts';

/** The age at which a broker deletes messages, read or not. An access key may lack the right to ask. */
export async function retentionOf(brokers: Brokers, broker: string): Promise<number> {
  try {
    const { body } = await brokers.request(broker, 'brokerConfig', {});
    return Number(/^fileReservedTime=(\d+)/m.exec(body.toString())?.[1]) * HOUR || STOCK_RETENTION_MS;
  } catch (error) {
    if (hasCode(error, 'FORBIDDEN')) return STOCK_RETENTION_MS;
    throw error;
  }
}

import { hasCode } from '../errors.ts';
import { type BrokerLimits, HOUR, stockLimits } from '../transport.ts';
import type { Brokers } from './brokers.ts';

/** A stock server takes no frame over 16 MiB, whatever its `maxMessageSize`. */
const FRAME_BYTES = 15 * 2 ** 20;

/** An access key may lack the right to ask. */
export async function limitsOf(brokers: Brokers, broker: string): Promise<BrokerLimits> {
  try {
    const text = (await brokers.request(broker, 'brokerConfig', {})).body.toString();
    const setting = (name: string) => Number(new RegExp(`^${name}=(\\d+)`, 'm').exec(text)?.[1]);
    return {
      retention: setting('fileReservedTime') * HOUR || stockLimits.retention,
      messageBytes: Math.min(setting('maxMessageSize'), FRAME_BYTES) || stockLimits.messageBytes,
    };
  } catch (error) {
    if (hasCode(error, 'FORBIDDEN')) return stockLimits;
    throw error;
  }
}

import { isPromise } from 'node:util/types';
import type { Topic } from '../api/index.ts';
import { messageOf, RedomqError } from '../ports/index.ts';
import { checkSchema } from '../schema.ts';
import { Delivery } from './delivery.ts';

/** A failure that no retry can mend. Private, so that no listener's own error is taken for one. */
export class Undecodable extends RedomqError {
  constructor(message: string, cause?: unknown) {
    super('DECODE_FAILED', message, { cause });
  }
}

/** Fills in the body and calls the listener. Each attempt decodes anew, since a listener may change its body. */
export type Invoke = (delivery: Delivery, bytes: Uint8Array | null) => unknown;

export function decodingFor(topic: Topic<unknown, unknown>, listener: (delivery: Delivery) => unknown): Invoke {
  const { codec, schema } = topic.options;
  const refuse = (cause: unknown): never => {
    throw new Undecodable(`The body is not valid for topic ${topic.name}: ${messageOf(cause)}`, cause);
  };
  return (delivery, bytes) => {
    try {
      delivery.body = bytes === null ? null : codec.decode(bytes);
      const checked = schema && checkSchema(schema, delivery.body);
      if (isPromise(checked)) {
        return checked.then(({ value }) => {
          delivery.body = value;
          Delivery.throwIfAborted(delivery);
          return listener(delivery);
        }, refuse);
      }
      if (checked) delivery.body = checked.value;
    } catch (cause) {
      refuse(cause);
    }
    return listener(delivery);
  };
}

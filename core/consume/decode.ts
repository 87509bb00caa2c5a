import { isPromise } from 'node:util/types';
import type { Topic } from '../api/index.ts';
import { messageOf, RedomqError } from '../ports/index.ts';
import { checkSchema } from '../schema.ts';
import { Delivery, type Invoke } from './delivery.ts';

/** A failure that no retry can mend. Private, so that no listener's own error is taken for one. */
export class Undecodable extends RedomqError {
  constructor(message: string, cause?: unknown) {
    super('DECODE_FAILED', message, { cause });
  }
}

/** Fills in the bodies first. Each attempt decodes anew, since a listener may change its body. */
export function decoding(topic: Topic<unknown, unknown>, next: Invoke): Invoke {
  const { codec, schema } = topic.options;
  const refuse = (cause: unknown): never => {
    throw new Undecodable(`The body is not valid for topic ${topic.name}: ${messageOf(cause)}`, cause);
  };
  return (deliveries) => {
    let checks: Promise<unknown>[] | undefined;
    try {
      for (const delivery of deliveries) {
        const bytes = Delivery.jobOf(delivery).record.body;
        delivery.body = bytes === null ? null : codec.decode(bytes);
        const checked = schema && checkSchema(schema, delivery.body);
        if (isPromise(checked)) (checks ??= []).push(checked.then(({ value }) => void (delivery.body = value)));
        else if (checked) delivery.body = checked.value;
      }
    } catch (cause) {
      if (checks) void Promise.allSettled(checks);
      refuse(cause);
    }
    if (!checks) return next(deliveries);
    return Promise.all(checks).then(() => {
      Delivery.throwIfAborted(deliveries);
      return next(deliveries);
    }, refuse);
  };
}

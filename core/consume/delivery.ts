import type { DeadLetterInfo, Message } from '../api/index.ts';
import { jsonIn, numberIn, own, sendersProperties, sentAt } from '../own-properties.ts';
import type { Properties, RedomqError } from '../ports/index.ts';
import type { Job } from './job.ts';

export function deadLetterIn(properties: Properties | undefined): DeadLetterInfo | undefined {
  const stored = jsonIn(properties, own.deadLetter);
  delete stored?.['version'];
  return stored as DeadLetterInfo | undefined;
}

/** What one attempt's listener sees. The core's own access is static, so that it does not show on the message. */
export class Delivery implements Message {
  readonly id: string;
  readonly topic: string;
  readonly partition: number;
  readonly key: string | undefined;
  readonly timestamp: number;
  readonly properties: Properties;
  body: unknown = undefined;
  readonly attempt: number;
  readonly #job: Job;
  // Made on demand: most listeners never look, and a controller costs more than the rest of a delivery.
  #controller: AbortController | undefined;

  constructor(topic: string, job: Job) {
    const { record } = job;
    this.id = job.id;
    this.topic = topic;
    this.partition = job.tenure.partition;
    this.key = record.key;
    this.timestamp = sentAt(record);
    this.properties = sendersProperties(record.properties);
    this.attempt = job.attempts + 1;
    this.#job = job;
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  get tag(): string | undefined {
    return this.#job.record.properties?.[own.tag];
  }

  get sequence(): number | undefined {
    return numberIn(this.#job.record.properties, own.sequence);
  }

  get deadLetter(): DeadLetterInfo | undefined {
    return deadLetterIn(this.#job.record.properties);
  }

  static jobOf(delivery: Delivery): Job {
    return delivery.#job;
  }

  static abort(delivery: Delivery, reason: RedomqError): void {
    (delivery.#controller ??= new AbortController()).abort(reason);
  }

  static throwIfAborted(deliveries: readonly Delivery[]): void {
    for (const delivery of deliveries) delivery.#controller?.signal.throwIfAborted();
  }
}

/** One run of a listener, over one message or a batch. Each step on the way to the user's listener has this shape. */
export type Invoke = (deliveries: readonly Delivery[], tx?: unknown) => unknown;

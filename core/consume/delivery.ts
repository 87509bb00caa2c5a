import type { DeadLetterInfo, Message } from '../api/index.ts';
import { ownPropertyPrefix } from '../limits.ts';
import type { Properties, RedomqError } from '../ports/index.ts';
import type { Job } from './job.ts';

/** Holds a dead letter's `DeadLetterInfo`, as JSON with a `version`. */
export const deadLetterProperty = `${ownPropertyPrefix}dead-letter`;

const noProperties: Properties = Object.freeze({});

export function sendersProperties(properties: Properties | undefined): Properties {
  if (!properties) return noProperties;
  return Object.fromEntries(Object.entries(properties).filter(([name]) => !name.startsWith(ownPropertyPrefix)));
}

/** What one attempt's listener sees. */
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
    this.id = job.id;
    this.topic = topic;
    this.partition = job.tenure.partition;
    this.key = job.key;
    this.timestamp = job.record.timestamp;
    this.properties = sendersProperties(job.record.properties);
    this.attempt = job.attempts;
    this.#job = job;
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  get deadLetter(): DeadLetterInfo | undefined {
    const stored = this.#job.record.properties?.[deadLetterProperty];
    if (stored === undefined) return undefined;
    const { version: _, ...info } = JSON.parse(stored) as DeadLetterInfo & { version: number };
    return info;
  }

  static abort(delivery: Delivery, reason: RedomqError): void {
    (delivery.#controller ??= new AbortController()).abort(reason);
  }

  static throwIfAborted(delivery: Delivery): void {
    delivery.#controller?.signal.throwIfAborted();
  }

  /** Whether the sender gave it its id, so that the id is the same on a redelivery. */
  static hasOwnId(delivery: Delivery): boolean {
    return delivery.#job.record.id !== undefined;
  }
}

import type { RedomqError } from './errors.ts';
import type { IncomingRecord } from './records.ts';

/** The core's side of a subscription. Its methods never throw, and may be called before `subscribe` resolves. */
export interface Sink {
  /** This member now owns a partition. A driver that cannot know so beforehand calls it with the first records. */
  assigned<Receipt>(lease: Lease<Receipt>): PartitionSink<Receipt>;
  /** The subscription is of no more use. The core gives up its leases, disposes of it and subscribes again. */
  failed(error: RedomqError): void;
  /** Trouble that the user should hear of but that ends nothing, such as `RETENTION_GAP`. */
  report(error: RedomqError): void;
  /**
   * True while this member is paused or winding down, and would only sit on more work. A driver that takes whichever
   * partition is free must then take no more, and leave them to other members. Cheap, so it may be polled.
   */
  declinesWork?(): boolean;
}

/** The core's side of one lease. After `drain` has resolved, or `lost`, it is spent: owning again takes a new lease. */
export interface PartitionSink<Receipt = unknown> {
  /**
   * Hands over records in partition order, beginning with the group's first unacknowledged one, each once per lease.
   * Listeners may run, and the lease's methods be called, before this returns.
   */
  deliver(records: readonly IncomingRecord<Receipt>[]): void;
  /**
   * A planned handover: resolves, and never rejects, once running listeners have finished and the finished prefix is
   * acknowledged. The driver keeps the lease alive meanwhile, and lets no other member start before.
   */
  drain(): Promise<void>;
  /** An unplanned one: listeners are aborted and no further `ack` is made. May cut a `drain` short. */
  lost(): void;
}

/**
 * The ownership of one partition by one member. The driver keeps it alive however long a listener or a pause takes, and
 * sees to it that no retry, expiry or delivery limit of the broker's ever drops or moves a message.
 */
export interface Lease<Receipt = unknown> {
  readonly partition: number;
  /**
   * Acknowledges this record and all that were delivered before it. One call is under way per lease at a time. On a
   * dead lease it must change nothing at the broker. After a rejection the core calls again, unless the lease is lost.
   *
   * With `confirm`, it resolves only once the broker has applied it, so that no crash of this process can bring those
   * records back. An ack that may have been ignored must then reject.
   */
  ack(lastOfFinishedPrefix: Receipt, confirm?: boolean): Promise<void>;
  /** Stops fetching; what is already on its way may still be delivered. Called often, so it must be cheap. */
  pause(): void;
  resume(): void;
}

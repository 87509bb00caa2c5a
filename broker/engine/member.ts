import type { Lease, PartitionSink, Sink } from '../../core/ports/index.ts';
import type { PlacedBatch } from '../batch.ts';

/** A member of a group: the port's `Sink`, but given bytes instead of records. Receipts are offsets. */
export interface Member extends Omit<Sink, 'assigned'> {
  assigned(lease: Lease<number>): BatchSink;
}

export interface BatchSink extends Omit<PartitionSink, 'deliver'> {
  /** The records before offset `from` are not part of this delivery. */
  deliver(batch: PlacedBatch, from: number): void;
}

import type { GroupSpec } from '../../core/ports/index.ts';
import type { Batch } from '../batch.ts';

/**
 * All that can happen to a broker's state. Changes are stored as they are, so their shapes are part of the format.
 * Topics and groups go by ids that are never used again: a change that comes too late for one cannot hit its namesake.
 */
export type Change =
  | { readonly op: 'createTopic'; readonly name: string; readonly partitions: number; readonly retention: Retention }
  | { readonly op: 'growTopic'; readonly topic: number; readonly partitions: number }
  | { readonly op: 'setRetention'; readonly topic: number; readonly retention: Retention }
  | { readonly op: 'deleteTopic'; readonly topic: number }
  | ({ readonly op: 'createGroup'; readonly topic: number } & GroupSpec)
  | { readonly op: 'deleteGroup'; readonly topic: number; readonly group: number }
  | { readonly op: 'seek'; readonly topic: number; readonly group: number; readonly positions: readonly number[] }
  | ({ readonly op: 'ack'; readonly group: number; readonly next: number } & Place)
  | Trim
  | Append;

export interface Append extends Place, Batch {
  readonly op: 'append';
  /** By the broker's clock. Retention counts from here, whatever the records' own timestamps say. */
  readonly time: number;
}

export interface Trim extends Place {
  readonly op: 'trim';
  readonly before: number;
  /** Asked for, and not due to retention: what waits only for a first group may go too. */
  readonly asked?: boolean;
}

/** In milliseconds; `null` is for ever. */
export type Retention = number | null;

interface Place {
  readonly topic: number;
  readonly partition: number;
}

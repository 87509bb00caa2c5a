/** Names to text. Those that begin with `redomq-` are the library's own, and travel like any other. */
export type Properties = Readonly<Record<string, string>>;

/**
 * A message as bytes, on its way to the broker. A driver stores every field so that it comes back unchanged, in the
 * broker's native place where there is one. What its broker cannot take as it is (a long key, an empty body, an empty
 * property value) the driver carries in `redomq-*` properties of its own, which it removes again on delivery.
 */
export interface OutgoingRecord {
  /** 1 to 255 bytes of UTF-8, without control characters. */
  readonly id: string;
  /** 1 to 255 bytes of UTF-8, any characters. */
  readonly key: string | undefined;
  /** `partitionOf(key)`, or any partition for a record without a key. */
  readonly partition: number;
  /** Milliseconds since the epoch. */
  readonly timestamp: number;
  /** May be empty. `null` only when the core passes on a tombstone that this driver delivered. */
  readonly body: Uint8Array | null;
  /** At most 80, of 12 KiB in all. Values may be empty and hold no control characters. */
  readonly properties: Properties | undefined;
}

/** A message as bytes, from the broker. It may come from any client: a driver delivers it however odd it is. */
export interface IncomingRecord<Receipt = unknown> {
  /** The sender's id; else one that is the same on every redelivery, if the broker offers one. */
  readonly id: string | undefined;
  readonly key: string | undefined;
  readonly timestamp: number;
  /** `null` is a tombstone. The driver never writes to these bytes again. */
  readonly body: Uint8Array | null;
  /** Without what the broker or the driver added. */
  readonly properties: Properties | undefined;
  /** Opaque to the core, which hands it back to `Lease.ack`. */
  readonly receipt: Receipt;
}

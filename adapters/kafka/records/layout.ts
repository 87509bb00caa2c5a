/** Where the fields of Kafka's record batch (magic 2) begin. */
export const at = {
  baseOffset: 0,
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  baseTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  producerEpoch: 51,
  baseSequence: 53,
  count: 57,
} as const;

export const BATCH_HEADER = 61;
/** A batch's length counts from after its own field. */
export const LENGTH_PREFIX = at.leaderEpoch;
export const MAGIC = 2;

/** The only header that format 1 adds to the sender's properties. */
export const ID_HEADER = Buffer.from('redomq-id');

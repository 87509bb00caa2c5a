import type { AppendFailure, AppendFailures, HalfMessage, OutgoingRecord } from '../../../core/ports/index.ts';
import { failureOf } from '../append-each.ts';
import { halfMessage } from '../half-messages.ts';
import { type OutgoingMessage, toMessage } from '../message.ts';
import type { Queue, Route } from '../transport.ts';
import type { Brokers } from './brokers.ts';
import { encodeBatch, encodeProperties } from './codec.ts';
import type { Fields } from './frame.ts';

const Transaction = { prepared: 4, commit: 8, rollback: 12 } as const;

/** Where a half message lies, as the broker gave it. */
export interface HalfPlace {
  readonly tranStateTableOffset: string;
  readonly commitLogOffset: string;
  readonly transactionId: string;
  readonly fromTransactionCheck: boolean;
}

/** One request for each partition, which the broker stores whole or not at all. */
export async function sendBatches(
  brokers: Brokers,
  route: Route,
  records: readonly OutgoingRecord[],
): Promise<AppendFailures> {
  const failures = new Map<number, AppendFailure>();
  const send = async ([partition, batch]: [number, OutgoingRecord[]]) => {
    try {
      const queue = route.queues[partition]!;
      const bornTime = batch[0]!.timestamp;
      const body = encodeBatch(batch.map((record) => toMessage(record, bornTime)));
      await brokers.request(queue.broker, 'sendBatch', sendFields(route.topic, queue, bornTime, 0, '', true), { body });
    } catch (thrown) {
      const failure = failureOf(thrown);
      for (const [index, record] of records.entries()) if (record.partition === partition) failures.set(index, failure);
    }
  };
  await Promise.all([...Map.groupBy(records, (record) => record.partition)].map(send));
  return failures;
}

export async function sendHalf(
  brokers: Brokers,
  topic: string,
  queue: Queue,
  message: OutgoingMessage,
): Promise<HalfMessage> {
  const properties = `${encodeProperties(message)}TRAN_MSG\x01true\x02PGROUP\x01${topic}\x02`;
  const fields = sendFields(topic, queue, message.bornTime, Transaction.prepared, properties, false);
  const reply = await brokers.request(queue.broker, 'send', fields, { body: message.body });
  return halfAt(brokers, queue.broker, topic, {
    tranStateTableOffset: reply.fields.queueOffset!,
    // The broker's id for a message ends in its place in the log.
    commitLogOffset: BigInt(`0x${reply.fields.msgId!.slice(-16)}`).toString(),
    transactionId: message.id,
    fromTransactionCheck: false,
  });
}

/** RocketMQ's own clients send this one-way, but the broker does reply, once it has stored the outcome. */
export function halfAt(brokers: Brokers, broker: string, topic: string, place: HalfPlace): HalfMessage {
  const fields = { ...place, topic, producerGroup: topic, msgId: place.transactionId };
  const end = (commit: boolean) =>
    brokers.request(broker, 'endTransaction', {
      ...fields,
      commitOrRollback: commit ? Transaction.commit : Transaction.rollback,
    });
  return halfMessage(end, 'confirmed');
}

/**
 * The producer group (a) is the topic's name, as with the proxy, so that check-backs reach both transports. So is the
 * default topic (c): given the usual one, the broker would create a missing topic with the wrong type.
 */
function sendFields(topic: string, queue: Queue, bornTime: number, flags: number, properties: string, batch: boolean) {
  const g = Math.trunc(bornTime);
  return {
    a: topic,
    b: topic,
    c: topic,
    d: 1,
    e: queue.id,
    f: flags,
    g,
    h: 0,
    i: properties,
    m: batch,
  } satisfies Fields;
}

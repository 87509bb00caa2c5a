import { abortable, abortError, messageOf, RedomqError, type ErrorCode } from '../../core/ports/index.ts';

export const replyCodes = { accessRefused: 403, notFound: 404, locked: 405 } as const;

type Row = readonly [symptom: RegExp, code: ErrorCode, advice: string];

// By text, since amqplib gives the failures of a handshake no code. The first row that matches wins.
const table: readonly Row[] = [
  [/Login was refused/, 'AUTH_FAILED', 'Check the user name and password in the URL.'],
  [
    /Expected ConnectionOpenOk/,
    'FORBIDDEN',
    'The virtual host (vhost) does not exist, or this user has no access to it. Check the path of the URL.',
  ],
  [/ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH/, 'UNREACHABLE', 'Check the host and port in the URL.'],
  [
    /connect ETIMEDOUT|opening handshake|exceeds maxFrameSize|Invalid frame|wrong version number|before secure TLS/,
    'UNREACHABLE',
    'No AMQP server answers there. Check the port, and whether it needs amqp: or amqps:.',
  ],
  [/ACCESS_REFUSED/, 'FORBIDDEN', "Grant that permission, or make the topic and its groups with another user's."],
  [/NOT_FOUND - /, 'TOPIC_NOT_FOUND', 'The topic or a part of it was deleted.'],
  [/is larger than (configured )?max size/, 'MESSAGE_TOO_LARGE', "Raise the broker's max_message_size."],
  [/inequivalent arg/, 'TOPOLOGY_MISMATCH', 'Something else has this name. Delete it, or choose another name.'],
  [/acknowledgement on channel \d+ timed out/, 'LEASE_LOST', 'Remove the consumer-timeout policy from this queue.'],
  [/PRECONDITION_FAILED|RESOURCE_LOCKED|NOT_ALLOWED/, 'BROKER_REFUSED', "See the broker's log."],
  [/No channels left/, 'BROKER_REFUSED', "Raise the broker's channel_max, or spread the topics over more clients."],
  [/INTERNAL_ERROR|RESOURCE_ERROR/, 'BROKER_UNAVAILABLE', "See the broker's log."],
  [/PEM routines|key values mismatch/, 'INVALID_URL', 'Check the files that certfile and keyfile name.'],
  [/certificate/i, 'UNREACHABLE', "Check the URL's cacertfile, server_name_indication, certfile and keyfile."],
];
const otherwise: Row = [/^/, 'CONNECTION_LOST', 'Check that RabbitMQ is running and can be reached.'];

/** Turns what amqplib threw into a `RedomqError`. Neither holds the password. */
export function translate(thrown: unknown, context: string): RedomqError {
  if (thrown instanceof RedomqError) return thrown;
  const text = messageOf(thrown);
  const [, code, advice] = table.find(([symptom]) => symptom.test(text)) ?? otherwise;
  return new RedomqError(code, `${context}: ${text}. ${advice}`, { cause: thrown });
}

/** Whether the broker accepted the call (`true`) or answered with this reply code (`false`). */
export async function unless(replyCode: number, call: Promise<unknown>): Promise<boolean> {
  try {
    await call;
    return true;
  } catch (thrown) {
    if ((thrown as { code?: unknown }).code === replyCode) return false;
    throw thrown;
  }
}

/** The broker's size limit, if exceeding it is what this error tells of. */
export function sizeLimitIn(error: RedomqError): number | undefined {
  return error.code === 'MESSAGE_TOO_LARGE' ? Number(/max size (\d+)/.exec(error.message)?.[1]) : undefined;
}

export function topicNotFound(topic: string): RedomqError {
  return new RedomqError('TOPIC_NOT_FOUND', `RabbitMQ has no topic "${topic}". Create it, or allow autoCreate.`);
}

export function groupNotFound(topic: string, group: string): RedomqError {
  return new RedomqError('GROUP_NOT_FOUND', `Topic "${topic}" has no group "${group}". Consuming creates it.`);
}

/** Whether a declare failed because the exchange exists with other arguments. */
export function isDisagreement(thrown: unknown): boolean {
  return messageOf(thrown).includes('inequivalent arg');
}

/** Runs a call of the port by its rules: it ends when the signal aborts, and fails only with a `RedomqError`. */
export async function portCall<T>(context: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  if (signal.aborted) throw abortError(signal);
  try {
    return await abortable(work(), signal);
  } catch (thrown) {
    throw translate(thrown, context);
  }
}

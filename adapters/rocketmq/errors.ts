import { type ErrorCode, messageOf, RedomqError, type Stored } from '../../core/ports/index.ts';

type Meaning = readonly [code: ErrorCode, stored: Stored, nextStep: string];

const busy: Meaning = ['BROKER_UNAVAILABLE', 'no', 'Try again, and check the load on the broker.'];
const unconfirmed: Meaning = ['BROKER_UNAVAILABLE', 'maybe', "Check the broker's disk and replicas."];
const noTopic: Meaning = ['TOPIC_NOT_FOUND', 'no', 'Create the topic.'];
const noGroup: Meaning = ['GROUP_NOT_FOUND', 'no', 'Create the group.'];
const forbidden: Meaning = ['FORBIDDEN', 'no', 'Check the rights of the access key in the URL.'];
const tooLarge: Meaning = ['MESSAGE_TOO_LARGE', 'no', "Send less, or raise the server's maxMessageSize."];
const refused: Meaning = ['BROKER_REFUSED', 'no', "Check the server's version and settings."];
const fault: Meaning = ['BROKER_UNAVAILABLE', 'maybe', "See the server's log."];

/** The remoting protocol's codes, and from 40000 the proxy's. */
const meanings: Readonly<Record<number, Meaning>> = {
  2: busy,
  3: refused,
  10: unconfirmed,
  11: unconfirmed,
  12: unconfirmed,
  13: tooLarge,
  14: ['BROKER_UNAVAILABLE', 'no', "Check the broker's disk, and that it is a master."],
  15: refused,
  16: forbidden,
  17: noTopic,
  26: noGroup,
  29: refused,
  209: busy,
  215: busy,
  604: refused,
  1500: busy,
  40013: ['LEASE_LOST', 'no', 'The messages will be delivered again.'],
  40014: ['TOPOLOGY_MISMATCH', 'no', 'Through the proxy a topic must be FIFO, or TRANSACTION for half messages.'],
  40015: ['CONNECTION_LOST', 'no', 'The proxy has forgotten this client; connect again.'],
  40100: forbidden,
  40300: forbidden,
  40402: noTopic,
  40403: noGroup,
  40800: fault,
  41300: tooLarge,
  41301: tooLarge,
  42900: busy,
  43101: tooLarge,
  50002: unconfirmed,
  50100: refused,
  50401: unconfirmed,
  50402: unconfirmed,
};

/** What the servers report under a code that says too little, known by its wording. */
const meaningsByRemark: readonly (readonly [RegExp, Meaning])[] = [
  [/message body size exceeded/, tooLarge],
  // To the proxy, a topic that is gone is one without a type.
  [/expected type is UNSPECIFIED/, noTopic],
  [/group not found: /, noGroup],
];

/** `doing` completes "RocketMQ could not". */
export function serverError(status: number, remark: string, doing: string): RedomqError {
  const fallback = status >= 40000 && status < 50000 ? refused : fault;
  const [code, stored, nextStep] =
    meaningsByRemark.find(([words]) => words.test(remark))?.[1] ?? meanings[status] ?? fallback;
  const said = remark.split('\n', 1)[0];
  return new RedomqError(code, `RocketMQ could not ${doing}: ${said} (code ${status}). ${nextStep}`, { stored });
}

export function unreachable(address: string, cause: unknown, stored: Stored): RedomqError {
  const message = `Cannot reach RocketMQ at ${address}: ${messageOf(cause)}. Check the URL, and that the server is up.`;
  return new RedomqError('UNREACHABLE', message, { cause, stored });
}

export function connectionLost(address: string, cause: unknown): RedomqError {
  const message = `Lost the connection to RocketMQ at ${address}: ${messageOf(cause)}.`;
  return new RedomqError('CONNECTION_LOST', message, { cause, stored: 'maybe' });
}

export function disposed(stored: Stored): RedomqError {
  return new RedomqError('CONNECTION_LOST', 'The connection to RocketMQ was closed.', { stored });
}

/** RocketMQ has one code for a wrong key and a missing right; a call that needs no right tells them apart. */
export function asAuthFailure(error: unknown): unknown {
  if (!hasCode(error, 'FORBIDDEN')) return error;
  const message = 'RocketMQ refused the credentials. Check the URL: rocketmq://accessKey:secretKey@host.';
  return new RedomqError('AUTH_FAILED', message, { cause: error });
}

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof RedomqError && error.code === code;
}

/** For what a call threw: anything but a `RedomqError` comes of a reply that made no sense. */
export function asRedomqError(thrown: unknown): RedomqError {
  if (thrown instanceof RedomqError) return thrown;
  const message = `Cannot read RocketMQ's reply: ${messageOf(thrown)}. Check that the server is RocketMQ 5.`;
  return new RedomqError('BROKER_UNAVAILABLE', message, { cause: thrown });
}

export function leaseLost(reason: string): RedomqError {
  return new RedomqError('LEASE_LOST', `Lost a partition on RocketMQ: ${reason}. Its messages are delivered again.`);
}

import type { DeadLetterInfo, Message, RetryOptions } from '../api/index.ts';
import { messageOf, RedomqError } from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import { backoff } from '../util/time.ts';
import { Undecodable } from './decode.ts';

export type RetrySettings = Required<Omit<RetryOptions, 'when'>> & Pick<RetryOptions, 'when'>;

/** Another attempt after this many milliseconds, or the reason for a dead letter. */
export type Verdict = number | DeadLetterInfo['reason'];

/** Neither the message's fault nor the listener's, so it spends no attempt. */
export function isStoreOutage(error: unknown): error is RedomqError {
  return error instanceof RedomqError && error.code === 'STORE_UNAVAILABLE';
}

export function judge(error: unknown, message: Message, retry: RetrySettings, reporter: Reporter): Verdict {
  if (error instanceof Undecodable) return 'undecodable';
  try {
    if (retry.when && !retry.when(error, message)) return 'refused';
  } catch (cause) {
    reporter.error(
      new RedomqError('HOOK_FAILED', `retry.when failed, which counts as yes: ${messageOf(cause)}`, { cause }),
    );
  }
  return message.attempt >= retry.attempts ? 'attempts' : backoff(message.attempt, retry.delay, retry.maxDelay);
}

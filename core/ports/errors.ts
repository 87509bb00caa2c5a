import { inspect } from 'node:util';

/** Every error code, and whether trying the same thing again can succeed. */
const retryableByCode = {
  INVALID_OPTION: false,
  INVALID_URL: false,
  INVALID_MESSAGE: false,
  MESSAGE_TOO_LARGE: false,
  DECODE_FAILED: false,
  MISSING_CLIENT: false,
  UNSUPPORTED: false,

  UNREACHABLE: true,
  CONNECTION_LOST: true,
  AUTH_FAILED: false,
  FORBIDDEN: false,
  TOPIC_NOT_FOUND: false,
  GROUP_NOT_FOUND: false,
  TOPOLOGY_MISMATCH: false,
  BROKER_UNAVAILABLE: true,
  BROKER_REFUSED: false,
  RETENTION_GAP: false,
  GROUP_ACTIVE: true,
  BACKLOG_NOT_EMPTY: true,

  FOLDER_LOCKED: false,
  LOG_DAMAGED: false,
  DISK_FAILED: false,

  TIMEOUT: true,
  ABORTED: false,
  CLOSED: false,
  BUFFER_FULL: true,
  EARLIER_SEND_FAILED: true,
  LEASE_LOST: true,
  WINDOW_FULL: true,
  EXPIRED: false,
  SEQUENCE_GAP: false,

  TRANSACTION_ENDED: false,
  TRANSACTION_OVERLAP: false,
  TOO_MANY_CONFLICTS: true,
  TRANSACTION_ROLLED_BACK: false,
  HOOK_FAILED: false,

  STORE_UNAVAILABLE: true,
  STORE_REFUSED: false,
  SCHEMA_MISMATCH: false,
  OUTBOX_UNRELAYED: false,
} as const;

/** What went wrong, for programs to branch on. */
export type ErrorCode = keyof typeof retryableByCode;

/** Whether a message whose send failed may have reached the broker all the same. */
export type Stored = 'no' | 'maybe';

export interface RedomqErrorOptions {
  readonly cause?: unknown;
  /** Overrides what the code implies. */
  readonly retryable?: boolean;
  readonly stored?: Stored;
}

/** The one error class. Its message names the cause and the next step; neither it nor its cause holds a secret. */
export class RedomqError extends Error {
  override readonly name = 'RedomqError';
  readonly code: ErrorCode;
  readonly retryable: boolean;
  /** Set on a failed send. */
  readonly stored: Stored | undefined;

  constructor(code: ErrorCode, message: string, options: RedomqErrorOptions = {}) {
    super(message, options.cause === undefined ? undefined : { cause: options.cause });
    this.code = code;
    this.retryable = options.retryable ?? retryableByCode[code];
    this.stored = options.stored;
  }
}

/** The text of anything thrown. */
export function messageOf(thrown: unknown): string {
  if (!Error.isError(thrown)) return typeof thrown === 'string' ? thrown : inspect(thrown);
  // A failed connect to a host with several addresses is an AggregateError with no message of its own.
  const { message, errors, name } = thrown as { message: unknown; errors?: unknown; name: unknown };
  if (message) return messageOf(message);
  return Array.isArray(errors) ? errors.map(messageOf).join('; ') : String(name);
}

/** Passes a `RedomqError` through, and wraps anything else as `code`. */
export function toRedomqError(thrown: unknown, code: ErrorCode, context: string): RedomqError {
  if (thrown instanceof RedomqError) return thrown;
  return new RedomqError(code, `${context}: ${messageOf(thrown)}`, { cause: thrown });
}

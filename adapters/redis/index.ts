// `redomq/redis`
import * as z from 'zod';
import { abortable, type Dedup, type DedupEntry, messageOf, RedomqError } from '../../core/ports/index.ts';

/** A `Redis` or a `Cluster` of ioredis, by shape. */
export interface RedisClient {
  readonly status: string;
  eval(script: string, keys: number, ...args: (string | number)[]): Promise<unknown>;
}

export interface RedisOptions {
  /** Begins each key. Default `'redomq:'`. */
  readonly prefix?: string;
  /** How long to wait for an answer. Default 2,000 ms. */
  readonly timeout?: number;
}

const optionsSchema = z.strictObject({
  prefix: z.string().default('redomq:'),
  timeout: z
    .int()
    .positive()
    .max(2 ** 31 - 1)
    .default(2_000),
});

// Each script touches one key, so it is atomic on a cluster too. The key holds the claim's holder, or 'done'.
const scripts = {
  claim: `local state = redis.call('GET', KEYS[1])
if state == 'done' then return 'done' end
if state and state ~= ARGV[1] then return 'busy' end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 'claimed'`,
  complete: `redis.call('SET', KEYS[1], 'done', 'PX', ARGV[1])`,
  release: `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end`,
};

/** Answers that a server gives while it starts, fails over or is full. */
const passing = /^(LOADING|BUSY|READONLY|MASTERDOWN|CLUSTERDOWN|TRYAGAIN|MOVED|ASK|NOREPLICAS|OOM|MISCONF)\b/;

/** Deduplication on an ioredis client, for a consumer's `dedup` option. The client stays yours to close. */
export function redis(client: RedisClient, options: RedisOptions = {}): Dedup {
  if (typeof client?.eval !== 'function' || typeof client.status !== 'string') {
    throw new RedomqError('INVALID_OPTION', 'redis() takes a client of the ioredis package: redis(new Redis(url)).');
  }
  const parsed = optionsSchema.safeParse(options);
  if (!parsed.success) {
    throw new RedomqError('INVALID_OPTION', `Invalid options for redis():\n${z.prettifyError(parsed.error)}`);
  }
  const { prefix, timeout } = parsed.data;

  async function run(script: string, { topic, group, id }: DedupEntry, ...args: (string | number)[]) {
    // Names hold no "/", so no two entries share a key.
    const key = `${prefix}1/${topic}/${group}/${id}`;
    const late = new AbortController();
    using _ = setTimeout(() => late.abort(unavailable(`no answer within ${timeout} ms`)), timeout);
    try {
      // ioredis would queue the command, and run it long after it was given up.
      if (client.status === 'reconnecting') throw unavailable('the client is reconnecting');
      return await abortable(client.eval(script, 1, key, ...args), late.signal);
    } catch (error) {
      throw translate(error);
    }
  }

  return {
    claim: async (entry, ttl) =>
      (await run(scripts.claim, entry, entry.holder, expiry(ttl))) as 'claimed' | 'busy' | 'done',
    complete: async (entry, retention) => void (await run(scripts.complete, entry, expiry(retention))),
    release: async (entry) => void (await run(scripts.release, entry, entry.holder)),
  };
}

function expiry(milliseconds: number): number {
  return Math.min(Math.max(1, Math.ceil(milliseconds)), Number.MAX_SAFE_INTEGER);
}

/** Gives no cause: ioredis attaches the failed command to its error, and that can be AUTH with the password. */
function translate(error: unknown): RedomqError {
  if (error instanceof RedomqError) return error;
  const message = messageOf(error);
  if (Object(error).name !== 'ReplyError' || passing.test(message)) return unavailable(message);
  return new RedomqError('STORE_REFUSED', `Redis refused: ${message}. Check that the user may run EVAL on these keys.`);
}

function unavailable(reason: string): RedomqError {
  return new RedomqError('STORE_UNAVAILABLE', `Redis is unavailable: ${reason}. Check the server, and try again.`);
}

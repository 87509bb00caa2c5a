import * as z from 'zod';
import type { ConsumerOptions, ResequenceOptions, RetryOptions } from '../api/index.ts';
import { tagPattern } from '../limits.ts';
import {
  callable,
  count,
  countOrInfinity,
  duration,
  isolation,
  parseOptions,
  positiveDuration,
  rate,
  withMethods,
} from '../options.ts';
import { type Dedup, RedomqError } from '../ports/index.ts';

const retry = z.strictObject({
  attempts: countOrInfinity.default(16),
  delay: duration.default(100),
  maxDelay: duration.optional(),
  when: callable<NonNullable<RetryOptions['when']>>().optional(),
});

const resequence = z.strictObject({
  wait: positiveDuration.default(5000),
  first: z.int().nonnegative().default(1),
  next: callable<NonNullable<ResequenceOptions['next']>>().optional(),
});

const single = z.strictObject({
  group: z.string('expected the name of a group'),
  concurrency: count.default(32),
  window: count.optional(),
  retry: retry.optional(),
  timeout: positiveDuration.optional(),
  from: z.enum(['earliest', 'latest']).default('earliest'),
  delivery: z.enum(['at-least-once', 'at-most-once']).default('at-least-once'),
  rateLimit: rate.optional(),
  tags: z.array(z.string().regex(tagPattern, 'expected a tag')).min(1).optional(),
  filter: callable<NonNullable<ConsumerOptions['filter']>>().optional(),
  resequence: z
    .preprocess((given) => (given === true ? {} : given === false ? undefined : given), resequence.optional())
    .optional(),
  inbox: z.boolean().optional(),
  isolation: isolation.optional(),
  dedup: withMethods<Dedup>('a dedup store, such as redis(client)', 'claim', 'complete', 'release').optional(),
  idOf: callable<NonNullable<ConsumerOptions['idOf']>>().optional(),
  remember: count.max(100 * 365 * 24 * 3_600_000).optional(),
});

const batched = single.extend({ size: count.max(10_000).default(100), wait: duration.default(100) });

type Given = z.output<typeof single> & { size?: number; wait?: number };

const conflicts: [isConflict: (given: Given) => unknown, reason: string][] = [
  [({ inbox, dedup }) => inbox && dedup, 'give inbox or dedup, not both: the inbox already does all that dedup does'],
  [({ inbox, isolation }) => isolation && !inbox, 'isolation needs inbox: without it the listener has no transaction'],
  [
    ({ inbox, dedup, idOf, remember }) => (idOf || remember) && !inbox && !dedup,
    'idOf and remember need inbox or dedup',
  ],
  [({ size = 1, window = Infinity }) => size > window, 'size exceeds window, so no batch could fill'],
  [({ resequence, tags }) => resequence && tags, 'resequence would take what tags leave out for gaps; use filter'],
  [({ resequence, window }) => resequence && window === 1, 'resequence needs a window above 1 to see past a gap'],
  [
    ({ delivery, retry, inbox, dedup }) => delivery === 'at-most-once' && (retry || inbox || dedup),
    "retry, inbox and dedup all rely on running a message again, which 'at-most-once' rules out",
  ],
  [
    ({ delivery, resequence }) => delivery === 'at-most-once' && resequence,
    "resequence holds messages back, and under 'at-most-once' a crash would lose them all",
  ],
];

export type ConsumerSettings = ReturnType<typeof consumerSettings>;

export function consumerSettings(call: 'consume()' | 'consumeBatch()', options: unknown) {
  const given: Given = parseOptions(call, call === 'consume()' ? single : batched, options);
  const conflict = conflicts.find(([isConflict]) => isConflict(given));
  if (conflict) throw new RedomqError('INVALID_OPTION', `Invalid options for ${call}: ${conflict[1]}.`);

  const { size, wait = 0, concurrency } = given;
  const isAtMostOnce = given.delivery === 'at-most-once';
  const tries = given.retry ?? retry.parse(isAtMostOnce ? { attempts: 1 } : {});
  return Object.freeze({
    ...given,
    // Under at-most-once the window is what a crash loses, so it holds no more than can run at once.
    window: given.window ?? (isAtMostOnce ? Math.max(concurrency, size ?? 1) : Math.max(1024, 2 * (size ?? 1))),
    retry: { ...tries, maxDelay: tries.maxDelay ?? Math.max(tries.delay, 60_000) },
    ...(size !== undefined && { batch: { size, wait } }),
  });
}

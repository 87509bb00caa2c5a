import * as z from 'zod';
import type { ConsumerOptions, RetryOptions } from '../api/index.ts';
import { callable, count, countOrInfinity, duration, isolation, positiveDuration, withMethods } from '../options.ts';
import type { Dedup } from '../ports/index.ts';

export const consumerOptions = z
  .strictObject({
    group: z.string('expected the name of a group'),
    concurrency: count.default(32),
    window: count.default(1024),
    retry: z
      .strictObject({
        attempts: countOrInfinity.default(16),
        delay: duration.default(100),
        maxDelay: duration.optional(),
        when: callable<NonNullable<RetryOptions['when']>>().optional(),
      })
      .transform((retry) => ({ ...retry, maxDelay: retry.maxDelay ?? Math.max(retry.delay, 60_000) }))
      .prefault({}),
    timeout: positiveDuration.optional(),
    from: z.enum(['earliest', 'latest']).default('earliest'),
    inbox: z.boolean().optional(),
    isolation: isolation.optional(),
    dedup: withMethods<Dedup>('a dedup store, such as redis(client)', 'claim', 'complete', 'release').optional(),
    idOf: callable<NonNullable<ConsumerOptions['idOf']>>().optional(),
    remember: count.max(100 * 365 * 24 * 3_600_000).optional(),
  })
  .refine(
    ({ inbox, dedup }) => !(inbox && dedup),
    'give inbox or dedup, not both: the inbox already does all that dedup does',
  )
  .refine(
    ({ inbox, isolation }) => inbox || !isolation,
    'isolation needs inbox: without it the listener has no transaction',
  )
  .refine(
    ({ inbox, dedup, idOf, remember }) => inbox || dedup || !(idOf || remember),
    'idOf and remember need inbox or dedup',
  );

export type ConsumerSettings = z.output<typeof consumerOptions>;

import * as z from 'zod';
import type { RetryOptions } from '../api/index.ts';
import { callable, count, countOrInfinity, duration, positiveDuration } from '../options.ts';

export const consumerOptions = z.strictObject({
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
});

export type ConsumerSettings = z.output<typeof consumerOptions>;

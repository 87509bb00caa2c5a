import type { Check } from '../check.ts';
import { consuming } from './consuming.ts';
import { sending } from './sending.ts';
import { starts } from './starts.ts';

/** The contract tier, by subject. */
export const contract: Readonly<Record<string, readonly Check[]>> = {
  sending,
  consuming,
  'where a group starts': starts,
};

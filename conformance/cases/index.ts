import type { Check } from '../check.ts';
import { bodies } from './bodies.ts';
import { connecting } from './connecting.ts';
import { consuming } from './consuming.ts';
import { administration } from './control/administration.ts';
import { atMostOnce } from './control/at-most-once.ts';
import { batches } from './control/batches.ts';
import { conflicts } from './control/conflicts.ts';
import { delay } from './control/delay.ts';
import { expiry } from './control/expiry.ts';
import { flow } from './control/flow.ts';
import { redrive } from './control/redrive.ts';
import { renewal } from './control/renewal.ts';
import { resequencing } from './control/resequencing.ts';
import { selection } from './control/selection.ts';
import { stuckKeys } from './control/stuck-keys.ts';
import { deadLettering } from './dead-letters.ts';
import { groups } from './groups.ts';
import { health } from './health.ts';
import { hooks } from './hooks.ts';
import { host } from './host.ts';
import { limits } from './limits.ts';
import { native } from './native.ts';
import { order } from './order.ts';
import { retries } from './retries.ts';
import { sendFailures } from './send-failures.ts';
import { sending } from './sending.ts';
import { setUp } from './set-up.ts';
import { shutdown } from './shutdown.ts';
import { starts } from './starts.ts';
import { topics } from './topics.ts';
import { transactions } from './transactions.ts';

/** The contract tier, by subject. The slowest come first, so that a concurrent run does not end waiting for them. */
export const contract: Readonly<Record<string, readonly Check[]>> = {
  host,
  delay,
  'at most once': atMostOnce,
  'set-up': setUp,
  retries,
  order,
  groups,
  redrive,
  renewal,
  administration,
  resequencing,
  'flow control': flow,
  'stuck keys': stuckKeys,
  expiry,
  batches,
  selection,
  conflicts,
  topics,
  bodies,
  'on the wire': native,
  limits,
  sending,
  'failed sends': sendFailures,
  consuming,
  'where a group starts': starts,
  'dead letters': deadLettering,
  transactions: [...transactions, ...hooks],
  health,
  shutdown,
  connecting,
};

import { test } from '@jest/globals';
import { conformance, sizes, type Harness } from '../../conformance/index.ts';

const full = process.env.REDOMQ_TEST_FULL === '1';
const timeout = full ? 3_600_000 : 180_000;

/** Hands the cases to Jest, which runs five at a time. */
export async function testConformance(harness: Harness) {
  for (const each of await conformance(full ? { ...harness, size: sizes.full } : harness)) {
    if (each.skip) test.skip(`${each.name} (${each.skip})`, () => {});
    else test.concurrent(each.name, () => each.run(), timeout);
  }
}

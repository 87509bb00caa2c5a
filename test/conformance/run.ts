import { test } from '@jest/globals';
import { conformance, sizes, type Harness } from '../../conformance/index.ts';

const full = process.env.REDOMQ_TEST_FULL === '1';
const timeout = full ? 3_600_000 : 300_000;

/** Hands the cases to Jest, which runs `--maxConcurrency` (five) of them at a time. */
export async function testConformance(harness: Harness) {
  const cases = await conformance(full ? { ...harness, size: sizes.full } : harness);
  for (const each of cases.toSorted((a, b) => Number(a.alone ?? false) - Number(b.alone ?? false))) {
    if (each.skip) test.skip(`${each.name} (${each.skip})`, () => {});
    else if (each.alone) test(each.name, () => each.run(), timeout);
    else test.concurrent(each.name, () => each.run(), timeout);
  }
}

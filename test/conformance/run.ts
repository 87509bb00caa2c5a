import { test } from '@jest/globals';
import { conformance, sizes, type Harness } from '../../conformance/index.ts';

const full = process.env.REDOMQ_TEST_FULL === '1';
const timeout = full ? 3_600_000 : 300_000;

/** `getState` of jest-circus is no use here: importing it inside a test resets the state. */
function jestState() {
  return globalThis[Object.getOwnPropertySymbols(globalThis).find((key) => key.description === 'JEST_STATE_SYMBOL')];
}

/** Hands the cases to Jest, which runs `--maxConcurrency` (five) of them at a time. */
export async function testConformance(harness: Harness) {
  const cases = await conformance(full ? { ...harness, size: sizes.full } : harness);
  const { testNamePattern, maxConcurrency } = jestState();
  let unfinished = cases.filter(
    ({ name, skip, alone }) => !skip && !alone && (testNamePattern?.test(name) ?? true),
  ).length;
  const allFinished = Promise.withResolvers<void>();

  // Jest refuses `import()` from when any test ends until another begins, and drivers load their clients late. So a
  // test that no other would follow does not end before the rest.
  const finish = () => {
    if (--unfinished === 0) allFinished.resolve();
    return unfinished < maxConcurrency ? allFinished.promise : undefined;
  };

  for (const each of cases.toSorted((a, b) => Number(a.alone ?? false) - Number(b.alone ?? false))) {
    if (each.skip) test.skip(`${each.name} (${each.skip})`, () => {});
    else if (each.alone) test(each.name, () => each.run(), timeout);
    else test.concurrent(each.name, () => each.run().finally(finish), timeout);
  }
}

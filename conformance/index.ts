// `redomq/conformance`: the contract as a list of cases, for any runner.
import { randomBytes } from 'node:crypto';
import { contract } from './cases/index.ts';
import { reasonToSkip } from './check.ts';
import type { Case, Harness } from './harness.ts';
import { probe } from './tools/backend.ts';
import { Scene } from './tools/scene.ts';

export * from './harness.ts';

/** Connects once, to learn what the backend can do, and resolves to its cases. */
export async function conformance(harness: Harness): Promise<Case[]> {
  const backend = await probe(harness);
  const prefix = harness.prefix ?? `conformance-${randomBytes(4).toString('hex')}`;
  let runs = 0;
  return Object.entries(contract).flatMap(([subject, checks]) =>
    checks.map((check) => ({
      name: `${subject}: ${check.name}`,
      skip: reasonToSkip(check, backend, harness),
      alone: check.alone,
      run: () => Scene.play(harness, backend, `${prefix}-${++runs}`, check.run),
    })),
  );
}

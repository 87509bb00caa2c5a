import { spawnSync } from 'node:child_process';
import { copyFile, mkdir, mkdtempDisposable, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';

const root = join(import.meta.dirname, '../..');

/** Lints these files under the project's configuration, and resolves to the rules that each one breaks. */
async function lint(files: Record<string, string>) {
  await using folder = await mkdtempDisposable(join(tmpdir(), 'redomq-lint-'));
  for (const file of ['.oxlintrc.json', 'tsconfig.json', 'tsconfig.test.json', 'package.json']) {
    await copyFile(join(root, file), join(folder.path, file));
  }
  await symlink(join(root, 'node_modules'), join(folder.path, 'node_modules'));
  for (const [file, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder.path, file)), { recursive: true });
    await writeFile(join(folder.path, file), text);
  }
  const { stdout } = spawnSync(
    join(root, 'node_modules/.bin/oxlint'),
    ['--type-aware', '--format=json', ...Object.keys(files)],
    { cwd: folder.path, encoding: 'utf8' },
  );
  const diagnostics: { filename: string; code: string }[] = JSON.parse(stdout).diagnostics;
  return (file: string) => diagnostics.filter(({ filename }) => filename === file).map(({ code }) => code);
}

const refused = {
  core: ['../broker/storage.ts', '../adapters/kafka/index.ts', '../index.ts', 'redomq', 'pg', 'node:sqlite'],
  'core/consume': ['../../broker/log/log.ts', '../../index.ts', 'mysql2/promise', '@platformatic/kafka'],
  broker: ['../core/client.ts', '../index.ts', 'redomq'],
  'broker/log': ['../../core/util/fifo.ts', '../../adapters/builtin/index.ts', '../../index.ts'],
  'adapters/kafka': ['../rabbitmq/index.ts', '../../core/client.ts', '../../broker/batch.ts', 'redomq/rabbitmq'],
  'adapters/kafka/send': ['../../rabbitmq/index.ts', '../../../core/ports/errors.ts', '../../../index.ts'],
  'adapters/builtin': ['../kafka/index.ts', '../../core/client.ts'],
  examples: ['../core/client.ts', '../conformance/launcher/index.ts'],
  cli: ['../broker/log/log.ts'],
  'redo-queue': ['../core/util/fifo.ts'],
  'bench/peers': ['../../core/client.ts', '../../adapters/kafka/link.ts', '../../conformance/launcher/start.ts'],
};

const allowed = {
  core: ['./ports/index.ts', 'zod', 'node:timers/promises'],
  'core/consume': ['../ports/index.ts', '@standard-schema/spec'],
  broker: ['../core/ports/index.ts', './log/log.ts'],
  'broker/log': ['../../core/ports/index.ts', '../batch.ts'],
  'adapters/kafka': ['../../core/ports/index.ts', './send/appender.ts', 'kafkajs'],
  'adapters/kafka/send': ['../../../core/ports/index.ts', '../records/write-batch.ts'],
  'adapters/builtin': ['../../core/ports/index.ts', '../../broker/log/log.ts'],
  examples: ['redomq', 'redomq/postgres'],
  'bench/peers': ['../../index.ts', '../../conformance/launcher/index.ts', '../roles.ts'],
};

test.each([
  ['refuses the imports that cross a layer', refused, ['eslint(no-restricted-imports)']],
  ['allows the others', allowed, []],
])('the linter %s', async (_, imports, rules) => {
  const cases = Object.entries(imports).flatMap(([folder, targets]) =>
    targets.flatMap((target, index) => [
      { file: `${folder}/static-${index}.ts`, text: `export * from '${target}';` },
      { file: `${folder}/dynamic-${index}.ts`, text: `export const load = () => import('${target}');` },
    ]),
  );
  const brokenBy = await lint(Object.fromEntries(cases.map(({ file, text }) => [file, text])));
  expect(cases.map((each) => ({ ...each, rules: brokenBy(each.file) }))).toEqual(
    cases.map((each) => ({ ...each, rules })),
  );
});

test('the linter refuses cycles, and floating or misused promises, in tests too', async () => {
  const brokenBy = await lint({
    'core/a.ts': "import { b } from './b.ts';\nexport const a = () => b;",
    'core/b.ts': "import { a } from './a.ts';\nexport const b = () => a;",
    'core/floating.ts': 'export function start(work: () => Promise<void>) { work(); }',
    'core/misused.ts': 'export const check = (done: Promise<boolean>) => (done ? 1 : 0);',
    'test/floating.test.ts': "import { rm } from 'node:fs/promises';\nrm('folder');",
  });
  expect(brokenBy('core/a.ts')).toEqual(['import(no-cycle)']);
  expect(brokenBy('core/floating.ts')).toEqual(['typescript(no-floating-promises)']);
  expect(brokenBy('core/misused.ts')).toEqual(['typescript(no-misused-promises)']);
  expect(brokenBy('test/floating.test.ts')).toEqual(['typescript(no-floating-promises)']);
});

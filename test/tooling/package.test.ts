import { execFile } from 'node:child_process';
import { mkdtempDisposable, readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from '@jest/globals';

const root = join(import.meta.dirname, '../..');
const manifest = JSON.parse(await readFile(join(root, 'package.json'), 'utf8'));
const entryPoints = Object.keys(manifest.exports)
  .filter((subpath) => !subpath.endsWith('.json'))
  .map((subpath) => `redomq${subpath.slice(1)}`);

let project: Awaited<ReturnType<typeof mkdtempDisposable>>;

async function run(file: string, ...args: string[]) {
  // The reason for a failure is on stdout for tsc.
  const { stdout } = await promisify(execFile)(file, args, { cwd: project.path }).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return stdout.trim();
}

async function runScript(name: string, text: string) {
  await writeFile(join(project.path, name), text);
  return run(process.execPath, name);
}

beforeAll(async () => {
  project = await mkdtempDisposable(join(tmpdir(), 'redomq-package-'));
  await writeFile(join(project.path, 'package.json'), '{ "private": true }');
  await run('npm', 'pack', root);
  await run('npm', 'install', '--prefer-offline', `./redomq-${manifest.version}.tgz`);
}, 300_000);

afterAll(() => project.remove());

test('no client is installed with it, and no test is shipped', async () => {
  const { packages } = JSON.parse(await readFile(join(project.path, 'package-lock.json'), 'utf8'));
  expect(Object.keys(manifest.peerDependencies).filter((name) => `node_modules/${name}` in packages)).toEqual([]);
  const files = (await run('tar', '-tf', `redomq-${manifest.version}.tgz`)).split('\n');
  expect(files).toEqual(expect.arrayContaining(['package/LICENSE', 'package/dist/index.d.ts']));
  expect(files.filter((file) => /\.test\.|dist\/(test|bench|scripts|examples)\//.test(file))).toEqual([]);
});

test('import and require load every entry point, as one copy', async () => {
  const output = await runScript(
    'load.cjs',
    `const required = ${JSON.stringify(entryPoints)}.map((name) => [name, require(name)]);
    Promise.all(required.map(async ([name, exported]) => {
      const imported = Object.entries(await import(name));
      return imported.length > 0 && imported.every(([key, value]) => exported[key] === value) && name;
    })).then((names) => console.log(JSON.stringify(names)));`,
  );
  expect(JSON.parse(output)).toEqual(entryPoints);
});

test.each([
  ['mjs', 'file:./data', "import { connect, topic } from 'redomq';"],
  ['cjs', 'memory:', "const { connect, topic } = require('redomq');"],
])('a .%s program sends and consumes on %s, and exits', async (extension, url, imports) => {
  const output = await runScript(
    `round-trip.${extension}`,
    `${imports}
    (async () => {
      const orders = topic('orders');
      await using mq = await connect('${url}');
      await mq.transaction(() => mq.producer(orders).send({ total: 7 }, { key: 'ada' }));
      const message = await new Promise((resolve) => mq.consume(orders, { group: 'billing' }, resolve));
      console.log(message.key, message.body.total);
    })();`,
  );
  expect(output).toBe('ada 7');
});

test('its types pass a strict check without any client, from both module systems', async () => {
  const program = `${entryPoints.map((name, index) => `export * as entry${index} from '${name}';`).join('\n')}
    import { connect, topic } from 'redomq';
    export async function main() {
      const orders = topic<{ total: number }>('orders');
      await using mq = await connect('memory:');
      await mq.consume(orders, { group: 'billing' }, (message) => message.body.total.toFixed());
      // @ts-expect-error
      await mq.producer(orders).send({ total: 'seven' });
    }`;
  const files = ['types.mts', 'types.cts'];
  const compilerOptions = {
    strict: true,
    exactOptionalPropertyTypes: true,
    skipLibCheck: false,
    noEmit: true,
    module: 'nodenext',
    target: 'esnext',
    types: ['node'],
    typeRoots: [join(root, 'node_modules/@types')],
  };
  for (const file of files) await writeFile(join(project.path, file), program);
  await writeFile(join(project.path, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
  expect(await run(join(root, 'node_modules/.bin/tsc'))).toBe('');
});

// The client loads before anything is dialled, so no server is needed.
test.each([
  ['kafka://127.0.0.1:1', 'kafkajs'],
  ['amqp://127.0.0.1:1', 'amqplib'],
  ['rocketmq://127.0.0.1:1', 'rocketmq-client-nodejs'],
])('%s without its client gives the install command', async (url, client) => {
  const output = await runScript(
    'missing.mjs',
    `import { connect } from 'redomq';
    await connect('${url}').catch((error) => console.log(error.code, error.message));`,
  );
  expect(output).toMatch(new RegExp(`^MISSING_CLIENT .*npm install ${client}`));
  for (const spec of output.split('npm install ')[1]!.split(' ')) {
    expect(manifest.peerDependenciesMeta[spec.replace(/(?!^)@.*/, '')]).toEqual({ optional: true });
  }
});

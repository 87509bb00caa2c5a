import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { file } from '../../adapters/builtin/index.ts';
import { testConformance } from './run.ts';

await testConformance({
  async create() {
    const folder = await mkdtempDisposable(join(tmpdir(), 'redomq-conformance-'));
    return { url: `file:${folder.path}`, driver: file, [Symbol.asyncDispose]: () => folder.remove() };
  },
});

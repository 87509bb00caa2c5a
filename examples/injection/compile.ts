// Node runs no decorators. Preloaded with --import, this compiles the two example services, as your build would.
import { readFileSync } from 'node:fs';
import { registerHooks } from 'node:module';
import { transformSync } from '@swc/core';

const folders = ['../inversify/', '../nestjs/'].map((folder) => new URL(folder, import.meta.url).href);

registerHooks({
  load(url, context, next) {
    if (!folders.some((folder) => url.startsWith(folder))) return next(url, context);
    const { code } = transformSync(readFileSync(new URL(url), 'utf8'), {
      jsc: {
        parser: { syntax: 'typescript', decorators: true },
        transform: { legacyDecorator: true },
        target: 'esnext',
      },
    });
    return { format: 'module', source: code, shortCircuit: true };
  },
});

import { kafka } from '../../adapters/kafka/index.ts';
import { nativeKafka } from './native/kafka.ts';
import { testConformance } from './run.ts';
import { withServer } from './servers.ts';

// The Java client's murmur2 of each key, modulo 8.
const keyPlacement = { '21': 4, foobar: 6, 'a-little-bit-long-string': 0, abc: 3 };

await withServer('kafka', ({ url }) =>
  testConformance({ create: () => ({ url, driver: kafka }), keyPlacement, native: nativeKafka(url) }),
);

import { rocketmq } from '../../adapters/rocketmq/index.ts';
import { testConformance } from './run.ts';
import { withServer } from './servers.ts';

// Where the proxy puts these keys.
const keyPlacement = { k0: 6, k1: 2, k2: 7 };

await withServer('rocketmq', ({ url }) => testConformance({ create: () => ({ url, driver: rocketmq }), keyPlacement }));

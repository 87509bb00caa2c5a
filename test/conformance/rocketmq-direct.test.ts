import { rocketmq } from '../../adapters/rocketmq/index.ts';
import { keyPlacement, nativeRocketMq } from './native/rocketmq.ts';
import { testConformance } from './run.ts';
import { withServer } from './servers.ts';

await withServer('rocketmq', ({ url }) =>
  testConformance({ create: () => ({ url, driver: rocketmq }), keyPlacement, native: nativeRocketMq(url) }),
);

import { rocketmq } from '../../adapters/rocketmq/index.ts';
import { keyPlacement, nativeRocketMq } from './native/rocketmq.ts';
import { testConformance } from './run.ts';
import { withServer } from './servers.ts';

await withServer('rocketmq', ({ url }) => {
  const proxyOnly = new URL(url);
  proxyOnly.searchParams.delete('namesrv');
  return testConformance({
    create: () => ({ url: proxyOnly.href, provisionUrl: url, driver: rocketmq }),
    keyPlacement,
    native: nativeRocketMq(url),
  });
});

import { rabbitmq } from '../../adapters/rabbitmq/index.ts';
import { nativeRabbitMq } from './native/rabbitmq.ts';
import { testConformance } from './run.ts';
import { withServer } from './servers.ts';

await withServer('rabbitmq', ({ url }) =>
  testConformance({ create: () => ({ url, driver: rabbitmq }), native: nativeRabbitMq(url) }),
);

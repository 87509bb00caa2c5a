import { rabbitmq } from '../../adapters/rabbitmq/index.ts';
import { testStoreOn } from './suite.ts';

await testStoreOn('rabbitmq', rabbitmq);

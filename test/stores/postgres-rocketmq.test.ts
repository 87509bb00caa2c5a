import { rocketmq } from '../../adapters/rocketmq/index.ts';
import { testStoreOn } from './suite.ts';

await testStoreOn('rocketmq', rocketmq);

import { kafka } from '../../adapters/kafka/index.ts';
import { testStoreOn } from './suite.ts';

await testStoreOn('kafka', kafka);

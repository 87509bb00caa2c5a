// Must end by itself. With an open consumer it first prints "alive", if more than its own timer keeps it running.
import { connect, topic } from '../../../index.ts';

const [url, role] = process.argv.slice(2);
const mq = await connect(url);
await mq.producer(topic('t')).send('hello');
const consumer = role === 'producer' ? undefined : await mq.consume(topic('t'), { group: 'g' }, () => {});
if (role === 'closed consumer') await consumer.close();
if (role === 'consumer') {
  setTimeout(() => {
    console.log('alive');
    void mq.close();
  }, 500).unref();
}

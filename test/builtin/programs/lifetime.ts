// Prints "alive" only if something other than its own timer keeps the process running.
import { connect, topic } from '../../../index.ts';

const [url, role] = process.argv.slice(2);
const mq = await connect(url);
await mq.producer(topic('t')).send('hello');
const consumer = role === 'producer' ? undefined : await mq.consume(topic('t'), { group: 'g' }, () => {});
if (role === 'closed consumer') await consumer.close();
setTimeout(() => {
  console.log('alive');
  void mq.close();
}, 700).unref();

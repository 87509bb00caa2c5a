// Runs into a limit on file size, which fails writes as a full disk does, then lifts it. Prints what it saw as JSON.
import { execFileSync } from 'node:child_process';
import { connect, topic } from '../../../index.ts';

const limitFiles = (bytes) => execFileSync('prlimit', [`--pid=${process.pid}`, `--fsize=${bytes}:`]);
const events = topic('events', { partitions: 1, groups: ['g'] });
await using mq = await connect(process.argv[2]);
const send = (n) => mq.producer(events).send({ n, padding: 'x'.repeat(10_000) });

limitFiles(1_500_000);
let stored = 0;
let refusal;
while (!refusal) {
  await send(stored).then(
    () => stored++,
    ({ code, stored, message }) => (refusal = { code, stored, message }),
  );
}

const drained = Promise.withResolvers();
const consumer = await mq.consume(events, { group: 'g' }, ({ body }) => body.n === stored - 1 && drained.resolve());
await drained.promise;
await consumer.close();

limitFiles('unlimited');
await send(stored);
console.log(JSON.stringify({ stored, refusal }));

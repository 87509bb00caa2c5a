// Sends and consumes until it is killed, and notes each resolved send and each handled message in a file.
import { openSync, writeSync } from 'node:fs';
import { flushCompileCache } from 'node:module';
import { connect, topic } from '../../../index.ts';

// The cache makes the next round start sooner, and a killed process would never write it.
flushCompileCache();

const [url, notesPath, round, cue] = process.argv.slice(2);
const notes = openSync(notesPath, 'a');
const events = topic('events', { groups: ['live', 'audit'] });

if (cue === 'connecting') console.log(cue);
const mq = await connect(url);
await mq.consume(events, { group: 'live' }, ({ key, body }) => {
  writeSync(notes, `handled ${key} ${body.round} ${body.n}\n`);
});
const producer = mq.producer(events);

async function keepSending(key, padding) {
  const send = async (n) => {
    await producer.send({ round: Number(round), n, padding }, { key });
    writeSync(notes, `sent ${key} ${round} ${n}\n`);
  };
  for (let n = 0; ; n += 2) {
    await Promise.all([send(n), send(n + 1)]);
    if (cue === 'sending' && key === 'key0' && n === 0) console.log(cue);
  }
}

// The larger bodies keep checkpoints running, so that kills land in them too.
await Promise.all(Array.from({ length: 16 }, (_, at) => keepSending(`key${at}`, 'x'.repeat(at ** 3 * 8))));

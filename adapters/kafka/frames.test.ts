import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { frameReader } from './frames.ts';

function read(stream: Buffer, cuts: number[] = []) {
  const seen: string[] = [];
  const reader = frameReader(
    (frame) => seen.push(frame.toString('hex')),
    () => seen.push('nonsense'),
  );
  for (const size of [...cuts, stream.length]) {
    if (!reader.callback(stream.copy(reader.buffer, 0, 0, size), reader.buffer)) break;
    stream = stream.subarray(size);
  }
  return seen;
}

test('frames come out whole, however the stream is cut', async () => {
  const frames = fc.array(fc.uint8Array({ minLength: 4, maxLength: 40 }).map((bytes) => Buffer.from(bytes)));
  const holds = fc.property(frames, fc.array(fc.nat(20), { size: 'medium' }), (sent, cuts) => {
    const stream = Buffer.concat(sent.flatMap((frame) => [Buffer.from([0, 0, 0, frame.length]), frame]));
    expect(read(stream, cuts)).toEqual(sent.map((frame) => frame.toString('hex')));
  });
  await fc.assert(holds, { seed: 1 });
});

test.each(['HTTP/1.1 400', '\x15\x03\x03\x00\x02', '\xff\xff\xff\xff', '\0\0\0\0'])('%j is no frame', (answer) => {
  expect(read(Buffer.from(answer, 'latin1'))).toEqual(['nonsense']);
});

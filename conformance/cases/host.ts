import assert from 'node:assert/strict';
import { check } from '../check.ts';
import { runChild, runProgram, topicForChild } from '../tools/child.ts';
import { range } from '../tools/expect.ts';
import { formatUrl, impostor, redirected } from '../tools/urls.ts';

export const host = [
  check('after close the process exits by itself, having printed nothing and left no file', async (scene) => {
    await runProgram(scene, 'busy', { topic: await topicForChild(scene) });
  }),

  check(
    'sockets that are cut, and then cut for good, cause no loss, no output and no hang',
    async (scene) => {
      const task = { topic: await topicForChild(scene), count: 100 };
      const { firstArrivals, doomed } = await runProgram(scene, 'weather', task);
      assert.deepEqual([firstArrivals.join(), doomed], [range(100).join(), 'CLOSED']);
    },
    'hosts',
  ),

  check('an idle client takes under 1% of a core', async (scene) => {
    const { idle } = scene.size;
    const share = await runProgram(scene, 'idle', { topic: await topicForChild(scene), count: idle, extraTime: idle });
    assert.ok(share < 0.01, `It took ${(share * 100).toFixed(2)}%.`);
  }),

  check('connecting and closing again and again leaks no socket, file, timer or listener', async (scene) => {
    const { cycles } = scene.size;
    const task = { topic: await topicForChild(scene), count: cycles, extraTime: cycles * 3_000 };
    assert.equal((await runProgram(scene, 'cycle', task)).join(), '');
  }),

  check('an error or a dead letter becomes a warning, but only if nobody listens for it', async (scene) => {
    const topic = await topicForChild(scene, 'dead letters');
    const { heard, unheard } = await runProgram(scene, 'warn', { topic });
    assert.deepEqual([heard.length, unheard.length], [0, 2], [...heard, ...unheard].join('\n'));
    for (const text of ['the hook broke', topic])
      assert.ok(
        unheard.some((warning) => warning.includes(text)),
        text,
      );
  }),

  check('an ignored send that fails is an unhandled rejection', async (scene) => {
    const { exitCode, output } = await runChild(scene, 'ignoreFailedSend', { topic: scene.name() });
    assert.equal(exitCode, 1);
    assert.match(output, /TOPIC_NOT_FOUND/);
  }),

  check(
    'a failed connect lets the process exit, in silence',
    async (scene) => {
      await using server = await impostor((socket) => socket.destroy());
      const url = formatUrl(redirected(scene.backend.address, server.port));
      assert.match(await runProgram(scene, 'misconnect', { url }), /UNREACHABLE|TIMEOUT|CONNECTION_LOST/);
    },
    'hosts',
  ),

  check('with no URL, and none in REDOMQ_URL, connect fails', async (scene) => {
    assert.equal(await runProgram(scene, 'misconnect', { url: '' }), 'INVALID_URL');
  }),
];

import assert from 'node:assert/strict';
import type { Socket } from 'node:net';
import { inspect } from 'node:util';
import { connect, type ConnectOptions, type RedomqError } from '../../index.ts';
import { check } from '../check.ts';
import { addressOf, through } from '../tools/backend.ts';
import { failure } from '../tools/expect.ts';
import type { Scene } from '../tools/scene.ts';
import { formatUrl, impostor, redirected } from '../tools/urls.ts';

const SECRET = 's3cr3t@h1dden/w0rd%';

/** Why connecting to this URL fails. Neither the error nor its causes may hold any part of a password. */
async function refusal(scene: Scene, url: string, codes: RedomqError['code'][], options?: ConnectOptions) {
  const connecting = connect({ ...through(url, scene.target.driver), ...options });
  const error = await failure(scene.within('the refusal', connecting), ...codes);
  const shown = inspect(error, { depth: 10, showHidden: true });
  const { username, password } = scene.backend.address;
  // A user name may be shown, and some are their own password.
  const own = password && password !== username && password.length >= 8 ? [password] : [];
  for (const secret of [...SECRET.match(/\w+/g)!, ...own])
    assert.ok(!shown.includes(secret), 'The error shows a password.');
  return error;
}

const impostors = {
  'says nothing': () => {},
  'hangs up': (socket: Socket) => void socket.destroy(),
  'speaks another protocol': (socket: Socket) => void socket.end('HTTP/1.1 400 Bad Request\r\n\r\n'),
};

export const connecting = [
  check('unknown options and URL parameters are refused by name', async (scene) => {
    const { url } = scene.target;
    assert.match((await refusal(scene, url, ['INVALID_OPTION'], { retries: 3 } as never)).message, /retries/);
    const misspelt = `${url}${url.includes('?') ? '&' : '?'}misspelt=1`;
    assert.match((await refusal(scene, misspelt, ['INVALID_URL'])).message, /misspelt/);
  }),

  check(
    'a closed port is named at once',
    async (scene) => {
      const closed = await impostor(() => {});
      await closed[Symbol.asyncDispose]();
      const url = formatUrl(redirected(scene.backend.address, closed.port));
      const error = await refusal(scene, url, ['UNREACHABLE'], { connectTimeout: 600_000 });
      assert.ok(error.retryable && error.message.includes(String(closed.port)), error.message);
    },
    'hosts',
  ),

  ...Object.entries(impostors).map(([manner, greet]) =>
    check(
      `a port that ${manner} is named, and no socket is left open`,
      async (scene) => {
        await using server = await impostor(greet);
        const url = formatUrl(redirected(scene.backend.address, server.port));
        const error = await refusal(scene, url, ['UNREACHABLE', 'TIMEOUT', 'CONNECTION_LOST'], {
          connectTimeout: 1_500,
        });
        assert.ok(error.message.includes(String(server.port)), error.message);
        await scene.until('the sockets to close', () => server.sockets.size === 0);
      },
      'hosts',
    ),
  ),

  check(
    'a wrong path or virtual host is named',
    async (scene) => {
      const url = formatUrl({ ...scene.backend.address, path: 'no-such-place' });
      const error = await refusal(scene, url, []);
      assert.ok(!error.retryable && /no-such-place|path/.test(error.message), `${error.code}: ${error.message}`);
    },
    'hosts',
  ),

  check(
    'a wrong password is refused, and hidden',
    async (scene) => {
      const url = formatUrl({ ...scene.backend.address, password: SECRET });
      assert.equal((await refusal(scene, url, ['AUTH_FAILED'])).retryable, false);
    },
    'credentials',
  ),

  check(
    'a percent-encoded password logs in',
    async (scene) => {
      const url = formatUrl(scene.backend.address, (password) =>
        Buffer.from(password).toString('hex').replaceAll(/../g, '%$&'),
      );
      assert.equal((await scene.connect({ url })).mq.health().connected, true);
    },
    'credentials',
  ),

  check(
    'a password with @, / or % reaches the driver if encoded, and is hidden either way',
    async (scene) => {
      await using server = await impostor(impostors['hangs up']);
      const address = { ...redirected(scene.backend.address, server.port), password: SECRET };
      assert.equal((await addressOf(formatUrl(address), scene.target.driver)).password, SECRET);
      await refusal(scene, formatUrl(address), [], { connectTimeout: 1_500 });
      // Unencoded, its parts would pass for a host. The core must refuse it, so the driver here contacts nothing.
      const unencoded = await failure(addressOf(formatUrl(address, String), scene.target.driver), 'INVALID_URL');
      assert.doesNotMatch(inspect(unencoded, { depth: 10 }), /s3cr3t|h1dden|w0rd/);
    },
    'hosts',
  ),
];

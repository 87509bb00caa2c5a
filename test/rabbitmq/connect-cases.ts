import { once } from 'node:events';
import { createServer } from 'node:net';
import { inspect } from 'node:util';
import { expect, test } from '@jest/globals';
import { open, signal } from './tools.ts';

async function listen(onSocket) {
  const server = createServer((socket) => onSocket(socket.on('error', () => {}).resume()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(server, { port: server.address().port });
}

async function closedPort() {
  await using server = await listen(() => {});
  return server.port;
}

export function connectCases(url) {
  const changed = (parts) => Object.assign(new URL(url), parts).href;

  async function expectRefusal(target, code, cause) {
    const error = await open(target).then(
      (connection) => connection[Symbol.asyncDispose](),
      (thrown) => thrown,
    );
    expect(error).toMatchObject({ code, message: expect.stringContaining(cause) });
    expect(inspect(error, { depth: 9 })).not.toContain(decodeURIComponent(new URL(target).password));
  }

  test.concurrent('a wrong password is named and hidden', () =>
    expectRefusal(changed({ password: 'not%40the%2Fone%25' }), 'AUTH_FAILED', 'password'));

  test.concurrent('a wrong vhost is named', () =>
    expectRefusal(changed({ pathname: '/no%2Fsuch' }), 'FORBIDDEN', '"no/such"'));

  test.concurrent('a closed port is named', async () => {
    const port = await closedPort();
    await expectRefusal(changed({ hostname: '127.0.0.1', port }), 'UNREACHABLE', `:${port}`);
  });

  test.concurrent('a port that speaks something else is named', async () => {
    await using server = await listen((socket) => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n'));
    await expectRefusal(changed({ hostname: '127.0.0.1', port: server.port }), 'UNREACHABLE', 'No AMQP server');
  });

  test.concurrent('amqps to a port without TLS is named', () =>
    expectRefusal(url.replace('amqp:', 'amqps:'), 'UNREACHABLE', 'amqps:'));

  test.concurrent.each(['heartbeat=soon', 'heartbeat=0', 'cacertfile=ca.pem'])(
    'the parameter %s is refused',
    (search) => expectRefusal(changed({ search }), 'INVALID_URL', search.split('=')[0]),
  );

  test.concurrent('a key that is given in place of its path is hidden', async () => {
    const error = await open(`${url.replace('amqp:', 'amqps:')}?keyfile=PRIVATE-KEY-TEXT`).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'INVALID_URL', message: expect.stringContaining('keyfile') });
    expect(inspect(error, { depth: 9 })).not.toContain('PRIVATE-KEY-TEXT');
  });

  test.concurrent('the next host is tried when one is down', async () => {
    const { host } = new URL(url);
    await using connection = await open(url.replace(host, `127.0.0.1:${await closedPort()},${host}`));
    await expect(connection.admin.describeTopic('none', signal)).rejects.toMatchObject({ code: 'TOPIC_NOT_FOUND' });
  });
}

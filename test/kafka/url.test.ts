import { inspect } from 'node:util';
import { expect, test } from '@jest/globals';
import { connect } from '../../index.ts';

test.each([
  ['kafka:', 'names no broker'],
  ['kafka://127.0.0.1:1/orders', 'has a path'],
  ['kafka://user@127.0.0.1:1', 'both a user and a password'],
  ['kafka://:hunter2@127.0.0.1:1', 'both a user and a password'],
  ['kafka://127.0.0.1:1?mechanism=plain', 'both a user and a password'],
  ['kafka://user:hunter2@127.0.0.1:1?mechanism=gssapi', 'scram-sha-512'],
  ['kafka://127.0.0.1:1?sessionTimeout=10s', 'sessionTimeout'],
  ['kafka://127.0.0.1:1?sessionTimeout=10', 'sessionTimeout'],
  ['kafka://127.0.0.1:1?clientId=', 'clientId'],
  ['kafka://127.0.0.1:1?ca=ca.pem', 'kafkas://'],
  ['kafkas://127.0.0.1:1?cert=cert.pem', 'both cert and key'],
  ['kafkas://127.0.0.1:1?cert=package.json&key=hunter2', 'no readable file'],
  ['kafkas://127.0.0.1:1?cert=package.json&key=package.json', 'unencrypted PEM'],
])('%s is refused', async (url, why) => {
  const error = await connect(url).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'INVALID_URL', message: expect.stringContaining(why) });
  expect(inspect(error, { depth: null })).not.toContain('hunter2');
});

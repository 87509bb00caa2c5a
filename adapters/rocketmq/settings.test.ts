import { expect, test } from '@jest/globals';
import { settingsOf, splitAddress } from './settings.ts';

const url = (more = {}) => ({
  scheme: 'rocketmq',
  hosts: [{ host: '::1', port: undefined }],
  path: '',
  parameters: {},
  display: 'rocketmq://[::1]',
  ...more,
});

test('ports have defaults, and name servers come in a list', async () => {
  const settings = await settingsOf(url({ parameters: { namesrv: 'a,b:1;[::1]:2' } }));
  expect(settings).toMatchObject({ proxies: ['[::1]:8081'], nameServers: ['a:9876', 'b:1', '[::1]:2'] });
  expect(['[::1]:2', '::1:2'].map(splitAddress)).toEqual(Array(2).fill({ host: '::1', port: 2 }));
});

test.each([
  [{ hosts: [] }, /give the proxy/],
  [{ path: 'vhost' }, /no path/],
  [{ username: 'me' }, /both keys/],
  [{ password: 'hunter2' }, /both keys/],
  [{ parameters: { namesrv: '' } }, /host:port/],
  [{ parameters: { namesrv: 'a:70000' } }, /host:port/],
  [{ parameters: { cluster: 'c' } }, /only with `namesrv`/],
  [{ parameters: { ca: 'ca.pem' } }, /rocketmqs:/],
  [{ scheme: 'rocketmqs', parameters: { cert: 'cert.pem' } }, /`cert` and `key`/],
  [{ scheme: 'rocketmqs', parameters: { cert: 'hunter2', key: 'hunter2' } }, /ENOENT/],
])('%j is refused', async (more, reason) => {
  const error = await settingsOf(url(more)).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'INVALID_URL', message: expect.stringMatching(reason) });
  expect(error.message).not.toContain('hunter2');
});

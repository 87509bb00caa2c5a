import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parseUrl } from './url.ts';

test.each([
  ['memory:', { scheme: 'memory', path: '', hosts: [] }],
  ['memory://', { scheme: 'memory', path: '', hosts: [] }],
  ['file:./my data', { scheme: 'file', path: './my data' }],
  ['file:///var/my%20data', { path: '/var/my data' }],
  ['\uFEFF KAFKA://A:1, b:2\r\n', { scheme: 'kafka', display: 'kafka://a:1,b:2' }],
  ['kafka://[::1]:9092', { hosts: [{ host: '::1', port: 9092 }] }],
  ['amqp://me:p@ss@host/%2F', { username: 'me', password: 'p@ss', path: '/', hosts: [{ host: 'host' }] }],
  ['rocketmq://proxy:8081?namesrv=a:1;b:2', { parameters: { namesrv: 'a:1;b:2' }, display: 'rocketmq://proxy:8081' }],
])('reads %j', (url, expected) => {
  expect(parseUrl(url)).toMatchObject(expected);
});

test.each([
  ['./data', /begin with a scheme/],
  ['file://data', /file:\.\/data/],
  ['kafka://host:99999', /port from 1 to 65535/],
  ['amqp://me:a/b@host', /%2F/],
  ['amqp://me:100%@host', /%25/],
  ['amqp:me:secret@host', /needs "\/\/"/],
  ['kafka://host?a=1&a=2', /"a" twice/],
])('refuses %j', (url, why) => {
  expect(() => parseUrl(url)).toThrow(why);
});

test('any password comes through if it is escaped', async () => {
  await fc.assert(
    fc.property(fc.string({ unit: 'grapheme' }), (password) => {
      expect(parseUrl(`amqp://me:${encodeURIComponent(password)}@host:1`)).toMatchObject({
        password,
        display: 'amqp://host:1',
      });
    }),
    { seed: 1 },
  );
});

test('whatever surrounds a password, the URL is read or refused by code, and the password is not shown', async () => {
  const noise = fc.string({ unit: fc.constantFrom(...'@/:?#%,[]=& a1\n'.split('')), maxLength: 6 });
  await fc.assert(
    fc.property(noise, noise, noise, (before, after, tail) => {
      let shown;
      try {
        shown = parseUrl(`amqp://me:${before}SECRET${after}@host${tail}`).display;
      } catch (error: any) {
        expect(error.code).toBe('INVALID_URL');
        shown = error.message;
      }
      expect(shown).not.toMatch(/secret/i);
    }),
    { seed: 1, numRuns: 5000 },
  );
});

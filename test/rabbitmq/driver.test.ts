import { describe } from '@jest/globals';
import { withServer } from '../conformance/servers.ts';
import { adminCases } from './admin-cases.ts';
import { connectCases } from './connect-cases.ts';
import { damageCases } from './damage-cases.ts';
import { memberCases } from './member-cases.ts';
import { nativeCases } from './native-cases.ts';
import { topologyCases } from './topology-cases.ts';

// One file, so that one server serves them all.
await withServer('rabbitmq', ({ url }) => {
  describe('connecting', () => connectCases(url));
  describe('topology', () => topologyCases(url));
  describe('admin', () => adminCases(url));
  describe('damage', () => damageCases(url));
  describe('members', () => memberCases(url));
  describe('native clients', () => nativeCases(url));
});

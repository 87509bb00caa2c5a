import { expect, test } from '@jest/globals';
import { missingTools } from './prerequisites.ts';

test.each([
  ['Apache Maven 3.10.3 (4234abd)', '3.10', undefined],
  ['Apache Maven 4.0.0', '3.10', undefined],
  ['openjdk 25 2025-09-16', '25', undefined],
  ['Apache Maven 3.9.11', '3.10', 'kafka needs Tool 3.10 or later, not 3.9.11 (get it here).'],
  ['openjdk 21.0.4 2024-07-16', '25', 'kafka needs Tool 25 or later, not 21.0.4 (get it here).'],
])('%s against %s', async (output, minimum, expected) => {
  const tool = { name: 'Tool', versionCommand: ['echo', output], minimum, howToGet: 'get it here' } as const;
  expect(await missingTools('kafka', [tool])).toBe(expected);
});

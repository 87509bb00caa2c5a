import { testStore } from './suite.ts';

testStore({ kind: 'sqlite' });

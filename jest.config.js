export default {
  extensionsToTreatAsEsm: ['.ts'],
  transform: {
    '\\.ts$': [
      '@swc/jest',
      {
        jsc: {
          parser: { syntax: 'typescript', decorators: true },
          transform: { legacyDecorator: true },
          target: 'esnext',
        },
      },
    ],
  },
  testEnvironmentOptions: { customExportConditions: ['redomq-source', 'node'] },
  testMatch: ['**/*.test.ts'],
  modulePathIgnorePatterns: ['<rootDir>/dist/', '<rootDir>/bench/dist/'],
  testTimeout: 60_000,
  // Most tests wait for a broker or a timer, so the workers may outnumber the cores.
  maxWorkers: 4,
  testRunner: '<rootDir>/scripts/test/runner.js',
  testSequencer: '<rootDir>/scripts/test/sequencer.js',
  workerGracefulExitTimeout: 10_000,
};

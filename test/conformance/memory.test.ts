import { memory } from '../../adapters/builtin/index.ts';
import { sizes } from '../../conformance/index.ts';
import { testConformance } from './run.ts';

await testConformance({ create: () => ({ url: 'memory:', driver: memory }), size: { ...sizes.short, cycles: 1_000 } });

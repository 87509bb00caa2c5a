import { join } from 'node:path';
import Sequencer from '@jest/test-sequencer';

const crossesFolders = ({ path }) => Number(path.startsWith(join(import.meta.dirname, '../../test/')));

/** Without timings, Jest starts the largest files first. Here the longest are a few lines that run a whole suite. */
export default class SlowFirst extends Sequencer {
  sort(tests) {
    const sorted = super.sort(tests);
    if (sorted.some((test) => test.duration !== undefined)) return sorted;
    return sorted.toReversed().toSorted((a, b) => crossesFolders(b) - crossesFolders(a));
  }
}

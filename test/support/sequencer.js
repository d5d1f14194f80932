import { relative } from 'node:path';
import Sequencer from '@jest/test-sequencer';

/** Their files take longest. Without timings from an earlier run, Jest would order them by size and start some last. */
const slowDirectories = ['chaos', 'pull-requests', 'crashes', 'reconcile', 'safety'];

export default class SlowFirstSequencer extends Sequencer {
  sort(tests) {
    const getRank = ({ path, context }) => {
      const directory = relative(context.config.roots[0], path).split('/')[0];
      return slowDirectories.includes(directory) ? slowDirectories.indexOf(directory) : slowDirectories.length;
    };
    return super.sort(tests).toSorted((a, b) => getRank(a) - getRank(b));
  }
}

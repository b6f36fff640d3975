import DefaultSequencer from '@jest/test-sequencer';

/** Each of these files takes minutes. `install` is first because it packs the checkout. */
const SLOW_FILE_NAMES = ['install.install', 'llama-server.model', 'life-cycle.deploy', 'crash', 'stack.deploy'];

function getRank({ path }) {
  const index = SLOW_FILE_NAMES.findIndex((name) => path.endsWith(`/${name}.test.ts`));
  return index === -1 ? SLOW_FILE_NAMES.length : index;
}

/** Starts the slow files first. A fresh clone has no recorded durations, so Jest would order them by size. */
export default class SlowFirstSequencer extends DefaultSequencer {
  sort(tests) {
    return super.sort(tests).toSorted((first, second) => getRank(first) - getRank(second));
  }
}

import { expect, test } from '@jest/globals';
import { sampleCases } from '../../support/sample.ts';
import { listToolCalls } from '../../support/scripts.ts';
import {
  DEFAULT_MAX_STEPS,
  expectIdenticalReplay,
  REPLAY_TIMEOUT_MS,
  readTrajectories,
  replayTrajectories,
} from '../../support/trajectories.ts';

const tau2Trajectories = readTrajectories('tau2');

test.each([
  ['tau2 conversation', tau2Trajectories.filter(({ isInteractive }) => isInteractive), 132],
  ['tau2 ticket', tau2Trajectories.filter(({ isInteractive }) => !isInteractive), 59],
  ['ExCyTIn investigation', readTrajectories('excytin'), 143],
])(
  'a recorded %s replays to its last reply, with no call rejected',
  async (_name, trajectories, runCount) => {
    expect(trajectories).toHaveLength(runCount);
    for (const replay of await replayTrajectories(sampleCases(trajectories, 12))) expectIdenticalReplay(replay);
  },
  REPLAY_TIMEOUT_MS,
);

test(
  'an unsolved tau2 run that exceeds the default maxSteps ends as incomplete, and makes no further call',
  async () => {
    const unsolvedTrajectories = tau2Trajectories.filter(
      ({ isSolved, maxRoundCount }) => !isSolved && maxRoundCount > DEFAULT_MAX_STEPS,
    );
    expect(unsolvedTrajectories).toHaveLength(18);
    const replays = await replayTrajectories(sampleCases(unsolvedTrajectories, 6), () => undefined);
    for (const { id, calls, receivedCalls, result } of replays) {
      expect([id, result.status, result.stopReason, listToolCalls(result).at(-1).status]).toEqual([
        id,
        'incomplete',
        'max_steps',
        'cancelled',
      ]);
      expect(receivedCalls).toHaveLength(calls.filter(({ replyIndex }) => replyIndex < DEFAULT_MAX_STEPS).length);
    }
  },
  REPLAY_TIMEOUT_MS,
);

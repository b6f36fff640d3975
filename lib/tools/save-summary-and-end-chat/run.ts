import type { ToolRunner } from '../tool-runner.ts';

/** The runner stores nothing, since the run log already has the summary as the call's argument. */
export const runner: ToolRunner = { run: async () => 'The chat has ended.' };

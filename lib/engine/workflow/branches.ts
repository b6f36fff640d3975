import type { BranchDecision } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import { listRecordBranches } from '../../runs/projections/timeline.ts';

/**
 * Returns those of `branches` that the log lacks, or undefined if there are none. A decision stays in the state
 * payload until the next record stores it, which avoids a separate write. A re-entered step repeats its decision.
 */
export function findUnrecordedBranches(run: Run, branches: BranchDecision[] = []): BranchDecision[] | undefined {
  if (branches.length === 0) return undefined;
  const recordedBranches = new Map(run.records.flatMap(listRecordBranches).map((branch) => [branch.stepKey, branch]));
  const newBranches = [...new Map(branches.map((branch) => [branch.stepKey, branch])).values()].filter((branch) => {
    const recordedBranch = recordedBranches.get(branch.stepKey);
    return recordedBranch?.route !== branch.route || recordedBranch.value !== branch.value;
  });
  return newBranches.length > 0 ? newBranches : undefined;
}

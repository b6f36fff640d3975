import { parseJson } from '../../core/util/json.ts';
import { computeDirectRunId } from '../../engine/lifecycle/submit.ts';
import { parseExecutionName } from '../../runs/execution-name.ts';
import { parseMachineArn } from './arns.ts';

/** The `detail` of a "Step Functions Execution Status Change" event. */
export interface ExecutionStatusDetail {
  stateMachineArn: string;
  name: string;
  /** JSON text. Absent if it is large, or encrypted with a customer managed key. */
  input?: string | null;
}

/** Returns the execution's run id, or undefined if the execution was started directly and the event omits `input`. */
export function findRunId(
  machinePrefix: string,
  { stateMachineArn, name, input }: ExecutionStatusDetail,
): string | undefined {
  const runId = parseExecutionName(name);
  if (runId) return runId;
  const agent = parseMachineArn(machinePrefix, stateMachineArn)?.agent;
  return agent && input ? computeDirectRunId(agent, name, parseJson(input)) : undefined;
}

import type { Approval } from '../../client/index.ts';
import { isObject, stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { escapeControlCharacters } from '../../core/util/visible-json.ts';
import type { Run } from '../../runs/log/run.ts';
import { findApproval } from '../../runs/projections/approval.ts';
import { buildRunResult } from '../../runs/projections/result.ts';
import { findAbandonedRuns } from '../../runtime/local/abandoned-runs.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { fetchApprovals } from '../approvals.ts';
import { EXIT_CODES } from '../exit.ts';
import { fetchAlerts, printAlerts } from '../output/alerts.ts';
import { printApproval } from '../output/approval.ts';
import { printOutcome, printTrace } from '../output/report.ts';
import { printJson, printStderr, printStdout } from '../output/terminal.ts';
import { type CommandTarget, type TargetOptions, withTarget } from '../target.ts';

const MAX_LISTED_ID_CHARS = 260;

interface InspectOptions extends TargetOptions {
  json?: boolean;
}

export function printRun(
  env: Environment,
  runId: string,
  options: InspectOptions & { call?: string },
): Promise<number> {
  return withInspectionTarget(env, options, async (target) => {
    if (options.call) return printFullOutput(target, runId, options.call);
    const result = await target.client.getRun(runId);
    const alerts = result.alert && (await fetchAlerts(target.client, runId));
    if (options.json) return printJson({ ...result, alerts });
    printStdout(['bold', result.agent], ['dim', `  started ${result.createdAt}`]);
    printAlerts(alerts ?? []);
    printTrace(result);
    const approvals = await fetchApprovals(target.client, result);
    const isPending = ({ id }: Approval): boolean => result.pending.some((request) => request.id === id);
    for (const approval of approvals) if (!isPending(approval)) printApproval(printStdout, approval);
    await printOutcome(result, target);
  });
}

export function cancelRunCommand(
  env: Environment,
  runId: string,
  options: InspectOptions & { comment?: string },
): Promise<number> {
  return withInspectionTarget(env, options, async (target) => {
    const result = await target.client.cancel(runId, { comment: options.comment });
    if (options.json) printJson(result);
    else await printOutcome(result, target);
  });
}

export function deleteRunCommand(env: Environment, runId: string, options: TargetOptions): Promise<number> {
  return withInspectionTarget(env, options, async ({ client, local: localTarget }) => {
    const run = await localTarget?.runtime.runs.find(runId);
    if (run) await localTarget?.runtime.closeIfAbandoned(run);
    // The definitions specify the run's long-term memory namespaces. A compile error does not prevent the deletion.
    for (const agent of new Set(
      run && [run.created.agent, ...[...run.calls.values()].flatMap((call) => (call.child ? [call.tool] : []))],
    )) {
      const deployedDefinition = await localTarget?.runtime
        .getDeployedDefinition({ agent, origin: run?.created.origin })
        .catch(() =>
          printStderr(['yellow', `The run's long-term memories were not deleted, since ${agent} does not compile.`]),
        );
      if (deployedDefinition) localTarget?.catalog.set(agent, deployedDefinition);
    }
    await client.deleteRun(runId);
    printStderr(`Deleted run ${runId}.`);
  });
}

/**
 * Calls `callback` with a target that executes no runs. Its client reports a run whose command was killed as
 * `interrupted`, without recording that status. `endedRuns` are the runs whose stored summaries are therefore
 * stale.
 */
export function withInspectionTarget(
  env: Environment,
  options: TargetOptions,
  callback: (target: CommandTarget, endedRuns: Map<string, Run>) => Promise<void>,
): Promise<number> {
  return withTarget(env, options, async (target) => {
    const { client, local: localTarget } = target;
    await localTarget?.runtime.executions.stop();
    const { endedRuns = new Map<string, Run>(), suspendedRunIds = [] } = localTarget
      ? await findAbandonedRuns(localTarget.runtime)
      : {};
    if (suspendedRunIds.length > 0) {
      const runIdList = truncateText(suspendedRunIds.join(', '), MAX_LISTED_ID_CHARS);
      printStderr([
        'yellow',
        `\`stepagent dev\` exited during these runs, and continues them when it is started again: ${runIdList}`,
      ]);
    }
    const getStoredRun = client.getRun.bind(client);
    client.getRun = async (runId, ...remainingArgs) => {
      const run = endedRuns.get(runId);
      return { ...(await getStoredRun(runId, ...remainingArgs)), ...(run && buildRunResult(run)) };
    };
    const listStoredApprovals = client.listRunApprovals.bind(client);
    client.listRunApprovals = async (runId) =>
      (await listStoredApprovals(runId)).map((approval) => {
        const run = endedRuns.get(approval.runId);
        return (run && findApproval(run, approval.id, Date.now())) ?? approval;
      });
    await callback(target, endedRuns);
    return EXIT_CODES.ok;
  });
}

async function printFullOutput({ client }: CommandTarget, runId: string, callId: string): Promise<void> {
  const { output } = await client.getCall(runId, callId);
  const file =
    isObject(output) && /^file_[0-9a-f]+$/.test(String(output.file))
      ? await client.getFile(String(output.file), { runId })
      : undefined;
  const content = file
    ? Buffer.from(await file.arrayBuffer())
    : typeof output === 'string'
      ? output
      : stringifyJson(output, 2);
  process.stdout.write(process.stdout.isTTY ? `${escapeControlCharacters(content.toString())}\n` : content);
}

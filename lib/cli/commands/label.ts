import type { Environment } from '../../runtime/local/secrets.ts';
import { printJson, printStdout } from '../output/terminal.ts';
import type { CommandTarget, TargetOptions } from '../target.ts';
import { withInspectionTarget } from './inspect.ts';

export function labelRunCommand(
  env: Environment,
  runId: string,
  label: string,
  options: TargetOptions & { json?: boolean; comment?: string },
): Promise<number> {
  return withInspectionTarget(env, options, async (target) => {
    await loadLocalDefinition(target, runId);
    const result = await target.client.sendFeedback(runId, { label, comment: options.comment });
    if (options.json) return printJson(result);
    const verdictText = result.verdict === null ? 'It has no verdict.' : `Its verdict was ${result.verdict}.`;
    printStdout(`Labelled run ${runId} as ${result.label}. ${verdictText}`);
  });
}

/**
 * Adds the definition of run `runId` to the local catalog if the run has no `verdictSpec`: the API then reads the valid
 * labels and the tenant from that definition. Ignores a compile error, so that the run can still be labelled.
 */
async function loadLocalDefinition({ local: localTarget }: CommandTarget, runId: string): Promise<void> {
  const createdRecord = (await localTarget?.runtime.runs.find(runId))?.created;
  if (!localTarget || !createdRecord || createdRecord.verdictSpec) return;
  const deployedDefinition = await localTarget.runtime.getDeployedDefinition(createdRecord).catch(() => undefined);
  if (deployedDefinition) localTarget.catalog.set(createdRecord.agent, deployedDefinition);
}

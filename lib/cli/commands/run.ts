import type { Result } from '../../client/index.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { buildTriggerInputs } from '../../triggers/trigger-inputs.ts';
import { EXIT_CODES, getExitCode } from '../exit.ts';
import { followRunInteractively } from '../follow-run.ts';
import { printOutcome } from '../output/report.ts';
import { printJson, printStderr } from '../output/terminal.ts';
import {
  createRunStarter,
  printStartWarnings,
  readDataArgument,
  type StartOptions,
  uploadAttachments,
} from '../run-starter.ts';
import { withTarget } from '../target.ts';

export async function executeRunCommand(
  env: Environment,
  file: string,
  options: StartOptions & { json?: boolean },
): Promise<number> {
  const input = (await readDataArgument(options.input)) ?? {};
  return withTarget(env, { ...options, definitionPath: file }, async (target) => {
    const starter = await createRunStarter(target, file, options);
    const { manifest } = starter;
    const attachments = await uploadAttachments(target, options.attach);
    const results: Result[] = [];
    // Start one run per finding in the event, as a trigger does.
    const runInputs = manifest ? buildTriggerInputs(manifest, input) : [{ input }];
    if (runInputs.length === 0)
      printStderr(['yellow', `No run started: the trigger's "forEach" returned an empty list.`]);
    for (const runInput of runInputs) {
      const runId = await starter.startRun({ ...runInput, attachments });
      printStderr(['bold', manifest?.name ?? file], manifest?.kind === 'agent' ? ` on ${manifest.model.id}` : '', [
        'dim',
        `  run ${runId}`,
      ]);
      if (results.length === 0) printStartWarnings(env, starter, options);
      const result = await followRunInteractively(target, runId);
      results.push(result);
      if (!options.json) await printOutcome(result, target);
      if (result.status === 'cancelled') break;
    }
    if (options.json) printJson(results.length === 1 ? results[0] : results);
    return results.map(getExitCode).find((code) => code !== EXIT_CODES.ok) ?? EXIT_CODES.ok;
  });
}

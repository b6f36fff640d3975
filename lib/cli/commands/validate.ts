import { compilePath, DefinitionError, type Diagnostic } from '../../compiler/index.ts';
import { listStageNames } from '../../compiler/stages/stage.ts';
import { flattenSteps } from '../../core/manifest/workflow.ts';
import { stringifyJson } from '../../core/util/json.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { EXIT_CODES } from '../exit.ts';
import { listRetirementWarnings } from '../model-checks.ts';
import { printStderr, printStdout } from '../output/terminal.ts';
import { resolvePathArgument } from '../paths.ts';
import { resolveDefinitionDirectory, type StageOptions } from '../stage.ts';

/** Validates the definitions at `path` in `options.stage` or, if it is unset, with no stage and in every stage. */
export function validateDefinitions(_env: Environment, path: string | undefined, options: StageOptions = {}): number {
  const stages =
    options.stage === undefined ? [undefined, ...listStageNames(resolveDefinitionDirectory(path))] : [options.stage];
  // Deduplicates the diagnostics that occur in several stages.
  const errors = new Map<string, { diagnostic: Diagnostic; stages: (string | undefined)[] }>();
  for (const stage of stages) {
    try {
      validateStage(resolvePathArgument(path), stage);
    } catch (error) {
      if (!(error instanceof DefinitionError) || stages.length === 1) throw error;
      for (const diagnostic of error.diagnostics)
        errors.getOrInsert(stringifyJson(diagnostic), { diagnostic, stages: [] }).stages.push(stage);
    }
  }
  if (errors.size === 0) return EXIT_CODES.ok;
  throw new DefinitionError(
    [...errors.values()].map(({ diagnostic, stages: failedStages }) =>
      failedStages.includes(undefined)
        ? diagnostic
        : { ...diagnostic, suggestion: `${diagnostic.suggestion} (stage ${failedStages.join(', ')})` },
    ),
  );
}

function validateStage(path: string, stage: string | undefined): void {
  for (const { file, manifest } of compilePath(path, { stage })) {
    const toolNames =
      manifest.tools.flatMap((tool) => (tool.onlyForStored ? [] : [tool.name])).join(', ') || 'no tools';
    const summary =
      manifest.kind === 'agent'
        ? `on ${manifest.model.id}; ${toolNames}`
        : `is a workflow of ${flattenSteps(manifest.steps).length} steps`;
    const label = stage === undefined ? file : `${file} (stage ${stage})`;
    printStdout(['green', 'valid'], ` ${label}`, ['dim', `  ${manifest.name} ${summary}`]);
    for (const warning of listRetirementWarnings([manifest])) printStderr(['yellow', `${label}: ${warning}`]);
  }
}

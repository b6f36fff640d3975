import { existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Manifest } from '../core/manifest/workflow.ts';
import { getErrorCode } from '../core/util/errors.ts';
import type { Environment } from '../runtime/local/secrets.ts';
import { UsageError } from './exit.ts';
import { resolvePathArgument } from './paths.ts';

export interface StageOptions {
  /** From `--stage`, or else `STEPAGENT_STAGE`. */
  stage?: string;
  /** The command's file or directory argument, whose `stepagent.yaml` defines the stages. */
  definitionPath?: string;
}

/** Returns the directory of the definitions that `pathArgument` names. */
export function resolveDefinitionDirectory(pathArgument: string | undefined): string {
  const path = resolvePathArgument(pathArgument);
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ? path : dirname(path);
}

/** Returns the data directory of `stage`. Throws if `stage` is neither defined nor has stored data. */
export async function resolveDataDirectory(env: Environment, { stage, definitionPath }: StageOptions): Promise<string> {
  const rootDirectory = getRootDirectory(env);
  if (stage === undefined) return rootDirectory;
  if (!listStoredStages(env).includes(stage)) {
    const { readStage } = await import('../compiler/stages/stage.ts');
    readStage(resolveDefinitionDirectory(definitionPath), stage);
  }
  (await import('../runtime/local/runtime.ts')).createDataDirectory(rootDirectory);
  return join(rootDirectory, 'stages', stage);
}

/** If `error` reports a missing run, returns an error that also names the other stages that may have the run. */
export function addStageHint(env: Environment, stage: string | undefined, error: Error & { status?: number }): Error {
  const isMissingRun = getErrorCode(error) === 'run_not_found' || error.status === 404;
  const hint = isMissingRun && findStageHint(env, stage);
  return hint ? new UsageError(`${error.message} ${hint}`) : error;
}

/** Names the stages other than `stage` that have local data. Returns undefined if no stage has any. */
export function findStageHint(env: Environment, stage: string | undefined): string | undefined {
  const stages = listStoredStages(env);
  if (stages.length === 0) return undefined;
  const flags = stages.filter((name) => name !== stage).map((name) => `--stage ${name}`);
  const alternatives = stage === undefined ? flags : [...flags, 'no stage'];
  return `Each stage has its own runs. Try ${alternatives.join(' or ')}.`;
}

/** Returns the lines that name the active stage, and state which writes of `manifests` a dry run executes. */
export function describeStage(
  stage: string | undefined,
  isDryRun: boolean | undefined,
  manifests: Manifest[],
): string[] {
  const lines = stage === undefined ? [] : [`Stage: ${stage}`];
  if (!isDryRun) return lines;
  const toolNames = manifests.flatMap(({ tools }) => tools.flatMap((tool) => (tool.runsInDryRun ? [tool.name] : [])));
  const executedToolsText =
    toolNames.length > 0 ? ` These tools have dryRun: false, and run: ${toolNames.join(', ')}.` : '';
  return [...lines, `Dry run: writes are recorded, and not executed.${executedToolsText}`];
}

function getRootDirectory(env: Environment): string {
  return resolve(env.STEPAGENT_HOME || '.stepagent');
}

function listStoredStages(env: Environment): string[] {
  const directory = join(getRootDirectory(env), 'stages');
  return existsSync(directory) ? readdirSync(directory) : [];
}

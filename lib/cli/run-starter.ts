import { existsSync, readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { StartRequest } from '../client/index.ts';
import { compileFile, parseData, readDataFile } from '../compiler/index.ts';
import type { ResourceRequirement } from '../core/manifest/requirements.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import { isObject, type Json } from '../core/util/json.ts';
import { getTenantAccess } from '../engine/lifecycle/run-keys.ts';
import { computeRunId, startRun } from '../engine/lifecycle/submit.ts';
import { MAX_FILE_BYTES } from '../runs/files/files.ts';
import type { RunInput } from '../runs/log/records.ts';
import { type Environment, listMissingVariables } from '../runtime/local/secrets.ts';
import { UsageError } from './exit.ts';
import { printStderr } from './output/terminal.ts';
import { resolvePathArgument } from './paths.ts';
import { describeStage } from './stage.ts';
import { type CommandTarget, LOCAL_CALLER, type TargetOptions } from './target.ts';

/** The options that `run` and `chat` share. */
export interface StartOptions extends TargetOptions {
  input?: string;
  context?: string;
  session?: string;
  attach?: string[];
  model?: string;
  script?: string;
  dryRun?: boolean;
}

/** Starts runs of one agent or workflow. */
export interface RunStarter {
  /** Undefined for a deployed agent that was specified only by name. */
  manifest?: Manifest;
  /** Whether the stage makes every run a dry run. */
  isDryRunStage?: boolean;
  /** Returns the run's id. */
  startRun(request: Partial<RunInput> & Pick<StartRequest, 'stream'>): Promise<string>;
}

export async function createRunStarter(
  target: CommandTarget,
  file: string,
  options: StartOptions,
): Promise<RunStarter> {
  const { model, script, stage, dryRun, session: sessionId } = options;
  const context = await readDataArgument(options.context);
  if (context !== undefined && !isObject(context))
    throw new UsageError('--context must contain an object, such as { "tenant": "acme" }.');
  if (!target.local) return createRemoteStarter(target, file, options, { context, sessionId, dryRun });

  const { runtime, catalog } = target.local;
  const deployedDefinition = await runtime.deployments.get({
    file: resolve(resolvePathArgument(file)),
    model,
    script: script && resolve(script),
    stage,
  });
  const { manifest } = deployedDefinition;
  catalog.set(manifest.name, deployedDefinition);
  if (sessionId && manifest.kind === 'agent' && !manifest.session) {
    throw new UsageError(
      `${manifest.name} has no session memory, so --session would have no effect. Add memory: { session: true }.`,
    );
  }
  return {
    manifest,
    isDryRunStage: manifest.dryRun,
    async startRun({ input = {}, ...request }) {
      const id = computeRunId(LOCAL_CALLER, manifest.name);
      const runInput = { input, context: context ?? {}, sessionId, ...request };
      if (manifest.kind === 'agent' && request.attachments) {
        const { validateAttachments } = await import('../engine/attachments/attach.ts');
        const access = getTenantAccess(manifest, runInput, id);
        await validateAttachments(runtime, LOCAL_CALLER, manifest.model, request.attachments, access);
      }
      await startRun(runtime, deployedDefinition, {
        id,
        caller: LOCAL_CALLER,
        readsSharedFeedback: true,
        dryRun,
        ...runInput,
      });
      return id;
    },
  };
}

async function createRemoteStarter(
  { client }: CommandTarget,
  file: string,
  options: StartOptions,
  baseRequest: StartRequest,
): Promise<RunStarter> {
  if (options.model || options.script)
    throw new UsageError('--stack uses the deployed definition, so it cannot be combined with --model or --script.');
  const manifest = existsSync(file) && statSync(file).isFile() ? compileFile(file, options).manifest : undefined;
  const name = manifest?.name ?? file;
  const agents = await client.listAgents();
  const { kind, dryRun: isDryRunStage } = agents.find((agent) => agent.name === name) ?? {};
  if (!kind)
    throw new UsageError(
      `${name} is not deployed in this stack. The deployed names are: ${agents.map((agent) => agent.name).join(', ')}.`,
    );
  return {
    manifest,
    isDryRunStage,
    async startRun({ alert: _alertMappedByApi, ...request }) {
      return (await client[kind === 'agent' ? 'runAgent' : 'runWorkflow'](name, { ...baseRequest, ...request })).runId;
    },
  };
}

export async function readDataArgument(source: string | undefined): Promise<Json | undefined> {
  if (source === undefined) return undefined;
  if (/^\s*[{[]/.test(source))
    throw new UsageError("Specify a file path, or pipe the JSON to stdin: echo '{…}' | stepagent run … --input -");
  return source === '-' ? parseData(await buffer(process.stdin), 'standard input') : readDataFile(source);
}

/**
 * Returns the ids of the uploaded files. Each of `attachments` is a path, with a `;charset=<name>` suffix for
 * non-UTF-8 text.
 */
export async function uploadAttachments(
  { client }: CommandTarget,
  attachments: string[] = [],
): Promise<string[] | undefined> {
  const uploads = attachments.map(async (attachment) => {
    const [, name = attachment, charset] = /^(.+);\s*(charset=[\w-]+)$/.exec(attachment) ?? [];
    const stats = statSync(name, { throwIfNoEntry: false });
    if (!stats?.isFile()) throw new UsageError(`There is no file ${name} to attach.`);
    if (stats.size > MAX_FILE_BYTES)
      throw new UsageError(`${name} (${stats.size} bytes) exceeds the size limit of ${MAX_FILE_BYTES / 2 ** 20} MB.`);
    return (
      await client.uploadFile({ name, mediaType: charset && `text/plain; ${charset}`, bytes: readFileSync(name) })
    ).file;
  });
  return attachments.length > 0 ? Promise.all(uploads) : undefined;
}

/** Warns about the stage, a scripted model, a dry run and missing secrets, before any answer is printed. */
export function printStartWarnings(
  env: Environment,
  { manifest, isDryRunStage }: RunStarter,
  { script, dryRun, stack, stage }: StartOptions,
): void {
  if (script) printStderr(['yellow', `Scripted model: the replies come from ${script}. No real model is called.`]);
  for (const line of describeStage(stage, dryRun || isDryRunStage, manifest ? [manifest] : []))
    printStderr(['yellow', line]);
  if (manifest && !stack) warnAboutMissingSecrets(env, manifest.tools);
}

export function warnAboutMissingSecrets(
  env: Environment,
  consumers: { name: string; needs: ResourceRequirement[] }[],
): void {
  for (const { name, needs: requirements } of consumers) {
    const variableNames = listMissingVariables(env, requirements).join(' and ');
    if (variableNames)
      printStderr([
        'yellow',
        `${name} requires ${variableNames}, which was not set in the environment or in .env when this command started.`,
      ]);
  }
}

import { userInfo } from 'node:os';
import { PERMISSIONS } from '../api/contract/routes.ts';
import { Client } from '../client/index.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import type { JsonObject } from '../core/util/json.ts';
import type { DeployedDefinition, LogLevel } from '../engine/services.ts';
import type { LocalRuntime, LocalRuntimeOptions } from '../runtime/local/runtime.ts';
import type { Environment } from '../runtime/local/secrets.ts';
import { printStderr } from './output/terminal.ts';
import { addStageHint, resolveDataDirectory, type StageOptions } from './stage.ts';

export const LOCAL_CALLER = 'local';

/** The HTTP API that a command calls: that of a deployed stack, or an in-process instance. */
export interface CommandTarget {
  client: Client;
  /** The flags that select the same target in a later command. */
  flags: string;
  local?: { runtime: LocalRuntime; catalog: Map<string, DeployedDefinition<Manifest>> };
}

export interface TargetOptions extends StageOptions {
  stack?: string;
}

export async function withTarget<T>(
  env: Environment,
  options: TargetOptions,
  callback: (target: CommandTarget) => Promise<T>,
): Promise<T> {
  const { stack, stage } = options;
  if (stack) {
    const { getStackClientOptions } = await import('./stack.ts');
    return callback({
      client: new Client({ ...(await getStackClientOptions(env, stack, stage)), largeIntegers: 'bigint' }),
      flags: ` --stack ${stack}`,
    });
  }
  await using runtime = await openRuntime(env, options);
  const { createApi } = await import('../api/app.ts');
  const catalog = new Map<string, DeployedDefinition<Manifest>>();
  const identity = { caller: LOCAL_CALLER, name: userInfo().username, permissions: PERMISSIONS };
  const api = createApi({
    services: runtime,
    getCatalog: () => catalog,
    readSecret: runtime.getSecret,
    identifyCaller: () => identity,
  });
  const client = new Client({
    url: 'http://localhost',
    fetch: (url, init) => api.request(url, init),
    largeIntegers: 'bigint',
  });
  const flags = stage ? ` --stage ${stage}` : '';
  return await callback({ client, flags, local: { runtime, catalog } }).catch((error: Error) => {
    throw addStageHint(env, stage, error);
  });
}

export async function openRuntime(
  env: Environment,
  stageOptions: StageOptions,
  options: Partial<LocalRuntimeOptions> = {},
): Promise<LocalRuntime> {
  const { openLocalRuntime } = await import('../runtime/local/runtime.ts');
  return openLocalRuntime({
    dataDirectory: await resolveDataDirectory(env, stageOptions),
    env,
    log: printLogEvent,
    ...options,
  });
}

/** Prints the log events that a run's event stream does not include. */
export function printLogEvent(event: string, fields: JsonObject, level?: LogLevel): void {
  if (event === 'tool printed') printStderr(['dim', `    ${fields.line}`]);
  else if (event === 'state failed')
    printStderr(['yellow', `  ! ${fields.state} failed, and will be retried if possible: ${fields.error}`]);
  else if (level === 'warn') printStderr(['yellow', `  ! ${event}: ${fields.error}`]);
}

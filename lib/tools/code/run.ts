import type { FunctionRequirement, SecretRef } from '../../core/manifest/requirements.ts';
import { addExactJson } from '../lambda/exact-event.ts';
import { toHandlerError } from '../lambda/payload.ts';
import { ToolError, type ToolRunner } from '../tool-runner.ts';
import type { CodeEvent, CodeResponse } from './protocol.ts';

export interface CodeConfig {
  function: FunctionRequirement;
  env: Record<string, string | SecretRef>;
}

/** The prefix of both wrappers' error for a module that failed to load, whose handler was therefore not called. */
const LOAD_ERROR_PREFIX = 'The code failed to load. ';

export const runner: ToolRunner<CodeConfig> = {
  async run(config, args, context) {
    const { runId, callId, scope } = context;
    const variables = Object.entries(config.env);
    const values = await Promise.all(
      variables.map(async ([name, value]) => [
        name,
        typeof value === 'string' ? value : await context.getSecret(value.secret),
      ]),
    ).catch((error: Error) => {
      throw new ToolError(error.message);
    });
    const event: CodeEvent = {
      args,
      context: {
        runId,
        callId,
        context: scope.context ?? {},
        alert: scope.alert ?? null,
        incident: scope.incident ?? null,
      },
      env: Object.fromEntries(values),
      logPattern: context.buildLogPattern([args, scope.context ?? null, scope.alert ?? null]),
      secrets: variables.filter(([, value]) => typeof value !== 'string').map(([name]) => name),
    };

    const response = (await context.invokeFunction(config.function, addExactJson(event))) as CodeResponse;
    if ('result' in response) return response.result;
    if ('error' in response) {
      throw response.error.startsWith(LOAD_ERROR_PREFIX)
        ? new ToolError(response.error)
        : toHandlerError(response.error);
    }
    // A ToolError would wrongly report that the write did not happen.
    throw new Error(`The code completed, but its result cannot be returned: ${response.undelivered}`);
  },
};

import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { stringifyJson } from '../../core/util/json.ts';
import type { LifecycleServices } from '../../engine/services.ts';
import { buildNotifyFunctionName } from './arns.ts';
import { createClientConfig } from './client-config.ts';

/** Invokes the agent's Notify function asynchronously, so that the caller needs neither the bot token nor Slack. */
export function createSlackUpdateStarter(deploymentName: string): LifecycleServices['startSlackUpdate'] {
  // Reconciliation repeats a failed request, so a retry here would only delay the run.
  const client = new LambdaClient({ ...createClientConfig(), maxAttempts: 1 });
  return async (agent, request) => {
    await client.send(
      new InvokeCommand({
        FunctionName: buildNotifyFunctionName(deploymentName, agent),
        InvocationType: 'Event',
        Payload: stringifyJson(request),
      }),
    );
  };
}

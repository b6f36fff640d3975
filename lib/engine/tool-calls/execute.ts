import { isTooDeep } from '../../core/util/depth.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import type { CallResult, CallResultRecord } from '../../runs/log/records.ts';
import { getArguments, getRunCall, type RunCall, toTemplateScope } from '../../runs/log/run.ts';
import { listMaskedFields } from '../../runs/masking/mask-result.ts';
import { includesMask } from '../../runs/masking/masked-data.ts';
import { getMasker, getUnmaskedRun } from '../../runs/masking/views.ts';
import { runTool } from '../../tools/run-tool.ts';
import { UnmetConditionError } from '../../tools/success-condition.ts';
import { FunctionNotReadyError, ToolError, ToolNotStartedError } from '../../tools/tool-runner.ts';
import { getRemainingRunMs } from '../lifecycle/limits.ts';
import { RetryableError } from '../lifecycle/retryable-error.ts';
import { runWithTimeout } from '../lifecycle/run-with-timeout.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import { describeMaskedArgument, isInternalTool, listSentValues } from '../policy/outbound.ts';
import { bindOutboundReferences } from '../policy/outbound-references.ts';
import { createCallContext, loadRunner } from './tool-context.ts';
import type { ToolCallMetadata, ToolExecutionContext } from './tool-invocation.ts';

type ToolCallOutcome = Omit<CallResultRecord, 'type' | 'callId'>;

/**
 * Runs a tool once. Every error becomes a result, except `ToolNotStartedError`, which becomes a {@link RetryableError}.
 */
export async function executeToolCall(toolContext: ToolExecutionContext, call: RunCall): Promise<ToolCallOutcome> {
  const { deployedDefinition, run, tool } = toolContext;
  const { runs, now } = toolContext.services;
  const runView = isInternalTool(tool) ? run : getUnmaskedRun(run);
  const scope = { ...toolContext.scope, ...toTemplateScope(runView.created) };
  const args = getArguments(getRunCall(runView, call.id)) as JsonObject;
  const sentValues = [...listSentValues(tool, args, scope), runView.created.context];
  const masker = getMasker(run).forkForCall(deployedDefinition.manifest.redact, sentValues);
  const startedAt = now();
  const metadata: ToolCallMetadata = {};
  const buildOutcome = (status: CallResult['status'], output: Json): ToolCallOutcome => {
    const maskedOutput = masker.maskExternalData(output);
    // A header may repeat a redacted field of the body, which the masker finds only if it is given both.
    if (metadata.responseMetadata && maskedOutput !== output) {
      [, metadata.responseMetadata] = masker.maskExternalData([output, metadata.responseMetadata]) as [
        Json,
        JsonObject,
      ];
    }
    // Providers reject a request that contains a lone surrogate. JSON.stringify escapes those in objects and arrays.
    const wellFormedOutput = typeof maskedOutput === 'string' ? maskedOutput.toWellFormed() : maskedOutput;
    // An agent's model reads only the masked result, but later workflow steps and approval rules need the unmasked values.
    const needsUnmaskedOutput = call.stepKey !== undefined || tool.resultNames !== undefined;
    const maskedFields =
      status === 'ok' && needsUnmaskedOutput ? listMaskedFields(output, maskedOutput, masker) : undefined;
    const hasLiteralMask = (maskedOutput === output && !isInternalTool(tool) && includesMask(output)) || undefined;
    return {
      status,
      output: wellFormedOutput,
      ...maskedFields,
      hasLiteralMask,
      startedAt,
      durationMs: now() - startedAt,
      ...metadata,
    };
  };

  // Aborting a write would make its outcome unknown, so cancellation and the run's deadline abort only reads.
  const isRead = tool.effect === 'read';
  const timeoutMs = isRead ? Math.min(tool.timeoutMs, getRemainingRunMs(run, startedAt)) : tool.timeoutMs;
  try {
    // Release 0.1.0 approved calls without this check.
    const maskError = call.approval && !run.created.keys && describeMaskedArgument(run, tool, args);
    if (maskError) throw new ToolError(maskError);
    const config = bindOutboundReferences(tool.config, { run, tool, scope });
    const runner = await loadRunner(deployedDefinition, tool);
    const output = await runTool(tool, (callbacks) =>
      runWithTimeout(runs, run, { timeoutMs, isCancellable: isRead }, (signal) => {
        const context = createCallContext({ ...toolContext, scope, signal, masker }, call, metadata);
        return runner.run(config as never, args, { ...context, ...callbacks });
      }),
    );
    if (isTooDeep(output)) return buildOutcome(isRead ? 'error' : 'ok', MODEL_MESSAGES.resultTooDeep);
    return buildOutcome('ok', output ?? null);
  } catch (error) {
    const message = (error as Error).message?.trim() || 'The tool failed with no error message.';
    if (error instanceof ToolNotStartedError) {
      const reason = error instanceof FunctionNotReadyError ? 'ToolNotReady' : 'ToolThrottled';
      throw new RetryableError(reason, masker.maskText(message));
    }
    if (error instanceof UnmetConditionError) {
      const hasFailed = isRead || error.isRejection;
      const toolResult = isTooDeep(error.result) ? MODEL_MESSAGES.resultTooDeep : error.result;
      return buildOutcome(hasFailed ? 'error' : 'unknown', {
        error: hasFailed ? message : MODEL_MESSAGES.formatUnknownOutcome(message),
        result: toolResult,
      });
    }
    return isRead || error instanceof ToolError
      ? buildOutcome('error', message)
      : buildOutcome('unknown', MODEL_MESSAGES.formatUnknownOutcome(message));
  }
}

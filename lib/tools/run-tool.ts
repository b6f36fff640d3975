import type { Tool } from '../core/manifest/tool.ts';
import type { Json, JsonObject } from '../core/util/json.ts';
import { assertSuccess, UnmetConditionError } from './success-condition.ts';
import type { CallContext } from './tool-runner.ts';

type CallAttempt = (callbacks: Pick<CallContext, 'write' | 'checkResult'>) => Promise<Json>;

/**
 * Makes one attempt at a call, and throws {@link UnmetConditionError} if its result fails `tool.successIf`. After a
 * write is confirmed, a failure or timeout becomes a note in its result, since an error could cause a model or a
 * workflow to repeat the write.
 */
export async function runTool({ successIf, effect, config }: Tool, attemptCall: CallAttempt): Promise<Json> {
  let confirmation: JsonObject | undefined;
  let isVerified = successIf === undefined;
  const confirmWrite = (details: JsonObject = {}): void => {
    confirmation = details;
  };
  const checkResult = (result: Json): void => {
    if (successIf !== undefined && !isVerified) assertSuccess(successIf, result);
    isVerified = true;
  };
  try {
    const writeHandle = effect === 'write' ? { confirm: confirmWrite } : undefined;
    const output = await attemptCall({ write: writeHandle, checkResult });
    // A runner with `select` has already checked its result, and a test stub returns the output of `select`.
    if (!(config as { select?: string }).select) checkResult(output ?? null);
    return output;
  } catch (error) {
    if (!confirmation) throw error;
    if (error instanceof UnmetConditionError) throw error;
    const { message } = error as Error;
    if (!isVerified) throw new Error(`The request was accepted, but successIf could not be checked. ${message}`);
    return { ...confirmation, note: `The request succeeded, but its response is not available. ${message}` };
  }
}

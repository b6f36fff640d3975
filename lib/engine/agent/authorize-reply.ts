import { conformValue } from '../../core/json-schema/conform.ts';
import type { AgentManifest } from '../../core/manifest/agent.ts';
import { getMessageCalls } from '../../core/messages/messages.ts';
import { findUnescapedPathError } from '../../core/messages/windows-paths.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import type { LimitReason, ModelResponseRecord, ToolCallDecision } from '../../runs/log/records.ts';
import {
  getAgentSnapshot,
  getArguments,
  listCurrentTurns,
  type Run,
  type RunCall,
  toTemplateScope,
} from '../../runs/log/run.ts';
import type { Stores } from '../../runs/stores.ts';
import { listToolCallTurns } from '../lifecycle/limits.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import { authorizeCall, rejectCall } from '../policy/authorize-call.ts';
import { findDeployedTool } from '../policy/deployed-tools.ts';
import { RepetitionDetector } from '../policy/repetition.ts';
import { computeToolFingerprint } from '../policy/tool-fingerprint.ts';

/** The concurrency limit of an inline Map state, and approximately the maximum number of writers to one run log. */
const MAX_CALLS_PER_STEP = 40;

type ToolCallRequest = Pick<RunCall, 'tool' | 'input'>;
type ModelReplyFields = Pick<ModelResponseRecord, 'purpose' | 'message' | 'stop'>;

/** Decides whether each tool call in `reply` runs, waits for an approval or is rejected. */
export async function authorizeToolCalls(
  stores: Stores,
  run: Run,
  manifest: AgentManifest,
  reply: ModelReplyFields,
): Promise<ToolCallDecision[]> {
  const { limits } = getAgentSnapshot(run);
  const requests = getMessageCalls(reply.message).map(({ name, input }): ToolCallRequest => ({ tool: name, input }));
  const replyRejection = findReplyRejection(run, reply);
  const previousCalls = listCurrentTurns(run).flatMap((turn) => turn.calls);
  const previousCallCount = previousCalls.filter((call) => call.refusal?.status !== 'cancelled').length;
  const detector = new RepetitionDetector(run, manifest);
  const writeHashes = new Set<string>();

  const authorizeRequest = async (request: ToolCallRequest, index: number): Promise<ToolCallDecision> => {
    if (replyRejection) return replyRejection;
    if (previousCallCount + index >= limits.maxToolCalls)
      return cancelCall(MODEL_MESSAGES.noMoreTools, 'max_tool_calls');
    if (index >= MAX_CALLS_PER_STEP)
      return rejectCall(`Not run: at most ${MAX_CALLS_PER_STEP} calls can run in one step.`);
    const repetition = detector.checkRequest(request, writeHashes.size > 0);
    if (repetition === 'stop') return cancelCall(MODEL_MESSAGES.noMoreTools, 'repeated_calls');
    if (repetition)
      return { refusal: { status: 'cancelled', message: MODEL_MESSAGES.repeatedCall, code: 'repeated_call' } };
    const tool = findDeployedTool(run, manifest, request);
    if (!tool) return rejectMissingTool(run, request.tool);
    // A list or an object that is passed as a JSON string has a second level of escaping, which `conformValue` decodes.
    const pathError = findUnescapedPathError(conformValue(tool.parameters, request.input));
    if (pathError) return rejectCall(`Invalid arguments: ${pathError}`);

    const decision = await authorizeCall(stores, run, manifest, {
      tool,
      input: request.input,
      scope: toTemplateScope(run.created),
    });
    if (tool.effect === 'write' && !decision.refusal) {
      const hash = computeFingerprint([tool.name, getArguments(decision)]);
      if (writeHashes.has(hash)) return cancelCall(MODEL_MESSAGES.duplicateWrite);
      writeHashes.add(hash);
    }
    return { ...decision, ...(tool.isUnverified && { fingerprint: computeToolFingerprint(tool) }) };
  };
  // The calls are authorized sequentially, so that the first of two identical writes is the one that runs.
  return Array.fromAsync(requests, authorizeRequest);
}

function findReplyRejection(run: Run, { purpose, stop }: ModelReplyFields): ToolCallDecision | undefined {
  if (purpose !== 'step' || stop === 'refused') return cancelCall(MODEL_MESSAGES.noMoreTools);
  if (listToolCallTurns(run).length >= getAgentSnapshot(run).limits.maxSteps)
    return cancelCall(MODEL_MESSAGES.noMoreTools, 'max_steps');
  if (stop === 'truncated' || stop === 'context_full') return rejectCall(MODEL_MESSAGES.truncatedReply);
  if (stop === 'malformed') return rejectCall(MODEL_MESSAGES.unusableReply);
  return undefined;
}

function rejectMissingTool(run: Run, name: string): ToolCallDecision {
  const toolNames = getAgentSnapshot(run).tools.map((tool) => tool.name);
  if (toolNames.includes(name)) return rejectCall(MODEL_MESSAGES.toolChanged);
  const availableToolsText = toolNames.length > 0 ? `The tools are: ${toolNames.join(', ')}.` : 'There are no tools.';
  return rejectCall(`There is no tool ${stringifyJson(truncateText(name, 100))}. ${availableToolsText}`);
}

function cancelCall(message: string, limit?: LimitReason): ToolCallDecision {
  return { refusal: { status: 'cancelled', message, limit } };
}

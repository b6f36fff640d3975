import type { AssistantPart, TextPart } from '../../core/messages/messages.ts';
import { estimateBilledTokens } from '../../core/messages/tokens.ts';
import type { Usage } from '../../core/messages/usage.ts';
import { stringifyJson } from '../../core/util/json.ts';
import type { Completion, RequestPlan } from '../adapter.ts';
import { computeCallCostUsd } from '../billing.ts';
import type { LoadedFile } from '../files.ts';

/** Returns the usage of one call, with an estimate for each token count that the server omitted or reported as 0. */
export function computeUsage(completion: Omit<Completion, 'stop'>, plan: RequestPlan): Usage {
  const { tokens, parts } = completion;
  const counts = {
    ...tokens,
    inputTokens: tokens.inputTokens > 0 ? tokens.inputTokens : estimateInputTokens(plan),
    outputTokens: tokens.outputTokens > 0 ? tokens.outputTokens : estimatePartTokens(parts),
  };
  return { ...counts, modelCalls: 1, costUsd: computeCallCostUsd(plan.config, counts, completion) };
}

function estimateInputTokens({ system = '', tools, turns }: RequestPlan): number {
  const parts = turns.flatMap((turn): (AssistantPart | LoadedFile)[] =>
    turn.role === 'user' ? [...turn.results.map(({ text }) => toTextPart(text)), ...turn.parts] : turn.parts,
  );
  return estimatePartTokens([toTextPart(system + stringifyJson(tools)), ...parts]);
}

function estimatePartTokens(parts: (AssistantPart | LoadedFile)[]): number {
  return parts.reduce((sum, part) => {
    if (part.type === 'file') return sum + part.tokens;
    return sum + estimateBilledTokens(part.type === 'text' ? part.text : stringifyJson(part));
  }, 0);
}

function toTextPart(text: string): TextPart {
  return { type: 'text', text };
}

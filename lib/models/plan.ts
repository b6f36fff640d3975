import { buildOutputConstraint, toToolParameters } from '../core/json-schema/dialects.ts';
import { inlineReferences } from '../core/json-schema/inline.ts';
import type { ModelConfig, Provider } from '../core/manifest/model.ts';
import type { AssistantPart } from '../core/messages/messages.ts';
import { type Json, type JsonSchema, stringifyJson } from '../core/util/json.ts';
import { parseArguments, type RequestPlan } from './adapter.ts';
import { getModelCapabilities, type ModelCapabilities } from './capabilities.ts';
import { getFileClass, loadFiles } from './files.ts';
import { type HistoryTurn, hasReasoning, normalizeHistory, omitReasoning, toWellFormedText } from './history.ts';
import type { ModelRequest } from './model.ts';
import { findRaisedOutputLimit } from './output-limit.ts';
import { aliasParameters } from './parameter-names.ts';
import { getClaudeBudget, isThinkingEnabled } from './thinking.ts';

interface ConstrainedPlan {
  plan: RequestPlan;
  /** Converts the reply to JSON text in the shape of the user's schema. Defined only if a schema is enforced. */
  toAnswer?: (parts: AssistantPart[]) => AssistantPart[];
}

export interface PlannedRequest extends ConstrainedPlan {
  /** Replaces parameter aliases in the calls of `parts` with the original names. */
  restoreNames(parts: AssistantPart[]): AssistantPart[];
}

const DIALECTS = {
  bedrock: 'bedrock',
  anthropic: 'anthropic',
  gemini: 'gemini',
  openai: 'openai',
  ollama: 'compatible',
  compatible: 'compatible',
} as const satisfies Record<Provider, string>;

export async function planRequest(
  request: ModelRequest,
  config: ModelConfig,
  { useNativeSchema = true } = {},
): Promise<PlannedRequest> {
  const capabilities = getModelCapabilities(config);
  const files = await loadFiles(request, capabilities);
  const specs = request.tools.map(({ name, description, parameters }) => ({
    name,
    description: description.trim() ? description : name,
    parameters: adaptParameters(parameters, config, capabilities),
  }));
  const { tools, messages, restoreNames } = aliasParameters(specs, request.messages);
  const raisedLimit = request.raiseOutputLimit && findRaisedOutputLimit(config);
  let plan: RequestPlan = {
    config: raisedLimit ? { ...config, maxOutputTokens: raisedLimit } : config,
    capabilities,
    system: request.system.trim() ? toWellFormedText(request.system) : undefined,
    turns: normalizeHistory(messages, config.id, capabilities, files),
    tools,
    toolChoice: request.answer && request.tools.length > 0 ? 'none' : undefined,
    reasoning: config.reasoning,
    cacheKey: request.cacheKey,
    isAnswerExpected: request.isAnswerExpected,
  };
  if (getClaudeBudget(plan.reasoning, capabilities) && isToolLoopWithoutReasoning(plan.turns)) {
    plan = { ...plan, reasoning: 'none', turns: omitReasoning(plan.turns) };
  }
  const schema = request.answer?.schema;
  const hasCitationsEnabled =
    capabilities.requiresPdfCitations && [...files.values()].some((file) => getFileClass(file) === 'pdf');
  const nativePlan =
    schema && useNativeSchema && !hasCitationsEnabled ? constrainByNativeSchema(plan, schema) : undefined;
  const constrainedPlan = nativePlan ?? (schema && constrainByForcedTool(plan, schema));
  return { plan, ...constrainedPlan, restoreNames };
}

function adaptParameters(schema: JsonSchema, { provider }: ModelConfig, capabilities: ModelCapabilities): JsonSchema {
  const parameters = toToolParameters(schema, provider);
  return capabilities.resolvesReferences ? parameters : inlineReferences(parameters);
}

/** Claude cannot enable a thinking budget in the middle of a tool loop, such as one that another model began. */
function isToolLoopWithoutReasoning(turns: HistoryTurn[]): boolean {
  const userTurnIndex = turns.findLastIndex((turn) => turn.role === 'user' && turn.results.length === 0);
  const firstReply = turns[userTurnIndex + 1];
  return firstReply !== undefined && !hasReasoning(firstReply);
}

function constrainByNativeSchema(plan: RequestPlan, schema: JsonSchema): ConstrainedPlan | undefined {
  const { nativeSchema } = plan.capabilities;
  if (nativeSchema === 'never' || (nativeSchema === 'withoutTools' && plan.tools.length > 0)) return undefined;
  const constraint = buildOutputConstraint(schema, DIALECTS[plan.config.provider]);
  if (!constraint) return undefined;
  return {
    plan: { ...plan, schema: constraint.schema },
    toAnswer(parts) {
      const lastTextPart = parts.findLast((part) => part.type === 'text');
      if (!lastTextPart?.text.trim()) return parts;
      const answer = {
        ...lastTextPart,
        text: toAnswerText(parseArguments(lastTextPart.text), constraint.restoreOutput),
      };
      // Text before the answer would make the JSON invalid.
      return parts
        .filter((part) => part === lastTextPart || part.type !== 'text')
        .map((part) => (part === lastTextPart ? answer : part));
    },
  };
}

function constrainByForcedTool(plan: RequestPlan, schema: JsonSchema): ConstrainedPlan | undefined {
  const { capabilities, config, tools } = plan;
  const constraint = capabilities.forcedTool === 'never' ? undefined : buildOutputConstraint(schema, 'tool');
  if (!constraint) return undefined;
  let name = 'final_answer';
  while (tools.some((tool) => tool.name === name)) name += '_';
  const parameters = adaptParameters(constraint.schema, config, capabilities);
  const shouldDisableThinking =
    capabilities.forcedTool === 'withoutReasoning' && isThinkingEnabled(plan.reasoning, capabilities);
  return {
    plan: {
      ...plan,
      tools: [...tools, { name, description: 'Gives the final answer.', parameters }],
      toolChoice: { name },
      // Signatures are bound to the tool list, which has just changed.
      turns: omitReasoning(plan.turns),
      reasoning: shouldDisableThinking ? 'none' : plan.reasoning,
    },
    toAnswer(parts) {
      const call = parts.filter((part) => part.type === 'call').find((part) => part.name === name);
      if (!call) return parts.filter((part) => part.type !== 'reasoning');
      return [{ type: 'text', text: toAnswerText(call.input, constraint.restoreOutput) }];
    },
  };
}

/** A string `value` is a reply that was not the requested object. It is returned as is, for the caller to repair. */
function toAnswerText(value: Json, restoreValue: (value: Json) => Json): string {
  return typeof value === 'string' ? value : stringifyJson(restoreValue(value));
}

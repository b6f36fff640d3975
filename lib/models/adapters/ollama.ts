/** Ollama's compatible endpoints truncate a long prompt silently. This module detects that with its native API. */
import OpenAI from 'openai';
import { isObject, type Json, stringifyJson, toRawJson } from '../../core/util/json.ts';
import { type Completion, formatResultText, type ModelConnection, type RequestPlan } from '../adapter.ts';
import type { HistoryTurn } from '../history.ts';
import { createCompatibleClient } from './chat.ts';

interface LoadedModel {
  name: string;
  context_length?: number;
}

/** An upper bound on the tokens that a chat template adds. */
const TEMPLATE_TOKEN_MARGIN = 1000;

/** Returns the reason to conclude that Ollama truncated the prompt, or undefined if there is none. */
export async function findOllamaTruncation(
  { config, system, turns, tools }: RequestPlan,
  { inputTokens, outputTokens }: Completion['tokens'],
  { apiKey, signal }: ModelConnection,
): Promise<string | undefined> {
  const client = createCompatibleClient(config.baseUrl, apiKey);
  const contextLength = await getContextLength(client, config.name, signal);
  if (!contextLength) return undefined;
  const messagePrefix = `its context length is ${contextLength} tokens`;
  if (inputTokens + outputTokens > contextLength) return `${messagePrefix}, which the prompt and the reply exceed`;

  const body = {
    model: config.name,
    messages: [...(system ? [{ role: 'system', content: system }] : []), ...turns.flatMap(toMessages)],
    tools: tools.map((tool) => ({ type: 'function', function: tool })),
    truncate: false,
    stream: false,
    options: { num_predict: 1 },
  };
  // A token is at least one byte, so a prompt whose byte length is within `contextLength` cannot have been truncated.
  if (Buffer.byteLength(stringifyJson(body)) + TEMPLATE_TOKEN_MARGIN <= contextLength) return undefined;
  const error = await client
    .post('/../api/chat', { body: toRawJson(body), signal })
    .catch((thrownValue: unknown) => thrownValue);
  const isTooLong = error instanceof OpenAI.APIError && /context (length|size|window)/i.test(error.message);
  return isTooLong ? `${messagePrefix}, which the prompt exceeds` : undefined;
}

/** Returns undefined if no model is loaded, or if a gateway does not forward Ollama's native API. */
async function getContextLength(client: OpenAI, name: string, signal: AbortSignal): Promise<number | undefined> {
  const names = [name, `${name}:latest`].map((candidate) => candidate.toLowerCase());
  const { models = [] } = await client
    .get<{ models?: LoadedModel[] }>('/../api/ps', { signal })
    .catch(() => ({ models: undefined }));
  // An alias runs under the name of the model that was loaded first. The maximum context length of the loaded models is
  // then an upper bound.
  const candidates = models.filter((model) => names.includes(model.name.toLowerCase()));
  const contextLengths = (candidates.length > 0 ? candidates : models).map((model) => model.context_length ?? 0);
  return Math.max(0, ...contextLengths) || undefined;
}

function toMessages(turn: HistoryTurn): Json[] {
  const content = turn.parts.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n\n');
  if (turn.role === 'user') {
    const results = turn.results.map((result) => ({ role: 'tool', content: formatResultText(result) }));
    return content ? [...results, { role: 'user', content }] : results;
  }
  const calls = turn.parts.filter((part) => part.type === 'call');
  const toolCalls = calls.map(({ name, input }) => ({ function: { name, arguments: isObject(input) ? input : {} } }));
  return [{ role: 'assistant', content, tool_calls: toolCalls }];
}

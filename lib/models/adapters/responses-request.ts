import type OpenAI from 'openai';
import type { ResponseInputItem } from 'openai/resources/responses/responses';
import { computeHash } from '../../core/util/hash.ts';
import { stringifyJson, toRawJson } from '../../core/util/json.ts';
import { formatResultText, type RequestPlan } from '../adapter.ts';
import { getFileClass, getPdfFilename, type LoadedFile, toDataUrl } from '../files.ts';
import { type HistoryTurn, hasReasoning } from '../history.ts';
import { isThinkingEnabled } from '../thinking.ts';

/** The `replay` of a text or a call. */
type ItemReplay = { id?: string; phase?: OpenAI.Responses.ResponseOutputMessage['phase'] };

const MAX_CACHE_KEY_LENGTH = 64;

export function buildResponsesRequest(plan: RequestPlan): OpenAI.Responses.ResponseCreateParamsNonStreaming {
  const { config, tools, toolChoice, schema, reasoning, cacheKey, system, capabilities } = plan;
  const systemItems: ResponseInputItem[] =
    system && !capabilities.cachesInstructions ? [{ role: 'developer', content: system }] : [];
  return {
    model: config.name,
    store: false,
    service_tier: config.serviceTier,
    include: isThinkingEnabled(reasoning, capabilities) ? ['reasoning.encrypted_content'] : undefined,
    instructions: capabilities.cachesInstructions ? system : undefined,
    input: [...systemItems, ...plan.turns.flatMap(toInputItems)],
    tools:
      tools.length > 0 ? tools.map((tool) => ({ type: 'function', ...toRawJson(tool), strict: false })) : undefined,
    tool_choice: typeof toolChoice === 'object' ? { type: 'function', ...toolChoice } : toolChoice,
    text: schema && { format: { type: 'json_schema', name: 'answer', schema: toRawJson(schema), strict: true } },
    max_output_tokens: config.maxOutputTokens,
    temperature: config.temperature,
    reasoning: typeof reasoning === 'string' ? { effort: reasoning } : undefined,
    prompt_cache_key: cacheKey.length > MAX_CACHE_KEY_LENGTH ? computeHash(cacheKey) : cacheKey,
    prompt_cache_options: config.cacheTtl && { ttl: '12h' },
  };
}

function toInputItems(turn: HistoryTurn): ResponseInputItem[] {
  if (turn.role === 'user') {
    return [
      ...turn.results.map((result) => ({
        type: 'function_call_output' as const,
        call_id: result.callId,
        output: formatResultText(result),
      })),
      ...turn.parts.map((part) => ({
        role: 'user' as const,
        content: part.type === 'text' ? part.text : [toFileInput(part)],
      })),
    ];
  }
  // An item's id links it to its reasoning item, and the API rejects either one without the other.
  const shouldSendIds = hasReasoning(turn);
  return turn.parts.map((part): ResponseInputItem => {
    if (part.type === 'reasoning') return part.replay as unknown as ResponseInputItem;
    const replay = (part.replay ?? {}) as ItemReplay;
    const id = shouldSendIds ? replay.id : undefined;
    if (part.type === 'call') {
      return { type: 'function_call', id, call_id: part.id, name: part.name, arguments: stringifyJson(part.input) };
    }
    const { phase } = replay;
    if (!id) return { type: 'message', role: 'assistant', content: part.text, phase };
    const content = [{ type: 'output_text' as const, text: part.text, annotations: [] }];
    return { type: 'message', id, role: 'assistant', status: 'completed', content, phase };
  });
}

function toFileInput(file: LoadedFile): OpenAI.Responses.ResponseInputContent {
  return getFileClass(file) === 'image'
    ? { type: 'input_image', image_url: toDataUrl(file), detail: 'auto' }
    : { type: 'input_file', filename: getPdfFilename(file), file_data: toDataUrl(file) };
}

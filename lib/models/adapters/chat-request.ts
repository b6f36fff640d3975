import type OpenAI from 'openai';
import type { ChatCompletionContentPart, ChatCompletionMessageParam } from 'openai/resources/chat/completions';
import { type JsonObject, stringifyJson, toRawJson } from '../../core/util/json.ts';
import { formatResultText, type RequestPlan } from '../adapter.ts';
import { encodeFileBase64, getFileClass, getPdfFilename, toDataUrl } from '../files.ts';
import type { HistoryTurn, UserTurn } from '../history.ts';

/** Gemini's placeholder signature, for a call that it did not generate. */
const PLACEHOLDER_SIGNATURE = { extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } } };

export function buildChatRequest(plan: RequestPlan): OpenAI.ChatCompletionCreateParamsNonStreaming {
  const { config, system, tools, toolChoice, schema, reasoning } = plan;
  return {
    model: config.name,
    // Servers have different names for the default tier.
    service_tier: config.serviceTier === 'default' ? undefined : config.serviceTier,
    messages: [
      ...(system ? [{ role: 'system' as const, content: system }] : []),
      ...plan.turns.flatMap((turn) => toChatMessages(turn, plan)),
    ],
    tools: tools.length > 0 ? tools.map((tool) => ({ type: 'function', function: toRawJson(tool) })) : undefined,
    tool_choice: typeof toolChoice === 'object' ? { type: 'function', function: toolChoice } : toolChoice,
    response_format: schema && {
      type: 'json_schema',
      json_schema: { name: 'answer', schema: toRawJson(schema), strict: true },
    },
    [plan.capabilities.outputLimitField]: config.maxOutputTokens,
    temperature: config.temperature,
    ...(typeof reasoning === 'number'
      ? { extra_body: { google: { thinking_config: { thinking_budget: reasoning } } } }
      : { reasoning_effort: reasoning }),
  };
}

/** Returns a string if all parts are text, since some servers do not accept an array. */
function toUserContent({ parts }: UserTurn): string | ChatCompletionContentPart[] {
  if (parts.every((part) => part.type === 'text')) return parts.map(({ text }) => text).join('\n\n');
  return parts.map((part): ChatCompletionContentPart => {
    if (part.type === 'text') return { type: 'text', text: part.text };
    if (getFileClass(part) === 'image') return { type: 'image_url', image_url: { url: toDataUrl(part) } };
    if (getFileClass(part) === 'pdf')
      return { type: 'file', file: { filename: getPdfFilename(part), file_data: toDataUrl(part) } };
    const format = part.mediaType === 'audio/wav' ? 'wav' : 'mp3';
    return { type: 'input_audio', input_audio: { data: encodeFileBase64(part), format } };
  });
}

function toChatMessages(turn: HistoryTurn, { capabilities }: RequestPlan): ChatCompletionMessageParam[] {
  if (turn.role === 'user') {
    return [
      ...turn.results.map((result) => ({
        role: 'tool' as const,
        tool_call_id: result.callId,
        content: formatResultText(result),
      })),
      ...(turn.parts.length > 0 ? [{ role: 'user' as const, content: toUserContent(turn) }] : []),
    ];
  }
  const calls = turn.parts
    .filter((part) => part.type === 'call')
    .map(({ id, name, input, replay }, index) => ({
      id,
      type: 'function' as const,
      function: { name, arguments: stringifyJson(input) },
      ...((replay as JsonObject | undefined) ??
        (capabilities.requiresCallSignature && index === 0 && PLACEHOLDER_SIGNATURE)),
    }));
  const content = turn.parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
  const reasoning = turn.parts.find((part) => part.type === 'reasoning')?.replay as JsonObject | undefined;
  return [
    { role: 'assistant', content: content || null, tool_calls: calls.length > 0 ? calls : undefined, ...reasoning },
  ];
}

import type Anthropic from '@anthropic-ai/sdk';
import { toRawJson } from '../../core/util/json.ts';
import { getCachePointTurns, getRequiredTools, type RequestPlan } from '../adapter.ts';
import { encodeFileBase64, getFileClass, type LoadedFile } from '../files.ts';
import type { HistoryTurn } from '../history.ts';
import { buildClaudeThinking } from '../thinking.ts';

/** `auto` uses the organization's priority capacity while it has some. */
const SERVICE_TIERS = { default: 'standard_only', priority: 'auto', flex: undefined } as const;

export function buildMessagesRequest(plan: RequestPlan): Anthropic.MessageCreateParamsNonStreaming {
  const { config, system, toolChoice, schema } = plan;
  const cachePointTurns = getCachePointTurns(plan);
  const cacheControl = {
    cache_control: { type: 'ephemeral', ...(config.cacheTtl && { ttl: '1h' as const }) },
  } as const;
  const applyCachePoint = <Block>(shouldCache: boolean, blocks: Block[]): Block[] =>
    blocks.map((block, index) => (shouldCache && index === blocks.length - 1 ? { ...block, ...cacheControl } : block));
  const thinking = buildClaudeThinking(plan.reasoning, plan.capabilities);
  const tools = getRequiredTools(plan).map(({ name, description, parameters }) => ({
    name,
    description,
    input_schema: toRawJson(parameters) as Anthropic.Tool.InputSchema,
  }));
  return {
    model: config.name,
    max_tokens: config.maxOutputTokens,
    service_tier: config.serviceTier && SERVICE_TIERS[config.serviceTier],
    system: system ? [{ type: 'text', text: system, ...cacheControl }] : undefined,
    messages: plan.turns.map((turn) => ({
      role: turn.role,
      content: applyCachePoint(cachePointTurns.includes(turn), toContentBlocks(turn)),
    })),
    // The cache point after a system prompt covers the tools too.
    tools: tools.length > 0 ? applyCachePoint(!system, tools) : undefined,
    tool_choice: toolChoice && (toolChoice === 'none' ? { type: 'none' } : { type: 'tool', ...toolChoice }),
    ...thinking,
    ...(schema && {
      output_config: { ...thinking?.output_config, format: { type: 'json_schema', schema: toRawJson(schema) } },
    }),
  };
}

function toContentBlocks(turn: HistoryTurn): Anthropic.ContentBlockParam[] {
  if (turn.role === 'user') {
    return [
      ...turn.results.map(({ callId, text, isError }) => ({
        type: 'tool_result' as const,
        tool_use_id: callId,
        content: text,
        is_error: isError,
      })),
      ...turn.parts.map((part) => (part.type === 'text' ? { type: part.type, text: part.text } : toFileBlock(part))),
    ];
  }
  return turn.parts.map((part) => {
    if (part.type === 'text') return { type: 'text', text: part.text };
    if (part.type === 'call') return { type: 'tool_use', id: part.id, name: part.name, input: toRawJson(part.input) };
    return part.replay as unknown as Anthropic.ThinkingBlockParam;
  });
}

function toFileBlock(file: LoadedFile): Anthropic.ContentBlockParam {
  const source = { type: 'base64', media_type: file.mediaType, data: encodeFileBase64(file) };
  return getFileClass(file) === 'image'
    ? { type: 'image', source: source as Anthropic.Base64ImageSource }
    : { type: 'document', source: source as Anthropic.Base64PDFSource };
}

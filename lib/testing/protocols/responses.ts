import type { FunctionTool, ResponseCreateParams } from 'openai/resources/responses/responses';
import type { JsonSchema } from '../../core/util/json.ts';
import type { AnswerPart, ScriptedAnswer } from '../answer.ts';
import {
  type Conversation,
  type ConversationBlock,
  type ConversationTurn,
  createToolBlock,
  getLastToolName,
  joinTextBlocks,
  mergeAdjacentTurns,
  parseJsonOrText,
} from '../conversation.ts';
import { findEffortViolation } from '../model-rules.ts';
import {
  findFirstDuplicate,
  findInvalidCallId,
  findInvalidToolName,
  type RequestViolation,
} from '../request-validation.ts';
import {
  getEpochSeconds,
  isSystemRole,
  type OpenAiContent,
  openAiService,
  readContent,
  readServiceTier,
} from './openai.ts';
import {
  createEventStreamResponse,
  formatNamedEvent,
  type ServerEvent,
  splitIntoWords,
  type WireProtocol,
  type WireResponse,
} from './protocol.ts';

/** The subset of the SDK's input item types that an agent sends. */
type InputItem = { id?: string } & (
  | { type?: 'message'; role: string; content: OpenAiContent }
  | { type: 'reasoning'; encrypted_content?: string | null }
  | { type: 'function_call'; call_id: string; name: string; arguments: string }
  | { type: 'function_call_output'; call_id: string; output: OpenAiContent }
);

export const responsesProtocol: WireProtocol<ResponseCreateParams> = {
  ...openAiService,
  name: 'responses',
  path: /^\/v1\/responses$/,
  parseRequest,
  findViolation: (conversation, body) =>
    findEffortViolation(conversation, body.reasoning?.effort) ??
    findItemViolation(body) ??
    findInvalidCallId(conversation, /^.{1,64}$/) ??
    findInvalidToolName(conversation),
  buildResponseBody,
  buildStreamResponse,
};

function getInputItems({ input = [] }: ResponseCreateParams): InputItem[] {
  return typeof input === 'string' ? [{ role: 'user', content: input }] : (input as InputItem[]);
}

function getItemRole(item: InputItem): string {
  if ('role' in item) return item.role;
  return item.type === 'function_call_output' ? 'user' : 'assistant';
}

function parseRequest(body: ResponseCreateParams): Conversation {
  const { tool_choice: choice, text } = body;
  const items = getInputItems(body);
  const tools = ((body.tools ?? []) as FunctionTool[]).map((tool) =>
    createToolBlock(tool.name, tool.description, tool.parameters),
  );
  const turns = items
    .filter((item) => !isSystemRole(getItemRole(item)))
    .map(
      (item): ConversationTurn => ({
        role: getItemRole(item) === 'user' ? 'user' : 'assistant',
        blocks: readItem(item),
      }),
    );
  const forcedToolName = typeof choice === 'object' && choice.type === 'function' ? choice.name : undefined;
  return {
    model: body.model ?? '',
    stream: Boolean(body.stream),
    serviceTier: readServiceTier(body.service_tier),
    cacheTtl: body.prompt_cache_options?.ttl,
    tools,
    system: [
      ...readContent(body.instructions),
      ...items.filter((item) => isSystemRole(getItemRole(item))).flatMap(readItem),
    ],
    turns: mergeAdjacentTurns(turns),
    forcedTool: choice === 'required' ? getLastToolName(tools) : forcedToolName,
    schema: text?.format?.type === 'json_schema' ? (text.format.schema as JsonSchema) : undefined,
  };
}

function readItem(item: InputItem): ConversationBlock[] {
  switch (item.type) {
    case 'reasoning': {
      if (!item.encrypted_content) return [];
      const [signature = '', text = ''] = item.encrypted_content.split(/\.(.*)/);
      return [{ type: 'reasoning', text: Buffer.from(text, 'base64url').toString(), signature }];
    }
    case 'function_call':
      return [{ type: 'call', id: item.call_id, name: item.name, input: parseJsonOrText(item.arguments) }];
    case 'function_call_output':
      return [{ type: 'result', id: item.call_id, text: joinTextBlocks(readContent(item.output)), isError: false }];
    default:
      return readContent(item.content);
  }
}

function findItemViolation(body: ResponseCreateParams): RequestViolation {
  const items = getInputItems(body);
  const isStored = body.store !== false;
  for (const [index, item] of items.entries()) {
    if (item.type === 'function_call' && typeof item.arguments !== 'string') {
      return `input[${index}].arguments must be a string.`;
    }
    if ('role' in item && item.content == null) return `The content of input[${index}] is empty.`;
    if (item.type !== 'reasoning') continue;
    if (!isStored && !item.encrypted_content) {
      return `Item with id '${item.id}' not found. With store set to false, reasoning needs its encrypted_content.`;
    }
    const nextItem = items[index + 1];
    if (!nextItem || getItemRole(nextItem) !== 'assistant' || (isStored && item.id && !nextItem.id)) {
      return `Item '${item.id}' of type 'reasoning' was provided without its required following item.`;
    }
  }
  const duplicateId = findFirstDuplicate(items.flatMap((item) => item.id ?? []));
  return duplicateId && `Duplicate item found with id ${duplicateId}.`;
}

function getResponseStatus({ stop: stopReason }: ScriptedAnswer): string {
  return stopReason === 'truncated' ? 'incomplete' : 'completed';
}

function buildContentPart(text: string, { stop: stopReason }: ScriptedAnswer): object {
  return stopReason === 'refused' ? { type: 'refusal', refusal: text } : { type: 'output_text', text, annotations: [] };
}

function buildOutputItem(part: AnswerPart, answer: ScriptedAnswer): { id: string; [field: string]: unknown } {
  const { id, text } = part;
  const status = getResponseStatus(answer);
  if (part.type === 'call') {
    return { id: `fc_${id}`, type: 'function_call', status, call_id: `call_${id}`, name: part.name, arguments: text };
  }
  if (part.type === 'text') {
    const phase = answer.stop === 'calls' ? 'commentary' : 'final_answer';
    return {
      id: `msg_${id}`,
      type: 'message',
      status,
      role: 'assistant',
      phase,
      content: [buildContentPart(text, answer)],
    };
  }
  // `encrypted_content` includes the text, because clients need not send the summary back.
  const encryptedContent = `${part.signature}.${Buffer.from(text).toString('base64url')}`;
  return {
    id: `rs_${id}`,
    type: 'reasoning',
    summary: [{ type: 'summary_text', text }],
    encrypted_content: encryptedContent,
  };
}

function buildResponseBody(answer: ScriptedAnswer): object {
  const { usage } = answer;
  return {
    id: `resp_${answer.id}`,
    object: 'response',
    created_at: getEpochSeconds(),
    model: answer.model,
    service_tier: answer.serviceTier,
    ...(answer.cacheTtl && { prompt_cache_options: { mode: 'implicit', ttl: answer.cacheTtl } }),
    status: getResponseStatus(answer),
    error: null,
    incomplete_details: answer.stop === 'truncated' ? { reason: 'max_output_tokens' } : null,
    output: answer.parts.map((part) => buildOutputItem(part, answer)),
    usage: {
      input_tokens: usage.input,
      input_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
      output_tokens: usage.output,
      output_tokens_details: { reasoning_tokens: usage.reasoning },
      total_tokens: usage.input + usage.output,
    },
  };
}

function buildStreamResponse(answer: ScriptedAnswer): WireResponse {
  const response = buildResponseBody(answer);
  const initialResponse = { ...response, status: 'in_progress', incomplete_details: null, output: [], usage: null };
  const events: ServerEvent[] = [
    { type: 'created', response: initialResponse },
    { type: 'in_progress', response: initialResponse },
    ...answer.parts.flatMap((part, index) =>
      buildItemEvents(part, answer).map((event) => ({ ...event, output_index: index })),
    ),
    { type: getResponseStatus(answer), response },
  ];
  return createEventStreamResponse(
    events.map((event, index) =>
      formatNamedEvent({ ...event, type: `response.${event.type}`, sequence_number: index }),
    ),
  );
}

const IN_PROGRESS_FIELDS = {
  reasoning: { summary: [], encrypted_content: undefined },
  text: { status: 'in_progress', content: [] },
  call: { status: 'in_progress', arguments: '' },
};

function buildItemEvents(part: AnswerPart, answer: ScriptedAnswer): ServerEvent[] {
  const item = buildOutputItem(part, answer);
  return [
    { type: 'output_item.added', item: { ...item, ...IN_PROGRESS_FIELDS[part.type] } },
    ...buildContentEvents(part, answer).map((event) => ({ ...event, item_id: item.id })),
    { type: 'output_item.done', item },
  ];
}

function buildContentEvents({ type, text }: AnswerPart, answer: ScriptedAnswer): ServerEvent[] {
  const buildTextEvents = (name: string, field: string): ServerEvent[] => [
    ...splitIntoWords(text).map((delta) => ({ type: `${name}.delta`, delta })),
    { type: `${name}.done`, [field]: text },
  ];
  if (type === 'call') return buildTextEvents('function_call_arguments', 'arguments');
  if (type === 'reasoning') {
    return [
      { type: 'reasoning_summary_part.added', part: { type: 'summary_text', text: '' } },
      ...buildTextEvents('reasoning_summary_text', 'text'),
      { type: 'reasoning_summary_part.done', part: { type: 'summary_text', text } },
    ].map((event) => ({ ...event, summary_index: 0 }));
  }
  return [
    { type: 'content_part.added', part: buildContentPart('', answer) },
    ...(answer.stop === 'refused' ? buildTextEvents('refusal', 'refusal') : buildTextEvents('output_text', 'text')),
    { type: 'content_part.done', part: buildContentPart(text, answer) },
  ].map((event) => ({ ...event, content_index: 0 }));
}

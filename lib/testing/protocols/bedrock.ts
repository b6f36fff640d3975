import type { ContentBlock, ConverseRequest, Tool, ToolResultBlock } from '@aws-sdk/client-bedrock-runtime';
import { isObject, type Json, parseJson, stringifyJson } from '../../core/util/json.ts';
import type { AnswerPart, ScriptedAnswer } from '../answer.ts';
import {
  type Conversation,
  type ConversationBlock,
  createToolBlock,
  filterBlocks,
  getLastToolName,
  listBlocks,
  parseJsonOrText,
} from '../conversation.ts';
import { findClaudeViolation, findConverseViolation } from '../model-rules.ts';
import {
  findBlockViolation,
  findEmptyContent,
  findInvalidCallId,
  findInvalidToolName,
  type RequestViolation,
} from '../request-validation.ts';
import type { ScriptedError } from '../script.ts';
import { findDocumentViolation, readFileBlock } from './bedrock-files.ts';
import { createJsonWireResponse, splitIntoWords, type WireProtocol, type WireResponse } from './protocol.ts';

const PATH_PATTERN = /^\/model\/([^/]+)\/converse(-stream)?$/;

const STOP_REASONS = { done: 'end_turn', calls: 'tool_use', truncated: 'max_tokens', refused: 'content_filtered' };

const ERROR_RESPONSES: Record<ScriptedError, Parameters<typeof createErrorResponse>> = {
  throttled: [429, 'ThrottlingException', 'Too many requests, please wait before trying again.'],
  unavailable: [503, 'ServiceUnavailableException', 'Bedrock is unable to process your request.'],
  no_capacity: [503, 'ServiceUnavailableException', 'Bedrock has no capacity for your request.'],
  auth: [403, 'UnrecognizedClientException', 'The security token included in the request is invalid.'],
  access: [403, 'AccessDeniedException', "You don't have access to the model with the specified model ID."],
  quota: [400, 'ServiceQuotaExceededException', 'Your request exceeds the service quota for your account.'],
  context_full: [
    400,
    'ValidationException',
    'The model returned the following errors: Input is too long for requested model.',
  ],
};

export const bedrockProtocol: WireProtocol<ConverseRequest> = {
  name: 'bedrock',
  path: PATH_PATTERN,
  caching: 'marked',
  parseRequest,
  findViolation: (conversation, body) =>
    findEmptyContent(body.messages ?? []) ??
    findRepeatedRole(conversation) ??
    findMissingToolConfig(conversation, body) ??
    findInvalidResult(body) ??
    findConverseViolation(conversation, body) ??
    findClaudeViolation(conversation) ??
    findDocumentViolation(conversation, body) ??
    findInvalidCallId(conversation, /^[a-zA-Z0-9_.:-]{1,64}$/) ??
    findInvalidToolName(conversation) ??
    findBlockViolation(
      conversation,
      (body.additionalModelRequestFields as { thinking?: { type: string } })?.thinking?.type,
    ),
  buildResponseBody: (answer) => ({
    output: { message: { role: 'assistant', content: answer.parts.map(serializeBlock) } },
    stopReason: STOP_REASONS[answer.stop],
    ...buildMetadata(answer),
  }),
  buildStreamResponse,
  buildRejection: (message) => createErrorResponse(400, 'ValidationException', message),
  buildErrorResponse: (error) => createErrorResponse(...ERROR_RESPONSES[error]),
};

function createErrorResponse(status: number, type: string, message: string): WireResponse {
  return createJsonWireResponse(status, { message }, { 'x-amzn-errortype': type });
}

function parseRequest(
  { system = [], messages = [], toolConfig, outputConfig, serviceTier }: ConverseRequest,
  path: string,
): Conversation {
  const [, model = '', stream] = PATH_PATTERN.exec(path) ?? [];
  const tools = (toolConfig?.tools ?? []).map(readTool);
  const schema = outputConfig?.textFormat?.structure?.jsonSchema?.schema;
  return {
    model: decodeURIComponent(model),
    stream: Boolean(stream),
    serviceTier: serviceTier?.type,
    tools,
    system: (system as ContentBlock[]).map(readBlock),
    turns: messages.map(({ role, content = [] }) => ({
      role: role === 'assistant' ? role : 'user',
      blocks: content.map(readBlock),
    })),
    forcedTool: toolConfig?.toolChoice?.any ? getLastToolName(tools) : toolConfig?.toolChoice?.tool?.name,
    schema: schema ? parseJson(schema) : undefined,
  };
}

function readTool({ toolSpec, cachePoint }: Tool): ConversationBlock {
  if (cachePoint) return { type: 'cachePoint', ttl: cachePoint.ttl };
  return createToolBlock(toolSpec?.name ?? '', toolSpec?.description, toolSpec?.inputSchema?.json);
}

function readBlock(block: ContentBlock): ConversationBlock {
  const { text, toolUse, toolResult, reasoningContent, cachePoint, guardContent } = block;
  if (text !== undefined || guardContent?.text) return { type: 'text', text: text ?? guardContent?.text?.text ?? '' };
  if (cachePoint) return { type: 'cachePoint', ttl: cachePoint.ttl };
  if (toolUse)
    return { type: 'call', id: toolUse.toolUseId ?? '', name: toolUse.name ?? '', input: toolUse.input as Json };
  if (toolResult) return readResult(toolResult);
  if (!reasoningContent) return readFileBlock(block);
  const { reasoningText } = reasoningContent;
  return { type: 'reasoning', text: reasoningText?.text ?? '', signature: reasoningText?.signature ?? '' };
}

function readResult({ toolUseId = '', content = [], status }: ToolResultBlock): ConversationBlock {
  const text = content.flatMap((part) => part.text ?? stringifyJson(part.json) ?? []).join('\n');
  return { type: 'result', id: toolUseId, text, isError: status === 'error' };
}

function findRepeatedRole({ turns }: Conversation): RequestViolation {
  const hasRepeatedRole = turns.some((turn, index) => turn.role === turns[index - 1]?.role);
  return hasRepeatedRole ? 'A conversation must alternate between user and assistant roles.' : undefined;
}

function findMissingToolConfig(conversation: Conversation, { toolConfig }: ConverseRequest): RequestViolation {
  if (toolConfig)
    return getLastToolName(conversation.tools) === undefined ? 'toolConfig needs at least one tool.' : undefined;
  const hasCalls = filterBlocks('call', listBlocks(conversation)).length > 0;
  return hasCalls
    ? 'The toolConfig field must be defined when using toolUse and toolResult content blocks.'
    : undefined;
}

function findInvalidResult({ messages = [] }: ConverseRequest): RequestViolation {
  const parts = messages.flatMap(({ content = [] }) => content.flatMap((block) => block.toolResult?.content ?? []));
  if (parts.some(({ text }) => text?.trim() === '')) return 'The text of a toolResult is blank.';
  const hasNonObjectJson = parts.some(({ json }) => json !== undefined && !isObject(json));
  return hasNonObjectJson ? 'The json of a toolResult must be a JSON object.' : undefined;
}

function serializeBlock(part: AnswerPart): object {
  const { text } = part;
  if (part.type === 'text') return { text };
  if (part.type === 'reasoning') return { reasoningContent: { reasoningText: { text, signature: part.signature } } };
  return { toolUse: { toolUseId: `tooluse_${part.id}`, name: part.name, input: parseJsonOrText(text) } };
}

function buildMetadata({ usage, serviceTier }: ScriptedAnswer): object {
  const cacheDetails = [
    { ttl: '1h', inputTokens: usage.oneHourCacheWrite },
    { ttl: '5m', inputTokens: usage.cacheWrite - usage.oneHourCacheWrite },
  ].filter(({ inputTokens }) => inputTokens > 0);
  return {
    usage: {
      inputTokens: usage.uncached,
      outputTokens: usage.output,
      cacheReadInputTokens: usage.cacheRead,
      cacheWriteInputTokens: usage.cacheWrite,
      ...(cacheDetails.length > 0 && { cacheDetails }),
      totalTokens: usage.input + usage.output,
    },
    serviceTier: { type: serviceTier },
    metrics: { latencyMs: 0 },
  };
}

type StreamEvent = [type: string, payload: object];

async function buildStreamResponse(answer: ScriptedAnswer): Promise<WireResponse> {
  const [{ EventStreamCodec }, { fromUtf8, toUtf8 }] = await Promise.all([
    import('@smithy/eventstream-codec'),
    import('@smithy/util-utf8'),
  ]);
  const codec = new EventStreamCodec(toUtf8, fromUtf8);
  const events: StreamEvent[] = [
    ['messageStart', { role: 'assistant' }],
    ...answer.parts.flatMap(buildBlockEvents),
    ['messageStop', { stopReason: STOP_REASONS[answer.stop] }],
    ['metadata', buildMetadata(answer)],
  ];
  const chunks = events.map(([type, payload]) =>
    codec.encode({
      headers: {
        ':event-type': { type: 'string', value: type },
        ':content-type': { type: 'string', value: 'application/json' },
        ':message-type': { type: 'string', value: 'event' },
      },
      body: fromUtf8(stringifyJson(payload)),
    }),
  );
  return { status: 200, headers: { 'content-type': 'application/vnd.amazon.eventstream' }, chunks };
}

function buildBlockEvents(part: AnswerPart, contentBlockIndex: number): StreamEvent[] {
  const events = buildDeltas(part).map((delta): StreamEvent => ['contentBlockDelta', { contentBlockIndex, delta }]);
  if (part.type === 'call') {
    const start = { toolUse: { toolUseId: `tooluse_${part.id}`, name: part.name } };
    events.unshift(['contentBlockStart', { contentBlockIndex, start }]);
  }
  return [...events, ['contentBlockStop', { contentBlockIndex }]];
}

function buildDeltas(part: AnswerPart): object[] {
  const words = splitIntoWords(part.text);
  if (part.type === 'text') return words.map((text) => ({ text }));
  if (part.type === 'call') return words.map((input) => ({ toolUse: { input } }));
  return [
    ...words.map((text) => ({ reasoningContent: { text } })),
    { reasoningContent: { signature: part.signature } },
  ];
}

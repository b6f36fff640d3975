/** Request checks that services apply. Each returns a message for the first violation. Each protocol uses a subset. */
import { isObject } from '../core/util/json.ts';
import { type Conversation, type ConversationBlock, filterBlocks, listBlocks } from './conversation.ts';

export type RequestViolation = string | undefined;

export function findFirstDuplicate(values: string[]): string | undefined {
  const uniqueValues = new Set<string>();
  return values.find((value) => uniqueValues.size === uniqueValues.add(value).size);
}

function listIds(type: 'call' | 'result', blocks: ConversationBlock[] = []): string[] {
  return filterBlocks(type, blocks).map((block) => block.id);
}

export function findUnpairedCall({ turns }: Conversation): RequestViolation {
  for (let index = 0; index <= turns.length; index++) {
    const blocks = turns[index]?.blocks ?? [];
    const callIds = listIds('call', turns[index - 1]?.blocks);
    const resultIds = listIds('result', blocks);
    const duplicateId = findFirstDuplicate(callIds) ?? findFirstDuplicate(resultIds);
    if (duplicateId !== undefined) return `Duplicate tool call id "${duplicateId}" in one turn.`;
    const orphanId = resultIds.find((id) => !callIds.includes(id));
    if (orphanId !== undefined) return `The tool result "${orphanId}" has no tool call in the previous turn.`;
    const unpairedCallId = callIds.find((id) => !resultIds.includes(id));
    if (unpairedCallId !== undefined) return `The tool call "${unpairedCallId}" has no result in the next turn.`;
  }
  return undefined;
}

export function findResultAfterText({ turns }: Conversation): RequestViolation {
  const hasResultAfterText = turns.some(({ blocks }) => {
    const lastResultIndex = blocks.findLastIndex((block) => block.type === 'result');
    return filterBlocks('text', blocks.slice(0, lastResultIndex + 1)).length > 0;
  });
  return hasResultAfterText ? 'Tool results must directly follow their calls, before any text.' : undefined;
}

export function findDuplicateCallId(conversation: Conversation): RequestViolation {
  const id = findFirstDuplicate(listIds('call', listBlocks(conversation)));
  return id && `Duplicate tool call id "${id}": ids must be unique in a request.`;
}

export function findInvalidCallId(conversation: Conversation, pattern: RegExp): RequestViolation {
  return findPatternMismatch('tool call id', listIds('call', listBlocks(conversation)), pattern);
}

export function findInvalidToolName(conversation: Conversation, pattern = /^[a-zA-Z0-9_-]{1,64}$/): RequestViolation {
  const names = listBlocks(conversation).flatMap((block) =>
    block.type === 'tool' || block.type === 'call' ? [block.name] : [],
  );
  return findPatternMismatch('tool name', names, pattern);
}

function findPatternMismatch(valueLabel: string, values: string[], pattern: RegExp): RequestViolation {
  const invalidValue = values.map((value) => value ?? '').find((value) => !pattern.test(value));
  return invalidValue === undefined
    ? undefined
    : `The ${valueLabel} "${invalidValue}" does not match ${pattern.source}.`;
}

function findInvalidParameterName({ tools }: Conversation): RequestViolation {
  const names = filterBlocks('tool', tools).flatMap(({ parameters }) => Object.keys(parameters.properties ?? {}));
  return findPatternMismatch('parameter name', names, /^[a-zA-Z0-9_.-]{1,64}$/);
}

export function findDuplicateToolName({ tools }: Conversation): RequestViolation {
  const name = findFirstDuplicate(filterBlocks('tool', tools).map((tool) => tool.name));
  return name && `Duplicate tool name "${name}": names must be unique.`;
}

export function findUnknownForcedTool({ tools, forcedTool }: Conversation): RequestViolation {
  const isOffered = filterBlocks('tool', tools).some((tool) => tool.name === forcedTool);
  return forcedTool === undefined || isOffered ? undefined : `The forced tool "${forcedTool}" is not among the tools.`;
}

export function findMissingMessages({ turns }: Conversation): RequestViolation {
  return turns.length === 0 ? 'At least one message is required.' : undefined;
}

export function findEmptyContent(messages: { content?: { length: number } }[]): RequestViolation {
  const index = messages.findIndex(({ content }) => !content?.length);
  return index < 0 ? undefined : `The content of messages.${index} is empty.`;
}

/** Applies the checks that Converse and Messages have in common. */
export function findBlockViolation(conversation: Conversation, thinkingType: string | undefined): RequestViolation {
  const blocks = listBlocks(conversation);
  if (filterBlocks('text', blocks).some(({ text }) => !text.trim())) return 'A text block is blank.';
  if (filterBlocks('result', blocks).some(({ text, isError }) => isError && !text.trim()))
    return 'An error result is blank.';
  const call = filterBlocks('call', blocks).find(({ input }) => !isObject(input));
  if (call) return `The input of the tool call "${call.id}" must be a JSON object.`;
  const cachePointCount = filterBlocks('cachePoint', blocks).length;
  if (cachePointCount > 4) return `A request may have at most 4 cache points. Found ${cachePointCount}.`;
  if (conversation.forcedTool && thinkingType === 'enabled') {
    return 'Thinking may not be enabled when tool_choice forces tool use.';
  }
  return (
    findDuplicateCallId(conversation) ??
    findDuplicateToolName(conversation) ??
    findInvalidParameterName(conversation) ??
    findResultAfterText(conversation)
  );
}

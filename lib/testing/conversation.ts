import { type Json, type JsonSchema, parseJson, toText } from '../core/util/json.ts';
import type { RecordedTool } from './script.ts';

export type ConversationBlock =
  | ({ type: 'tool' } & RecordedTool)
  | { type: 'text'; text: string }
  | { type: 'reasoning'; text: string; signature: string }
  | { type: 'call'; id: string; name: string; input: Json }
  | { type: 'result'; id: string; text: string; isError: boolean }
  | { type: 'attachment'; mediaType: string; data: string; name?: string }
  | { type: 'cachePoint'; ttl?: string };

export type BlockOfType<Type extends ConversationBlock['type']> = Extract<ConversationBlock, { type: Type }>;

export interface ConversationTurn {
  role: 'user' | 'assistant';
  blocks: ConversationBlock[];
}

/** A protocol-independent request, as returned by `WireProtocol.parseRequest`. */
export interface Conversation {
  model: string;
  stream: boolean;
  tools: ConversationBlock[];
  system: ConversationBlock[];
  turns: ConversationTurn[];
  /** The tool that must be called. If the request requires any tool, this is the last one in `tools`. */
  forcedTool?: string;
  /** The schema of native structured output. */
  schema?: JsonSchema;
  /** The requested tier, where `default` represents each service's name for its default tier. */
  serviceTier?: string;
  /** The TTL of the whole request, in a protocol that has no cache points. */
  cacheTtl?: string;
}

export function filterBlocks<Type extends ConversationBlock['type']>(
  type: Type,
  blocks: ConversationBlock[],
): BlockOfType<Type>[] {
  return blocks.filter((block): block is BlockOfType<Type> => block.type === type);
}

export function listBlocks({ tools, system, turns }: Conversation): ConversationBlock[] {
  return [...tools, ...system, ...turns.flatMap((turn) => turn.blocks)];
}

export function getBlockText(block: ConversationBlock): string {
  if (block.type === 'tool') return `${block.name} ${block.description} ${toText(block.parameters)}`;
  if (block.type === 'call') return `${block.name} ${toText(block.input)}`;
  return 'text' in block ? block.text : '';
}

export function joinTextBlocks(blocks: ConversationBlock[]): string {
  return filterBlocks('text', blocks).map(getBlockText).join('\n');
}

export function createToolBlock(
  name: string,
  description: string | null | undefined,
  parameters: unknown,
): ConversationBlock {
  return { type: 'tool', name, description: description ?? '', parameters: (parameters ?? {}) as JsonSchema };
}

export function getLastToolName(tools: ConversationBlock[]): string | undefined {
  return filterBlocks('tool', tools).at(-1)?.name;
}

/** Merges adjacent turns with the same role, for services that treat them as a single turn. */
export function mergeAdjacentTurns(turns: ConversationTurn[]): ConversationTurn[] {
  const mergedTurns: ConversationTurn[] = [];
  for (const { role, blocks } of turns) {
    const previousTurn = mergedTurns.at(-1);
    if (previousTurn?.role === role) previousTurn.blocks.push(...blocks);
    else mergedTurns.push({ role, blocks: [...blocks] });
  }
  return mergedTurns;
}

export function parseJsonOrText(text: string): Json {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

import type {
  AssistantMessage,
  AssistantPart,
  CallPart,
  FilePart,
  Message,
  TextPart,
  ToolMessage,
  UserPart,
} from '../core/messages/messages.ts';
import { computeHash } from '../core/util/hash.ts';
import { isObject } from '../core/util/json.ts';
import type { ModelCapabilities } from './capabilities.ts';
import { getFileClass, type LoadedFile } from './files.ts';

export interface TurnToolResult {
  callId: string;
  text: string;
  isError: boolean;
}

export interface UserTurn {
  role: 'user';
  /** One result for each call of the previous turn. They are sent before `parts`. */
  results: TurnToolResult[];
  /** Files are always followed by text, which Converse requires with a document and before a cache point. */
  parts: (TextPart | LoadedFile)[];
}

export interface AssistantTurn {
  role: 'assistant';
  parts: AssistantPart[];
}

/** Roles alternate, the first and last turn have role `user`, and no turn is empty. */
export type HistoryTurn = UserTurn | AssistantTurn;

/**
 * A server accepts any call id that it issued, but may reject ids from other servers that do not match this pattern.
 */
const PORTABLE_ID_PATTERN = /^[\w-]{1,40}$/;
const NO_REPLY_PART: AssistantPart = { type: 'text', text: '(no reply)' };
const CONTINUE_PART: TextPart = { type: 'text', text: 'Continue.' };
const ATTACHMENT_PLACEHOLDER_PART: TextPart = { type: 'text', text: '(attached)' };
const OMITTED_FILE_PART: TextPart = { type: 'text', text: '(A file was attached here. It can no longer be shown.)' };
const NOT_RUN_RESULT = { text: 'This call did not run.', isError: true };

/**
 * Converts `messages` to turns that the model accepts. A turn depends only on earlier messages, so the prefix is stable
 * between requests.
 */
export function normalizeHistory(
  messages: Message[],
  modelId: string,
  capabilities: ModelCapabilities,
  files: Map<FilePart, LoadedFile>,
): HistoryTurn[] {
  const normalizeId = createIdNormalizer(capabilities.callIdPattern);
  let userTurn: UserTurn = { role: 'user', results: [], parts: [] };
  const turns: HistoryTurn[] = [userTurn];

  function addReply(parts: AssistantPart[], results: ToolMessage['results'] = []): void {
    const calls = parts.filter((part) => part.type === 'call');
    userTurn = {
      role: 'user',
      results: calls.map((call, callIndex) => normalizeResult(call, results[callIndex] ?? NOT_RUN_RESULT)),
      parts: [],
    };
    turns.push({ role: 'assistant', parts }, userTurn);
  }

  for (const [index, message] of messages.entries()) {
    if (message.role === 'assistant') {
      const nextMessage = messages[index + 1];
      addReply(
        normalizeAssistantParts(message, modelId, normalizeId),
        nextMessage?.role === 'tool' ? nextMessage.results : [],
      );
    } else if (message.role === 'user') {
      const parts = normalizeUserParts(message.parts, files);
      if (userTurn.results.length > 0 && !parts.every((part) => canFollowResults(part, capabilities)))
        addReply([NO_REPLY_PART]);
      userTurn.parts.push(...parts);
    }
  }
  return turns.map((turn) => (isEmptyUserTurn(turn) ? { role: 'user', results: [], parts: [CONTINUE_PART] } : turn));
}

export function omitReasoning(turns: HistoryTurn[]): HistoryTurn[] {
  return turns.map((turn) =>
    turn.role === 'user' ? turn : { ...turn, parts: turn.parts.filter((part) => part.type !== 'reasoning') },
  );
}

export function hasReasoning(turn: HistoryTurn): boolean {
  return turn.role === 'assistant' && turn.parts.some((part) => part.type === 'reasoning');
}

/** Replaces lone surrogates, which truncation can produce and some providers reject as invalid JSON. */
export function toWellFormedText(text: string): string {
  return text.replace(/\p{Surrogate}/gu, '\uFFFD');
}

function canFollowResults(
  part: TextPart | LoadedFile,
  { allowsTextAfterResults, allowsDocumentsAfterResults }: ModelCapabilities,
): boolean {
  return (
    allowsTextAfterResults && (allowsDocumentsAfterResults || part.type === 'text' || getFileClass(part) === 'image')
  );
}

function isEmptyUserTurn(turn: HistoryTurn): boolean {
  return turn.role === 'user' && turn.results.length + turn.parts.length === 0;
}

function normalizeUserParts(parts: UserPart[], files: Map<FilePart, LoadedFile>): UserTurn['parts'] {
  const normalizedParts = parts.flatMap((part): UserTurn['parts'] => {
    if (part.type === 'file') return [files.get(part) ?? OMITTED_FILE_PART];
    return part.text.trim() ? [{ type: 'text', text: toWellFormedText(part.text) }] : [];
  });
  return normalizedParts.at(-1)?.type === 'file' ? [...normalizedParts, ATTACHMENT_PLACEHOLDER_PART] : normalizedParts;
}

function normalizeAssistantParts(
  message: AssistantMessage,
  modelId: string,
  normalizeId: IdNormalizer,
): AssistantPart[] {
  const isSameModel = message.model === modelId;
  const parts = message.parts.flatMap((part): AssistantPart[] => {
    if (part.type === 'reasoning') return isSameModel ? [part] : [];
    const replay = isSameModel ? part.replay : undefined;
    if (part.type === 'text')
      return part.text.trim() ? [{ type: 'text', text: toWellFormedText(part.text), replay }] : [];
    const name = part.name.replace(/[^\w-]/g, '_').slice(0, 64) || '_';
    return [
      {
        type: 'call',
        id: normalizeId(part.id, isSameModel),
        name,
        input: isObject(part.input) ? part.input : {},
        replay,
      },
    ];
  });
  // Providers reject reasoning that no text or call follows.
  while (parts.at(-1)?.type === 'reasoning') parts.pop();
  return parts.length > 0 ? parts : [NO_REPLY_PART];
}

function normalizeResult(call: CallPart, { text, isError }: ToolMessage['results'][number]): TurnToolResult {
  const placeholder = isError ? 'The call failed.' : '(no output)';
  return { callId: call.id, text: text.trim() ? toWellFormedText(text) : placeholder, isError };
}

type IdNormalizer = (id: string, isSameModel: boolean) => string;

function createIdNormalizer(idPattern: RegExp): IdNormalizer {
  const usedIds = new Set<string>();
  return (id, isSameModel) => {
    let normalizedId = isSameModel || PORTABLE_ID_PATTERN.test(id) ? id : '';
    // Every provider accepts an id of nine alphanumeric characters.
    while (!idPattern.test(normalizedId) || usedIds.has(normalizedId))
      normalizedId = computeHash(`${usedIds.size}:${normalizedId}`).slice(0, 9);
    usedIds.add(normalizedId);
    return normalizedId;
  };
}

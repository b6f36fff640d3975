/** Detects a server that dropped part of a prompt and still responded with status 200. */
import type { Completion, ModelConnection, RequestPlan } from './adapter.ts';
import type { HistoryTurn } from './history.ts';

/** Matches the segments that tokenizers first split a text into. Each segment becomes at least one token. */
const PRETOKEN_PATTERN = /[^\s\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}{1,3}|[^\s\p{L}\p{N}]+/gu;
/** Allows for tokenizers that merge some adjacent segments. */
const MIN_TOKENS_PER_PRETOKEN = 0.8;
/** Some gateways report an estimate from the length of the text. */
const ESTIMATED_CHARS_PER_TOKEN = 4;
/** A lower bound on any server's context window, so a prompt with fewer tokens was not truncated. */
const MIN_CONTEXT_TOKENS = 256;
/** Identifies Ollama over the Responses and Messages APIs, whose responses do not identify the server. */
const OLLAMA_PORT = '11434';

/** Describes the evidence that the server did not process all of `plan`, or returns undefined if there is none. */
export async function findInputTruncation(
  plan: RequestPlan,
  { tokens, isOllama }: Completion,
  connection: ModelConnection,
): Promise<string | undefined> {
  const { baseUrl } = plan.config;
  // A provider's own endpoint rejects a prompt that is too long.
  if (!baseUrl || connection.scriptedUrl) return undefined;
  if (isOllama || URL.parse(baseUrl)?.port === OLLAMA_PORT) {
    const { findOllamaTruncation } = await import('./adapters/ollama.ts');
    const evidence = await findOllamaTruncation(plan, tokens, connection);
    if (evidence) return evidence;
  }
  return compareTokenCount(plan, tokens.inputTokens);
}

function compareTokenCount({ system = '', turns }: RequestPlan, inputTokens: number): string | undefined {
  // A count of 0 means that usage was not reported.
  if (inputTokens === 0) return undefined;
  const minTokenCount = [system, ...turns.flatMap(listTexts)].reduce((sum, text) => sum + countMinTokens(text), 0);
  return minTokenCount > Math.max(inputTokens, MIN_CONTEXT_TOKENS)
    ? `it counted ${inputTokens} tokens in a prompt of at least ${Math.floor(minTokenCount)}`
    : undefined;
}

function countMinTokens(text: string): number {
  return (
    Math.min(text.match(PRETOKEN_PATTERN)?.length ?? 0, text.length / ESTIMATED_CHARS_PER_TOKEN) *
    MIN_TOKENS_PER_PRETOKEN
  );
}

/** Excludes tools, files and model replies, whose size depends on the chat template: some omit earlier reasoning. */
function listTexts(turn: HistoryTurn): string[] {
  if (turn.role !== 'user') return [];
  return [...turn.results, ...turn.parts.filter((part) => part.type === 'text')].map(({ text }) => text);
}

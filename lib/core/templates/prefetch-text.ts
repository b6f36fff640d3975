import { type Json, stringifyJson } from '../util/json.ts';
import { truncateText } from '../util/text.ts';
import { INPUT_DATA_INSTRUCTION, wrapInputData } from './input-data.ts';

/** The arguments only identify a call, and may contain an input that is too large for the prompt. */
const MAX_ARGUMENTS_CHARS = 1000;
const INTRODUCTION = 'These tool calls have already been made for you:';
const CALL_PATTERN = /^<input_data call="c\d+" tool="[^"]*"( error)?>.*\nResult: ([\s\S]*?)<\/input_data>$/gm;

interface PrefetchedResult {
  text: string;
  isError: boolean;
}

/**
 * Formats prefetched calls for a user message. An assistant message with tool calls would lack the reasoning
 * signatures that some providers require. The arguments may come from an alert, so they are also inside the data tags.
 */
export function formatPrefetchText(
  calls: (PrefetchedResult & { id: string; tool: string; input: Json })[],
  notes: string[],
): string {
  const elements = calls.map(({ id, tool, input, text, isError }) =>
    wrapInputData(
      `${truncateText(stringifyJson(input), MAX_ARGUMENTS_CHARS)}\nResult: ${text}`,
      ` call="${id}" tool=${stringifyJson(tool)}${isError ? ' error' : ''}`,
    ),
  );
  return [...(calls.length > 0 ? [INTRODUCTION, ...elements, INPUT_DATA_INSTRUCTION] : []), ...notes].join('\n');
}

/** Returns the results that {@link formatPrefetchText} placed in `messageText`. */
export function parsePrefetchText(messageText: string): PrefetchedResult[] {
  return [...messageText.matchAll(CALL_PATTERN)].map(([, error, text = '']) => ({ text, isError: Boolean(error) }));
}

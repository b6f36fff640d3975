import type { HistoryTurn } from '../history.ts';

/** Whitespace and escapes, which differ between a text and its copy in a JSON string. */
const WHITESPACE_AND_ESCAPES_PATTERN = /\\+[nrt]?|\s+/g;

/**
 * Returns a function that checks whether a part of a reply is a copy from the user's messages or the tool results in
 * `turns`. Markup that a model copies is untrusted data, since it may originate in a ticket or a web page.
 */
export function createQuotationCheck(turns: HistoryTurn[]): (text: string) => boolean {
  let input: string | undefined;
  return (text) => {
    input ??= turns.flatMap(listInputTexts).join('\0').replace(WHITESPACE_AND_ESCAPES_PATTERN, '');
    return input.includes(text.replace(WHITESPACE_AND_ESCAPES_PATTERN, ''));
  };
}

function listInputTexts(turn: HistoryTurn): string[] {
  if (turn.role !== 'user') return [];
  return [...turn.results, ...turn.parts.filter((part) => part.type === 'text')].map(({ text }) => text);
}

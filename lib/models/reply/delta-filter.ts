import type { ModelConnection } from '../adapter.ts';
import type { PlannedRequest } from '../plan.ts';
import { CITATION_PREFIXES, hasCitations } from './citations.ts';
import { HARMONY_PREFIXES } from './harmony.ts';
import { createQuotationCheck } from './quotation.ts';
import { CALL_MARKERS } from './text-calls.ts';
import {
  findOpenedPair,
  findThinkingEnd,
  getThinkingTags,
  mayBeTagInProse,
  PROSE_LOOKAHEAD_CHARS,
  type TagPair,
  UNMARKED_THINKING_MODEL_PATTERN,
} from './thinking-tags.ts';

/** Unmarked calls, written without whitespace or a code fence. */
const JSON_CALL_PREFIXES = [
  'name"',
  'tool',
  'function',
  'arguments"',
  'parameters"',
  'recipient_name"',
  'type":"function"',
  'type":"tool_use"',
].map((key) => `{"${key}`);
/** More than the longest tag or marker, with the whitespace and fence that may precede it. */
const LOOKAHEAD_CHARS = 100;

export interface DeltaFilter extends Pick<ModelConnection, 'onDelta' | 'onReasoning'> {
  /** Emits the part of the normalized reply's `text` that has not been emitted yet. */
  flushText(text: string): void;
}

/**
 * Forwards streamed text to `onDelta` only while normalization cannot remove it. Leading thinking is skipped. After any
 * other markup, text is buffered until `flushText`, so that only `normalizeReply` interprets it.
 */
export function createDeltaFilter({ plan, toAnswer }: PlannedRequest, onDelta?: (text: string) => void): DeltaFilter {
  if (!onDelta) return { flushText: () => {} };
  const pairs = getThinkingTags(plan.config.id);
  const isQuoted = createQuotationCheck(plan.turns);
  // A tag that occurs in the input may be a quotation, so its block is buffered instead of skipped.
  const skippedPairs = pairs.filter((pair) => !pair.some(isQuoted));
  const toolNames = plan.tools.map(({ name }) => name);
  // A marker that starts with a letter would delay the end of many words.
  const markers = [
    ...pairs.flat(),
    ...(toolNames.length > 0 ? CALL_MARKERS.filter((marker) => /^\W/.test(marker)) : []),
    ...(hasCitations(plan) ? CITATION_PREFIXES : []),
  ].map((marker) => marker.toLowerCase());
  const markerPattern = new RegExp(markers.map((marker) => RegExp.escape(marker)).join('|'), 'i');
  const callPrefixes =
    toolNames.length > 0
      ? [
          ...JSON_CALL_PREFIXES,
          'functools[',
          '<tool>',
          '<function>',
          ...toolNames.flatMap((name) => [`${name}(`, `${name}{`, `${name}[`]),
        ]
      : [];
  const markupPrefixes = [...HARMONY_PREFIXES, 'analysis', 'to=functions.', ...callPrefixes];

  let openPair: TagPair | undefined;
  let mayStartInThinking = UNMARKED_THINKING_MODEL_PATTERN.test(plan.config.id);
  let hasSkippedThinking = false;
  // An answer constrained by a provider's schema must first be converted to the user's schema by `toAnswer`.
  let isBuffering = toAnswer !== undefined;
  let pendingText = '';
  let emittedText = '';

  /** Removes leading thinking from `pendingText`, and returns whether the text that follows it has begun. */
  const skipThinking = (): boolean => {
    for (;;) {
      if (hasSkippedThinking && !openPair) pendingText = pendingText.trimStart();
      openPair ??= findOpenedPair(pendingText.trimStart(), skippedPairs);
      if (!openPair) return pendingText !== '';
      const end = findThinkingEnd(pendingText, openPair);
      if (end === undefined || end + PROSE_LOOKAHEAD_CHARS > pendingText.length) {
        pendingText = pendingText.slice(-LOOKAHEAD_CHARS);
        return false;
      }
      isBuffering = mayBeTagInProse(pendingText, openPair, end);
      if (isBuffering) return false;
      pendingText = pendingText.slice(end);
      [openPair, mayStartInThinking, hasSkippedThinking] = [undefined, false, true];
    }
  };

  const mayStartCall = (): boolean => {
    const normalizedPrefix = pendingText.slice(0, LOOKAHEAD_CHARS).replace(/^\s*(`{1,3}\w*)?\s*\[?|\s/g, '');
    isBuffering = pendingText.length > LOOKAHEAD_CHARS && !normalizedPrefix;
    isBuffering ||= markupPrefixes.some((prefix) => normalizedPrefix.startsWith(prefix));
    return isBuffering || markupPrefixes.some((prefix) => prefix.startsWith(normalizedPrefix));
  };

  /** Returns the index in `pendingText` at which a marker starts, or may start once more text arrives. */
  const findMarkerIndex = (): number => {
    const index = pendingText.search(markerPattern);
    isBuffering = index >= 0;
    if (isBuffering) return index;
    for (let start = Math.max(0, pendingText.length - LOOKAHEAD_CHARS); start < pendingText.length; start++) {
      const tail = pendingText.slice(start).toLowerCase();
      if (markers.some((marker) => marker.startsWith(tail))) return start;
    }
    return pendingText.length;
  };

  return {
    onDelta(text) {
      if (isBuffering || !text) return;
      pendingText += text;
      // Whitespace cannot change the filter's state, so rescanning `pendingText` for it is unnecessary.
      if (!emittedText && !text.trim()) return;
      if (!emittedText && (!skipThinking() || mayStartCall())) return;
      const readyText = pendingText.slice(0, findMarkerIndex());
      if (!emittedText && !readyText.trim()) return;
      if (mayStartInThinking) {
        isBuffering = true;
        return;
      }
      pendingText = pendingText.slice(readyText.length);
      emittedText += readyText;
      if (readyText) onDelta(readyText);
    },
    onReasoning() {
      mayStartInThinking = false;
    },
    flushText(text) {
      // Text that was emitted before an unmatched closing tag cannot be retracted.
      const remainingText = text.startsWith(emittedText) ? text.slice(emittedText.length) : text;
      if (remainingText) onDelta(remainingText);
    },
  };
}

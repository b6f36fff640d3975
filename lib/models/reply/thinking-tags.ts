/** Parses tag-delimited reasoning in reply text, for servers that do not return it in a separate field. */

/** An opening and a closing tag. */
export type TagPair = readonly [open: string, close: string];

const COMMON_TAG_PAIRS: TagPair[] = [
  ['<think>', '</think>'],
  ['<thinking>', '</thinking>'],
  ['<seed:think>', '</seed:think>'],
  ['<mm:think>', '</mm:think>'],
  ['[THINK]', '[/THINK]'],
  ['◁think▷', '◁/think▷'],
  ['<|channel>thought', '<channel|>'],
];

/** Prompts often request tags with these names, so they apply only to the models that use them for thinking. */
const TAG_PAIRS_BY_MODEL: [RegExp, TagPair][] = [
  [/gemini|gemma|exaone/i, ['<thought>', '</thought>']],
  [/gpt-oss/i, ['<reasoning>', '</reasoning>']],
];

/** The chat templates of these models put `<think>` in the prompt, so their reply has no opening tag. */
export const UNMARKED_THINKING_MODEL_PATTERN =
  /^compatible\/.*(\br1\b|qwq|thinking|qwen-?3\.[5-9]|glm-?(4\.7|5)|minimax|nemotron)/i;

/** Matches a fenced block, inline code or a single-line string. A tag inside a match is treated as quoted. */
const QUOTED_TEXT_PATTERN = /^ {0,8}(?<fence>```|~~~)[\s\S]*?^ {0,8}\k<fence>|`[^`\n]*`|(?<!\\)"(?:[^"\\\n]|\\.)*"/;
const CONTEXT_CHARS = 16;
/** The number of characters after a closing tag that determine whether the tag is part of prose. */
export const PROSE_LOOKAHEAD_CHARS = 2;

interface ThinkingOptions {
  pairs: TagPair[];
  /** Whether the reply is known to start inside its thinking, with no opening tag. */
  startsInThinking: boolean;
  /** Whether the model's input contains `text`. */
  isQuoted(text: string): boolean;
}

export function getThinkingTags(modelId: string): TagPair[] {
  return [...COMMON_TAG_PAIRS, ...TAG_PAIRS_BY_MODEL.filter(([model]) => model.test(modelId)).map(([, pair]) => pair)];
}

/** Returns the pair whose opening tag `text` starts with. */
export function findOpenedPair(text: string, pairs: TagPair[]): TagPair | undefined {
  return pairs.find(([openingTag]) => isSameTag(text.slice(0, openingTag.length), openingTag));
}

/** Returns the index after the pair's closing tag, or undefined if the tag is missing or only in inline code. */
export function findThinkingEnd(text: string, [, closingTag]: TagPair, start = 0): number | undefined {
  const tag = RegExp.escape(closingTag);
  const pattern = new RegExp(`(?<!\`)${tag}|${tag}(?!\`)`, 'gi');
  pattern.lastIndex = start;
  return pattern.test(text) ? pattern.lastIndex : undefined;
}

/** Whether the adjacent characters indicate that the closing tag that ends at `end` may be quoted or part of prose. */
export function mayBeTagInProse(text: string, [, closingTag]: TagPair, end: number): boolean {
  return isTagInProse(text, end - closingTag.length, end) || /["`]/.test(text.charAt(end));
}

/**
 * Returns the index after the first closing tag that is neither quoted nor part of prose, or undefined if there
 * is none before the next block.
 */
function findUnquotedEnd(text: string, [openingTag, closingTag]: TagPair, start: number): number | undefined {
  const pattern = new RegExp(
    `${QUOTED_TEXT_PATTERN.source}|^(?<open>${RegExp.escape(openingTag)})|${RegExp.escape(closingTag)}`,
    'gim',
  );
  pattern.lastIndex = start;
  for (const { 0: token, index, groups } of text.matchAll(pattern)) {
    if (groups?.open) break;
    const end = index + token.length;
    // A tag at the end of a line closes the block, even if the reasoning ends with a colon or a space.
    if (isSameTag(token, closingTag) && (/[\r\n]/.test(text.charAt(end)) || !isTagInProse(text, index, end)))
      return end;
  }
  return undefined;
}

/**
 * Removes thinking from `text`: a leading block, closed or not; a closed block that starts a line; and everything
 * before a closing tag whose opening tag the chat template put in the prompt. Quoted tags are preserved.
 */
export function removeThinking(text: string, { pairs, startsInThinking, isQuoted }: ThinkingOptions): string {
  const tags = pairs.flat().map((tag) => RegExp.escape(tag));
  const tagPattern = new RegExp(`${QUOTED_TEXT_PATTERN.source}|(?<tag>${tags.join('|')})`, 'gim');
  let answer = '';
  let segmentStart = 0;
  let hasOpeningTag = false;
  for (let match = tagPattern.exec(text); match; match = tagPattern.exec(text)) {
    const tag = match.groups?.tag;
    if (!tag) continue;
    const pair = findOpenedPair(tag, pairs);
    const tagEnd = tagPattern.lastIndex;
    let end: number | undefined;
    if (pair) {
      const isLeading = !answer && !text.slice(segmentStart, match.index).trimStart();
      // "<think> is a tag" is prose that mentions the tag.
      const isProse = /^ \p{Ll}/u.test(text.slice(tagEnd));
      const precedingText = text.slice(Math.max(segmentStart, match.index - CONTEXT_CHARS), match.index);
      if (!isLeading && !isBlockStart(precedingText)) {
        hasOpeningTag ||= !(startsInThinking && isProse);
        continue;
      }
      // Only the first block is searched past its first closing tag, which keeps the total time linear.
      end = (hasOpeningTag ? undefined : findUnquotedEnd(text, pair, tagEnd)) ?? findThinkingEnd(text, pair, tagEnd);
      hasOpeningTag = true;
      if (end === undefined) return isLeading && !isProse ? '' : answer + text.slice(segmentStart);
      // Always remove an empty block, even if the prompt contains it: a model emits one when it does not reason.
      const isEmptyBlock = !text.slice(tagEnd, end - pair[1].length).trim();
      if (!isEmptyBlock && isQuoted(text.slice(match.index, end))) {
        tagPattern.lastIndex = end;
        continue;
      }
      if (!isLeading) answer += text.slice(segmentStart, match.index);
    } else {
      if (hasOpeningTag || isTagInProse(text, match.index, tagEnd)) continue;
      hasOpeningTag = true;
      if (!startsInThinking && isQuoted(tag)) continue;
      end = tagEnd;
    }
    segmentStart = text.length - text.slice(end).trimStart().length;
    tagPattern.lastIndex = segmentStart;
  }
  return answer + text.slice(segmentStart);
}

function isSameTag(left: string, right: string): boolean {
  return left.toLowerCase() === right.toLowerCase();
}

/** Whether `precedingText` ends at a line start and not after a colon, which marks the block as an example. */
function isBlockStart(precedingText: string): boolean {
  return /(^|\n)$/.test(precedingText) && !/:\s*$/.test(precedingText);
}

/** Whether the closing tag from `start` to `end` is part of prose or markup, as in "It ends with </think> and". */
function isTagInProse(text: string, start: number, end: number): boolean {
  const precedingText = text.slice(Math.max(0, start - CONTEXT_CHARS), start);
  const followingText = text.slice(end, end + PROSE_LOOKAHEAD_CHARS);
  const isInSentence = /[^\s.!?。] $|:\s*$|['(“]$/.test(precedingText) || /^[.,;:)'”]/.test(followingText);
  const isSentenceStart = /(^|\s)$/.test(precedingText) && /^ \p{Ll}/u.test(followingText);
  // Markdown's emphasis, table cell or indented code, or an HTML element.
  const isFormatted =
    /[*_|]{2}/.test(precedingText.slice(-1) + followingText.charAt(0)) ||
    followingText === '</' ||
    /\n( {4}|\t)$/.test(precedingText);
  return isInSentence || isSentenceStart || isFormatted;
}

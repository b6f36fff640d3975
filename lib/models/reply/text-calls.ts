/** Parses tool calls in reply text, in a chat template's syntax, for servers that do not parse them. */

import { JSON_TOKEN_PATTERN, tokenizeJson, tryParseLooseJson, tryParseTokens } from '../../core/messages/loose-json.ts';
import type { CallPart } from '../../core/messages/messages.ts';
import { isObject, type Json, type JsonObject, tryParseJson } from '../../core/util/json.ts';

/** Markers that unambiguously start a call or a list of calls. */
export const CALL_MARKERS = [
  ...[
    '<tool_call>',
    '<tool_calls>',
    '<function_call>',
    '<function_calls>',
    '<TOOLCALL>',
    '<function=',
    '<invoke name=',
  ],
  ...['<seed:tool_call>', '<minimax:tool_call>', '[TOOL_CALLS]', '[TOOL_REQUEST]', 'functools[', '```tool_'],
  ...['<tool_use>', ']<]minimax[>[', '<longcat_tool_call>', '<|action_start|>', '<|START_ACTION|>'],
  ...['<|python_tag|>', '<|python_start|>', '<|tool_call', '<|tool▁call', '<｜tool▁call', '<|DSML|', '<｜DSML｜'],
];
const CALL_MARKER_PATTERN = CALL_MARKERS.map((marker) => RegExp.escape(marker)).join('|');

/** Matches the delimiters around and between calls. */
const DELIMITER_PATTERN = new RegExp(
  `(?:${[
    /[\s;]/,
    /<\/?(?:\w+:|longcat_|[|｜]DSML[|｜])?(?:tool_?calls?|tool_use|tools?|function(?:_calls?)?)>/,
    /<\|(?:action_(?:start|end)|(?:start|end)_action|plugin)\|>/,
    /<[|｜](?:tool[_▁][\w▁]{1,30}|python_\w+|eo[mt]_id|im_end|end▁of▁sentence)[|｜]>/,
    /\[(?:TOOL_CALLS|(?:END_)?TOOL_REQUEST)\]|functools(?=\[)/,
    /```(?:json|xml|tool_\w+)?/,
  ]
    .map(({ source }) => source)
    .join('|')})*`,
  'iy',
);

/** Patterns that capture a tool name that is followed by JSON arguments. */
const JSON_CALL_HEADER_PATTERNS = [
  // Llama 3.1
  /<function=([\w.-]+)>\s*(?=\{)/y,
  // DeepSeek V3 and R1
  /function<[|｜]tool▁sep[|｜]>([\w.-]+)\s*```(?:json)?\s*/y,
  // DeepSeek V3.1
  /([\w.-]+)<[|｜]tool▁sep[|｜]>\s*/y,
  // Kimi K2
  /(?:functions\.)?([\w.-]+):\d+\s*<\|tool_call_argument_begin\|>\s*/y,
  // Mistral
  /([\w.-]+)(?:\[CALL_ID\]\w+)?(?:\[ARGS\]\s*|(?=\{))/y,
];

/** A parameter's `value` is raw text, unless `isString` is `false`. */
const XML_SYNTAXES = [
  // Qwen3-Coder and Seed
  {
    open: /<function=([\w.-]+)>/y,
    parameter: /\s*<parameter=(?<name>[^>]+)>\n?(?<value>.*?)\n?<\/parameter>/sy,
    close: /\s*<\/function>/y,
  },
  // MiniMax, and DeepSeek V3.2 and later
  {
    open: /<(?:[|｜]DSML[|｜])?invoke name="([\w.-]+)">/y,
    parameter:
      /\s*<(?:[|｜]DSML[|｜])?parameter name="(?<name>[^"]+)"(?: string="(?<isString>\w+)")?>(?<value>.*?)<\/(?:[|｜]DSML[|｜])?parameter>/sy,
    close: /\s*<\/(?:[|｜]DSML[|｜])?invoke>/y,
  },
  // GLM
  {
    open: /([\w.-]+)(?=\s*<(?:arg_key|\/tool_call)>)/y,
    parameter: /\s*<arg_key>(?<name>[^<]+)<\/arg_key>\s*<arg_value>(?<value>.*?)<\/arg_value>/sy,
    close: /\s*<\/tool_call>/y,
  },
];

const UNMARKED_CALL_START_PATTERN =
  /^\s*(?:```\w*\s*)?(?:\[\s*)?(?<json>\{\s*"name":\s*"(?<name>[\w.-]+)",\s*"(?:arguments|parameters)":.*)/s;
const ARGUMENT_KEYS = ['arguments', 'parameters', 'args', 'input'];
const NAME_KEYS = ['name', 'tool', 'tool_name', 'function', 'recipient_name'];
const WRAPPER_KEYS = ['tool_calls', 'tool_call', 'function_call'];
/** Matches a name on the line before JSON (GLM-4, Functionary, ReAct). It is not run, since it may be a heading. */
const AMBIGUOUS_CALL_START_PATTERN = /^\s*(?:>>>|Action: ?)?([\w.-]+)\n(?:Action Input: ?)?\{/;

export interface TextCalls {
  calls: CallPart[];
  /** The JSON that the calls were read from, if it has no marker and so may be an answer instead. */
  unmarkedJson?: Json;
}

/** Parses `text` as a sequence of calls. Returns undefined if it has other content or an incomplete call. */
export function parseTextCalls(text: string): TextCalls | undefined {
  const scanner = new Scanner(text);
  const calls: CallPart[] = [];
  const values: Json[] = [];
  const isMarked = startsWithCallMarker(text);
  for (scanner.readPattern(DELIMITER_PATTERN); !scanner.isAtEnd(); scanner.readPattern(DELIMITER_PATTERN)) {
    let parsedCalls = readCallWithHeader(scanner) ?? readXmlCall(scanner) ?? readPythonCalls(scanner);
    if (!parsedCalls) {
      const value = tryParseLooseJson(scanner.readBrackets());
      // Only a marker distinguishes a call with no arguments from any other object that has a name.
      const isNameOnly = isMarked && isObject(value) && Object.keys(value).length === 1;
      parsedCalls = isNameOnly && value.name ? createCalls(value.name, {}) : toCalls(value);
      values.push(value ?? null);
    }
    if (parsedCalls.length === 0) return undefined;
    for (const call of parsedCalls) calls.push(call);
  }
  if (calls.length === 0) return undefined;
  return { calls, unmarkedJson: values.length === 1 && !isMarked ? values[0] : undefined };
}

/** Returns `text` from its first call marker, without the code fence that a model may put around a quotation. */
export function extractCallMarkup(text: string): string {
  const index = Math.max(0, text.search(CALL_MARKER_PATTERN));
  return text
    .slice(index)
    .trim()
    .replace(/^```(?:json|xml)?\s|```$/g, '');
}

/** Ignores a marker that is followed by two words, since it is then part of prose. */
function startsWithCallMarker(text: string): boolean {
  return new RegExp(`^\\s*(?:${CALL_MARKER_PATTERN})(?! \\w+ \\w)`).test(text);
}

/**
 * Whether `text`, which `parseTextCalls` did not accept, is a malformed call of one of `toolNames` and not an answer.
 */
export function isMalformedCall(text: string, toolNames: string[]): boolean {
  if (startsWithCallMarker(text)) return true;
  // Matches a list of Python calls with a positional argument or an invalid escape.
  const [, listedName = ''] = /^\s*\[([\w.-]+)\(/.exec(text) ?? [];
  if (toolNames.includes(listedName) && text.trimEnd().endsWith(')]')) return true;
  const [, ambiguousName = ''] = AMBIGUOUS_CALL_START_PATTERN.exec(text) ?? [];
  if (toolNames.includes(ambiguousName) && text.trimEnd().endsWith('}')) return true;
  const { name = '', json = '' } = UNMARKED_CALL_START_PATTERN.exec(text)?.groups ?? {};
  if (toolNames.includes(name)) return tryParseLooseJson(new Scanner(json).readBrackets()) === undefined;
  return parseTrailingCalls(text)?.calls.every((call) => toolNames.includes(call.name)) ?? false;
}

/** Parses the calls that follow prose in `text`, from a marker at the start of a line or sentence to the end. */
function parseTrailingCalls(text: string): TextCalls | undefined {
  const index = text.search(new RegExp(`(?<=\\n|[.!?。] ?)(?:${CALL_MARKER_PATTERN})`));
  const isFenced = text.slice(0, index).split('```').length % 2 === 0;
  return index < 0 || isFenced ? undefined : parseTextCalls(text.slice(index));
}

class Scanner {
  readonly #text: string;
  index = 0;

  constructor(text: string) {
    this.#text = text;
  }

  isAtEnd(): boolean {
    return this.index === this.#text.length;
  }

  /** Advances past the sticky `pattern`, if it matches at `index`. */
  readPattern(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.index;
    const match = pattern.exec(this.#text) ?? undefined;
    if (match) this.index = pattern.lastIndex;
    return match;
  }

  /** Advances past the bracket at `index` and its closing bracket. Returns '' if either is missing. */
  readBrackets(): string {
    const start = this.index;
    if (!this.readPattern(/(?=[{[(])/y)) return '';
    let depth = 0;
    for (const { 0: token, index } of this.#text.slice(start).matchAll(JSON_TOKEN_PATTERN)) {
      if (/^[{[(]$/.test(token)) depth++;
      if (!/^[}\])]$/.test(token) || --depth > 0) continue;
      this.index = start + index + 1;
      return this.#text.slice(start, this.index);
    }
    return '';
  }
}

// Each reader returns undefined if its syntax does not start at the scanner's index, and no calls if it is malformed.

function readCallWithHeader(scanner: Scanner): CallPart[] | undefined {
  for (const header of JSON_CALL_HEADER_PATTERNS) {
    const name = scanner.readPattern(header)?.[1];
    if (!name) continue;
    const input = tryParseLooseJson(scanner.readBrackets());
    scanner.readPattern(/\s*<\/function>/y);
    return createCalls(name, input);
  }
  return undefined;
}

/** Parameter values remain strings. They are parsed later wherever the tool's schema does not allow a string. */
function readXmlCall(scanner: Scanner): CallPart[] | undefined {
  for (const { open: openingPattern, parameter: parameterPattern, close: closingPattern } of XML_SYNTAXES) {
    const toolName = scanner.readPattern(openingPattern)?.[1];
    if (!toolName) continue;
    const entries: [string, Json][] = [];
    for (let match = scanner.readPattern(parameterPattern); match; match = scanner.readPattern(parameterPattern)) {
      const { name = '', value = '', isString } = match.groups ?? {};
      // The value of an unclosed parameter would include the next parameter.
      if (/\n<parameter=/.test(value)) return [];
      const parsedValue = isString === 'false' ? tryParseJson(value) : undefined;
      entries.push([name, parsedValue === undefined ? value : parsedValue]);
    }
    return scanner.readPattern(closingPattern) ? createCalls(toolName, Object.fromEntries(entries)) : [];
  }
  return undefined;
}

/** Parses the call syntax of Llama 3.2, Llama 4 and Gemma 3: `[name(key='value'), …]`. */
function readPythonCalls(scanner: Scanner): CallPart[] | undefined {
  const isList = scanner.readPattern(/\[\s*(?=[\w.-]+\()/y) !== undefined;
  const calls: CallPart[] = [];
  for (let name = scanner.readPattern(/[\w.-]+(?=\()/y); name; name = scanner.readPattern(/[\w.-]+(?=\()/y)) {
    const source = scanner.readBrackets();
    const tokens = tokenizeJson(source.slice(1, -1)).map((token) => (token === '=' ? ':' : token));
    const [call] = source ? createCalls(name[0], tryParseTokens(['{', ...tokens, '}'])) : [];
    if (!call) return [];
    calls.push(call);
    scanner.readPattern(/\s*,\s*/y);
  }
  if (!isList) return calls.length > 0 ? calls : undefined;
  return scanner.readPattern(/\s*\]/y) ? calls : [];
}

/**
 * Converts `{ name, arguments }` with its common key variants, a Chat Completions wrapper of it, or a list of those.
 */
function toCalls(value: Json | undefined): CallPart[] {
  const [key = '', ...otherKeys] = isObject(value) ? Object.keys(value) : [];
  const isWrapper = isObject(value) && otherKeys.length === 0 && WRAPPER_KEYS.includes(key);
  const items = [isWrapper ? value[key] : value].flat();
  const calls = items.flatMap((item) => (isObject(item) ? toCall(item) : []));
  return calls.length === items.length ? calls : [];
}

function toCall({ id: _id, tool_call_id: _callId, type: _type, ...wrapper }: JsonObject): CallPart[] {
  const fields = isObject(wrapper.function) && Object.keys(wrapper).length === 1 ? wrapper.function : wrapper;
  const keys = Object.keys(fields);
  const nameKey = keys.find((key) => NAME_KEYS.includes(key));
  const argumentKey = keys.find((key) => ARGUMENT_KEYS.includes(key));
  // With any other key, such as `description`, the object is tool metadata, not a call.
  if (!nameKey || !argumentKey || keys.length > 2) return [];
  const input = fields[argumentKey];
  return createCalls(fields[nameKey], typeof input === 'string' ? tryParseJson(input) : (input ?? {}));
}

function createCalls(name: Json | undefined, input: Json | undefined): CallPart[] {
  if (typeof name !== 'string' || !isObject(input)) return [];
  return [{ type: 'call', id: '', name: name.replace(/^functions\./, ''), input }];
}

import {
  Composer,
  type CST,
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  Parser,
  type Scalar,
  type YAMLError,
  type YAMLMap,
} from 'yaml';
import type { ValuePath } from '../../core/templates/syntax.ts';
import { MAX_DEPTH } from '../../core/util/depth.ts';
import { isObject, type Json, parseInteger } from '../../core/util/json.ts';
import {
  catchParseError,
  createDepthDiagnostic,
  createDuplicateKeyDiagnostic,
  type ParseDiagnostic,
  type ParseResult,
} from './diagnostics.ts';

/** The maximum number of characters that alias expansion may add to a file. */
const MAX_ALIAS_EXPANSION_CHARS = 5_000_000;
const DECIMAL_PATTERN = /^-?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/;
const QUOTE_SUGGESTION = 'Put the entire value in quotes, or write it as a block: | and then indented lines.';

const SUGGESTIONS_BY_ERROR_CODE: Partial<Record<YAMLError['code'], string>> = {
  BAD_DQ_ESCAPE: 'Use single quotes, or double the backslash.',
  BAD_SCALAR_START: QUOTE_SUGGESTION,
  BLOCK_AS_IMPLICIT_KEY: `Check the indentation. If the value contains ": ", ${QUOTE_SUGGESTION.replace('Put', 'put')}`,
  TAG_RESOLVE_FAILED: 'Remove the tag, or put the value in quotes.',
};

/** Throws a {@link ParseDiagnostic} for deep nesting: a stack overflow in the composer can abort the process. */
function composeDocuments(text: string): Document.Parsed[] {
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length > 2 * MAX_DEPTH) throw createDepthDiagnostic(parser.offset);
  }
  // The library's own check for duplicate keys takes quadratic time.
  const composer = new Composer({ uniqueKeys: false, schema: 'core', resolveKnownTags: false });
  return [...composer.compose([...tokens, ...parser.end()], true, text.length)];
}

export interface YamlOptions {
  /** If true, a number whose text is not canonical, such as `1.10`, is read as that text. */
  keepsNumberText?: boolean;
  /** If true, 12 digits are read as a string: an AWS account ID, which as a number would equal no event's `account`. */
  keepsAccountIdText?: boolean;
}

export function parseYaml(text: string, options: YamlOptions = {}): ParseResult {
  return catchParseError(() => {
    const documents = composeDocuments(text);
    const errors = documents.flatMap(({ errors, warnings }) => [
      ...errors,
      ...warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED'),
    ]);
    // Later errors are usually consequences of the first.
    const error = errors.find(({ code }) => code === 'TAB_AS_INDENT') ?? errors[0];
    if (error) throw toYamlDiagnostic(error, text);
    const [firstDocument, secondDocument] = documents;
    if (secondDocument)
      throw {
        offset: secondDocument.range[0],
        message: 'A second YAML document starts here.',
        suggestion: 'Remove it, or move it to a separate file.',
      } satisfies ParseDiagnostic;
    const reader = new YamlReader(text, options);
    return { value: reader.readNode(firstDocument?.contents, 0), diagnostics: reader.diagnostics };
  });
}

function toYamlDiagnostic({ code, message, pos: [offset] }: YAMLError, text: string): ParseDiagnostic {
  const line = text.slice(text.lastIndexOf('\n', offset - 1) + 1, offset + 200).split('\n', 1)[0] ?? '';
  const createDiagnostic = (description: string, suggestion: string): ParseDiagnostic => ({
    offset,
    message: description,
    suggestion,
  });
  if (code === 'TAB_AS_INDENT')
    return createDiagnostic('This line is indented with a tab.', 'Indent the file with spaces.');
  if (/^ *\u00a0|:\u00a0/.test(line)) return createNoBreakSpaceDiagnostic(offset);
  if (/^[\s-]*(?:[\w$-]+: +)?\{\{/.test(line))
    return createDiagnostic('YAML reads a value that starts with {{ as a map.', QUOTE_SUGGESTION);
  return createDiagnostic(
    `This is not valid YAML: ${message}.`,
    SUGGESTIONS_BY_ERROR_CODE[code] ?? 'Check the indentation and quotes on this line and the preceding lines.',
  );
}

/** No-break spaces are common in text copied from a web page, and resemble ordinary spaces. */
function createNoBreakSpaceDiagnostic(offset: number): ParseDiagnostic {
  return {
    offset,
    message: 'This line has a no-break space (U+00A0).',
    suggestion: 'Replace each with an ordinary space.',
  };
}

/**
 * Converts a YAML document to JSON. A scalar that would lose information as a number stays a string. Throws a
 * {@link ParseDiagnostic} for a fatal error.
 */
class YamlReader {
  readonly diagnostics: ParseDiagnostic[] = [];
  readonly #text: string;
  readonly #options: YamlOptions;
  readonly #anchors = new Map<string, { value: Json; size: number; height: number }>();
  #aliasExpansionChars = 0;
  #maxDepth = 0;

  constructor(text: string, options: YamlOptions) {
    this.#text = text;
    this.#options = options;
  }

  readNode(node: unknown, depth: number): Json {
    if (!isNode(node)) return null;
    const [start = 0, end = 0] = node.range ?? [];
    if (isAlias(node)) return this.#readAlias(node.source, start, depth);
    if (!isScalar(node) && depth >= MAX_DEPTH) throw createDepthDiagnostic(start);
    const [initialExpansionChars, initialMaxDepth] = [this.#aliasExpansionChars, this.#maxDepth];
    this.#maxDepth = depth;
    let value: Json;
    if (isScalar(node)) value = this.#readScalar(node);
    else if (isSeq(node)) value = node.items.map((item) => this.readNode(item, depth + 1));
    // YAML parses an unquoted {{reference}} as a map whose key is a map.
    else
      value =
        this.#text.startsWith('{{', start) && node.flow ? this.#text.slice(start, end) : this.#readMap(node, depth);
    const expandedChars = end - start + this.#aliasExpansionChars - initialExpansionChars;
    if (node.anchor) this.#anchors.set(node.anchor, { value, size: expandedChars, height: this.#maxDepth - depth });
    this.#maxDepth = Math.max(this.#maxDepth, initialMaxDepth);
    return value;
  }

  #readAlias(name: string, offset: number, depth: number): Json {
    const anchor = this.#anchors.get(name);
    if (!anchor)
      throw {
        offset,
        message: `The alias *${name} is unresolved: the anchor &${name} is undefined or circular.`,
        suggestion: `Define the anchor before the alias. If the value is a string: ${QUOTE_SUGGESTION}`,
      } satisfies ParseDiagnostic;
    this.#aliasExpansionChars += anchor.size;
    this.#maxDepth = Math.max(this.#maxDepth, depth + anchor.height);
    if (this.#maxDepth > MAX_DEPTH) throw createDepthDiagnostic(offset);
    if (this.#aliasExpansionChars > MAX_ALIAS_EXPANSION_CHARS)
      throw {
        offset,
        message: 'The aliases expand to more than 5 MB.',
        suggestion: 'Reduce the number of aliases.',
      } satisfies ParseDiagnostic;
    return structuredClone(anchor.value);
  }

  #readScalar({ value, source = '', type, range }: Scalar): Json {
    if (typeof value === 'number') {
      if (!DECIMAL_PATTERN.test(source) || !Number.isFinite(value)) return source;
      if (this.#options.keepsAccountIdText && /^\d{12}$/.test(source)) return source;
      const number = /^-?\d+$/.test(source) ? parseInteger(source) : value;
      return this.#options.keepsNumberText && String(number) !== source ? source : number;
    }
    const end = range?.[1] ?? 0;
    if (type === 'PLAIN' && source.includes(' ') && /^ #[^\s#]/.test(this.#text.slice(end, end + 3))) {
      this.diagnostics.push({
        offset: end + 1,
        message: 'This unquoted value is truncated, since " #" starts a comment.',
        suggestion: 'Put the entire value in quotes. If it is a comment, put a space after the #.',
      });
    }
    return value as Json;
  }

  #readMap(node: YAMLMap, depth: number): Json {
    const ownEntries = new Map<string, Json>();
    const mergedMaps: Json[] = [];
    for (const pair of node.items) {
      const offset = (isNode(pair.key) ? pair.key : node).range?.[0] ?? 0;
      if (!isScalar(pair.key))
        throw {
          offset,
          message: 'This key is not a scalar.',
          suggestion: 'Put it in quotes.',
        } satisfies ParseDiagnostic;
      const key = getKeyText(pair.key);
      if (pair.key.type === 'PLAIN' && key.startsWith('\u00a0')) throw createNoBreakSpaceDiagnostic(offset);
      const value = this.readNode(pair.value, depth + 1);
      if (key === '<<' && pair.key.type === 'PLAIN' && [value].flat().every(isObject))
        mergedMaps.push(...[value].flat());
      else if (ownEntries.has(key)) this.diagnostics.push(createDuplicateKeyDiagnostic(offset, key));
      else ownEntries.set(key, value);
    }
    return Object.fromEntries([...mergedMaps.reverse().flatMap((map) => Object.entries(map ?? {})), ...ownEntries]);
  }
}

/** Returns the source text of `key`, so that `007` keeps its leading zeros. */
function getKeyText(key: Scalar): string {
  return key.source ?? String(key.value);
}

/**
 * Returns a function that finds the offset of `path` in the YAML or JSON `text`: the offset of the deepest key
 * that exists, or of `substring` if that key's value contains it.
 */
export function createOffsetFinder(text: string): (path: ValuePath, substring?: string) => number {
  let document: Document | undefined;
  return (path, substring) => {
    document ??= composeDocuments(text)[0];
    if (!document) return 0;
    let node: unknown = document.contents;
    let offset = document.contents?.range?.[0] ?? 0;
    for (const segment of path) {
      if (isAlias(node)) node = node.resolve(document);
      const pair = isMap(node)
        ? node.items.find(({ key }) => isScalar(key) && getKeyText(key) === String(segment))
        : undefined;
      const segmentNode = isSeq(node) ? node.items[Number(segment)] : pair?.key;
      if (!isNode(segmentNode)) break;
      offset = segmentNode.range?.[0] ?? offset;
      node = pair ? pair.value : segmentNode;
    }
    const [start = 0, end = 0] = (isNode(node) && node.range) || [];
    const substringIndex = substring ? text.slice(start, end).indexOf(substring) : -1;
    return substringIndex < 0 ? offset : start + substringIndex;
  };
}

import { printParseErrorCode, visit } from 'jsonc-parser';
import { MAX_DEPTH } from '../../core/util/depth.ts';
import { parseKeepingNumbers, stringifyJson } from '../../core/util/json.ts';
import {
  catchParseError,
  createDepthDiagnostic,
  createDuplicateKeyDiagnostic,
  type ParseDiagnostic,
  type ParseResult,
} from './diagnostics.ts';

type ParseErrorName = ReturnType<typeof printParseErrorCode>;

const SYNTAX_SUGGESTION = 'JSON needs straight double quotes around strings, and has no comments or trailing commas.';
const SEPARATOR_SUGGESTION = 'Check for a missing comma, bracket or quote.';
const STRING_SUGGESTION = String.raw`Inside a string, write a line break as \n and a backslash as \\.`;
const VALID_ESCAPE_PATTERN = /\\(?:["\\/bfnrt]|u(?=[\da-fA-F]{4}))/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON forbids these control characters in a string
const INVALID_STRING_CHAR_PATTERN = /[\\\x00-\x1f]|$/;

const DIAGNOSTICS_BY_ERROR_NAME: Partial<Record<ParseErrorName, [expected: string, suggestion: string]>> = {
  PropertyNameExpected: ['a key in double quotes', SYNTAX_SUGGESTION],
  ColonExpected: ['":"', 'Add a colon after the key.'],
  CommaExpected: ['"," or a closing bracket', SEPARATOR_SUGGESTION],
  CloseBraceExpected: ['"," or "}"', SEPARATOR_SUGGESTION],
  CloseBracketExpected: ['"," or "]"', SEPARATOR_SUGGESTION],
  EndOfFileExpected: ['the end of the file', 'Specify one top-level value, or wrap multiple values in an array.'],
};

/** `JSON.parse` builds the value, but does not always report an error's position, and silently drops duplicate keys. */
export function parseJsonSource(text: string): ParseResult {
  return catchParseError(() => ({
    diagnostics: findDuplicateKeys(text),
    value: parseKeepingNumbers(text, (source) => !Number.isFinite(Number(source))),
  }));
}

/** Throws a {@link ParseDiagnostic} at the first syntax error, or where nesting exceeds `MAX_DEPTH`. */
function findDuplicateKeys(text: string): ParseDiagnostic[] {
  const duplicates: ParseDiagnostic[] = [];
  const keysByDepth: (Set<string> | undefined)[] = [];
  const enterContainer = (offset: number): void => {
    if (keysByDepth.push(text[offset] === '{' ? new Set() : undefined) > MAX_DEPTH) throw createDepthDiagnostic(offset);
  };
  const exitContainer = (): void => void keysByDepth.pop();
  visit(
    text,
    {
      onObjectBegin: enterContainer,
      onArrayBegin: enterContainer,
      onObjectEnd: exitContainer,
      onArrayEnd: exitContainer,
      onObjectProperty(key, offset) {
        const keys = keysByDepth.at(-1) as Set<string>;
        if (keys.has(key)) duplicates.push(createDuplicateKeyDiagnostic(offset, key));
        keys.add(key);
      },
      onError(code, offset, length) {
        const name = printParseErrorCode(code);
        const isAtKey = keysByDepth.at(-1) !== undefined && /[{,]/.test(text.slice(0, offset).trimEnd().slice(-1));
        throw toSyntaxDiagnostic(
          isAtKey && name === 'InvalidSymbol' ? 'PropertyNameExpected' : name,
          text.slice(offset, offset + length),
          offset,
        );
      },
    },
    { disallowComments: true },
  );
  return duplicates;
}

function toSyntaxDiagnostic(name: ParseErrorName, token: string, tokenOffset: number): ParseDiagnostic {
  const isInString = /String|Escape|Unicode|Character/.test(name);
  const [expected, suggestion] = isInString
    ? ['a closing quote', STRING_SUGGESTION]
    : (DIAGNOSTICS_BY_ERROR_NAME[name] ?? ['a value', SYNTAX_SUGGESTION]);
  // jsonc-parser reports the entire string token, which may be long, instead of its invalid character.
  const index = isInString ? token.replace(VALID_ESCAPE_PATTERN, '__').search(INVALID_STRING_CHAR_PATTERN) : 0;
  const invalidToken = token.slice(index, index + 20).match(/^\w+|^./su)?.[0];
  const actual = invalidToken ? stringifyJson(invalidToken) : `the end of the ${isInString ? 'line' : 'file'}`;
  return {
    offset: tokenOffset + index,
    message: `This is not valid JSON: expected ${expected}, but found ${actual}.`,
    suggestion,
  };
}

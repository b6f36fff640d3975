import { MAX_DEPTH } from '../../core/util/depth.ts';
import type { Json } from '../../core/util/json.ts';

/** An error at a character offset in the source text. */
export interface ParseDiagnostic {
  offset: number;
  message: string;
  suggestion: string;
}

/** `value` is undefined if a fatal diagnostic stopped the parser. */
export interface ParseResult {
  value?: Json;
  diagnostics: ParseDiagnostic[];
}

export function createDepthDiagnostic(offset: number): ParseDiagnostic {
  return {
    offset,
    message: `The data is nested more than ${MAX_DEPTH} levels deep.`,
    suggestion: 'Reduce the nesting depth.',
  };
}

export function createDuplicateKeyDiagnostic(offset: number, key: string): ParseDiagnostic {
  return { offset, message: `Duplicate key "${key}".`, suggestion: 'Remove or rename one of them.' };
}

/** Calls `parseSource`, and returns a thrown {@link ParseDiagnostic} as a result with no value. */
export function catchParseError(parseSource: () => ParseResult): ParseResult {
  try {
    return parseSource();
  } catch (thrownValue) {
    if (thrownValue instanceof Error) throw thrownValue;
    return { diagnostics: [thrownValue as ParseDiagnostic] };
  }
}

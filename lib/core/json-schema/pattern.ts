import { RE2JS } from 're2js';

interface CompiledPattern {
  test(text: string): boolean;
  toString(): string;
}

/**
 * Compiles `source` with RE2, which matches in linear time, or as a RegExp if it needs backtracking (e.g. lookahead).
 * Returns undefined if neither engine can parse it.
 */
export function compilePattern(source: string): CompiledPattern | undefined {
  const nativePattern = tryCompileRegExp(() => new RegExp(source, 'u')) ?? tryCompileRegExp(() => new RegExp(source));
  const linearPattern = tryCompileRegExp(() => RE2JS.compile(RE2JS.translateRegExp(nativePattern ?? source)));
  const engine = linearPattern ?? nativePattern;
  // Ajv uses `toString()` as a pattern's cache key.
  return engine && { test: (text) => engine.test(text), toString: () => source };
}

function tryCompileRegExp<Result>(compileSource: () => Result): Result | undefined {
  try {
    return compileSource();
  } catch {
    return undefined;
  }
}

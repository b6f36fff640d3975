import type { CompileContext } from '../core/manifest/compile-context.ts';
import { scanReferences } from '../core/templates/scan.ts';
import type { ValuePath } from '../core/templates/syntax.ts';
import { isObject, type Json } from '../core/util/json.ts';

/** Keys with prose values, which may contain another system's templates, such as `{{item.title}}` or `{{steps.a}}`. */
const PROSE_KEYS = new Set(['description', 'title', 'examples']);
/** Keys whose values are data or code, where `{{name}}` may be another system's placeholder. */
const FREE_TEXT_KEYS = new Set([
  ...['input', 'output', 'parameters', 'env', 'pattern'],
  ...['query', 'select', 'successIf', 'if', 'where', 'unless'],
]);
/** Matches the start of a reference that is unambiguously Stepagent's. */
const SCOPE_REFERENCE_PATTERN =
  /^(\{\{\s*|\$\$)((input|context|alert|steps|item|args|\$?trigger|\$json|\$input)[.[]|(input|context|alert)\s*\}\})/;
const PROSE_REFERENCE_PATTERN = /^(\{\{\s*|\$\$)(input|context)[.[]/;
const ANY_REFERENCE_PATTERN = new RegExp(`^\\{\\{|${SCOPE_REFERENCE_PATTERN.source}`);

/**
 * Returns the pattern of a reference in the string at `path`, whose last key is `key`, or undefined to skip that
 * string.
 */
type PatternSelector = (path: ValuePath, key?: string) => RegExp | undefined;

/** Reports each reference in `value` that would be used as literal text. Keys are never resolved. */
export function reportUnresolvedReferences(
  value: Json,
  path: ValuePath,
  rootContext: CompileContext,
  selectPattern: PatternSelector,
): void {
  if (typeof value === 'string') {
    const key = path.findLast((segment) => typeof segment === 'string');
    const pattern = selectPattern(path, key);
    const reference = pattern && findReference(value, pattern);
    const suggestion =
      key === 'secret'
        ? 'Specify the exact name: access to a secret is granted at deployment, before any run.'
        : 'Specify a literal value. References are supported in "task", "system", or a tool\'s "fixed".';
    if (reference)
      rootContext
        .getChild(...path)
        .reportDiagnostic(`"${key}" cannot contain a reference: ${reference} is never resolved.`, suggestion);
  } else if (Array.isArray(value) || isObject(value)) {
    for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      const reference = findReference(String(key), SCOPE_REFERENCE_PATTERN);
      if (reference)
        rootContext
          .getChild(...path, key)
          .reportDiagnostic(
            `A key cannot contain a reference: ${reference} is never resolved.`,
            'Specify a literal key.',
          );
      reportUnresolvedReferences(child, [...path, key], rootContext, selectPattern);
    }
  }
}

export function selectSchemaPattern(_path: ValuePath, key = ''): RegExp {
  return PROSE_KEYS.has(key) ? PROSE_REFERENCE_PATTERN : SCOPE_REFERENCE_PATTERN;
}

export function selectDefinitionPattern(path: ValuePath, key = ''): RegExp | undefined {
  // The top-level description is documentation, and a datasource's text is document content.
  if (path[0] === 'description' || (path[0] === 'knowledge' && key === 'text')) return undefined;
  if (PROSE_KEYS.has(key)) return PROSE_REFERENCE_PATTERN;
  return key !== 'secret' && path.some((segment) => FREE_TEXT_KEYS.has(String(segment)))
    ? SCOPE_REFERENCE_PATTERN
    : ANY_REFERENCE_PATTERN;
}

function findReference(text: string, pattern: RegExp): string | undefined {
  return scanReferences(text)
    .flatMap((part) => (typeof part === 'string' || part.source === undefined ? [] : part.rawText))
    .find((reference) => pattern.test(reference));
}

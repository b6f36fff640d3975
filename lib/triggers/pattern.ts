import type { ValuePath } from '../core/templates/syntax.ts';
import { isObject, type Json, type JsonObject, stringifyJson } from '../core/util/json.ts';
import { compileValuePredicate, InvalidOperatorError } from './operators.ts';

export type PatternErrorReporter = (path: ValuePath, message: string, suggestion: string) => void;
type EventMatcher = (event: Json) => boolean;

const matcherCache = new WeakMap<JsonObject, EventMatcher>();

/** Whether an EventBridge rule with `pattern` would match `event`. */
export function matchesPattern(pattern: JsonObject, event: Json): boolean {
  const matcher =
    matcherCache.get(pattern) ??
    compilePattern(pattern, (_, message) => {
      throw new Error(message);
    });
  matcherCache.set(pattern, matcher);
  return matcher(event);
}

/**
 * Returns the values and operators that `pattern` lists for `field`, a dotted path, in all of its `$or` branches or, if
 * `event` is passed, in the branches that match it.
 */
export function findPatternValues(pattern: JsonObject, field: string, event?: Json): Json[] {
  const collectValues = (part: Json, path: string[]): Json[] => {
    if (!isObject(part)) return Array.isArray(part) && path.join('.') === field ? part : [];
    const isBranchSelected = (branch: Json): boolean =>
      event === undefined ||
      matchesPattern(path.length > 0 ? { [path.join('.')]: branch } : (branch as JsonObject), event);
    return Object.entries(part).flatMap(([key, child]) =>
      key === '$or'
        ? (child as Json[]).filter(isBranchSelected).flatMap((branch) => collectValues(branch, path))
        : collectValues(child, [...path, key]),
    );
  };
  return collectValues(pattern, []);
}

export function compilePattern(pattern: JsonObject, reportError: PatternErrorReporter): EventMatcher {
  /** `field` is a path in the event, and `path` is a path in the pattern. */
  const compilePart = (part: Json, field: string[], path: ValuePath): EventMatcher => {
    const reportInvalidPart = (message: string, suggestion: string, errorPath = path): EventMatcher => {
      reportError(errorPath, message, suggestion);
      return () => false;
    };
    if (typeof part !== 'object' || part === null)
      return reportInvalidPart('A value in a pattern must be in a list.', `Write [${stringifyJson(part)}].`);
    if (Object.keys(part).length === 0)
      return reportInvalidPart(
        'A pattern cannot contain an empty object or list.',
        'List the values to match, such as { source: [aws.ec2] }.',
      );

    if (Array.isArray(part)) {
      return createAnyMatcher(
        part.map((item, index) => {
          try {
            return createLeafMatcher(item, field.join('.'));
          } catch (error) {
            if (!(error instanceof InvalidOperatorError)) throw error;
            return reportInvalidPart(`EventBridge cannot match ${stringifyJson(item)}.`, error.message, [
              ...path,
              index,
            ]);
          }
        }),
      );
    }
    const childMatchers = Object.entries(part).map(([key, child]) => {
      if (key !== '$or') return compilePart(child, [...field, key], [...path, key]);
      return Array.isArray(child) && child.length > 1 && child.every(isObject)
        ? createAnyMatcher(child.map((alternative, index) => compilePart(alternative, field, [...path, key, index])))
        : reportInvalidPart('$or requires a list of two or more patterns.', 'Write $or: [{ a: [1] }, { b: [2] }].', [
            ...path,
            key,
          ]);
    });
    return (event) => childMatchers.every((matcher) => matcher(event));
  };
  return compilePart(pattern, [], []);
}

function createAnyMatcher(alternatives: EventMatcher[]): EventMatcher {
  return (event) => alternatives.some((matcher) => matcher(event));
}

function createLeafMatcher(item: Json, field: string): EventMatcher {
  if (isObject(item) && typeof item.exists === 'boolean' && Object.keys(item).length === 1)
    return (event) => findLeafValues(event, `${field}.`).length > 0 === item.exists;
  const predicate = compileValuePredicate(item);
  return (event) => findLeafValues(event, `${field}.`).some(predicate);
}

/**
 * EventBridge flattens arrays and joins keys with dots, so `a.b` may be one key or two.
 * Each key in `remainingPath` ends in a dot.
 */
function findLeafValues(value: Json, remainingPath: string): Json[] {
  if (Array.isArray(value)) return value.flatMap((item) => findLeafValues(item, remainingPath));
  if (!isObject(value)) return remainingPath === '' ? [value] : [];
  return Object.entries(value).flatMap(([key, child]) =>
    remainingPath.startsWith(`${key}.`) ? findLeafValues(child, remainingPath.slice(key.length + 1)) : [],
  );
}

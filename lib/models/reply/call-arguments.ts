/** Repairs call arguments that servers and gateways repeat or re-encode. No function here completes truncated JSON. */
import { isDeepStrictEqual } from 'node:util';
import { JSON_TOKEN_PATTERN } from '../../core/messages/loose-json.ts';
import type { AssistantPart, CallPart } from '../../core/messages/messages.ts';
import { isTooDeep, MAX_DEPTH } from '../../core/util/depth.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { isObject, type Json, tryParseJson } from '../../core/util/json.ts';
import { parseArguments } from '../adapter.ts';

/** Parses the streamed `fragments` of a call's arguments. A fragment may repeat all the preceding ones. */
export function joinArgumentFragments(fragments: string[]): Json {
  const concatenatedValue = parseArguments(fragments.join(''));
  if (typeof concatenatedValue !== 'string') return concatenatedValue;
  let text = '';
  for (const fragment of fragments.filter(Boolean)) {
    const shouldReplaceText = text === '{}' ? fragment.startsWith('{') : fragment.startsWith(text);
    text = shouldReplaceText ? fragment : text + fragment;
  }
  return parseArguments(text);
}

/** Converts `input` to an object if it is null, or a string that contains one object or several versions of one. */
export function normalizeArguments(input: Json): Json {
  const value = typeof input === 'string' ? (findCompleteVersion(splitObjects(input)) ?? input) : (input ?? {});
  // A string is rejected later, like any arguments that are not an object.
  return isTooDeep(value) ? `(nested more than ${MAX_DEPTH} levels deep)` : value;
}

/** Removes each call that is a duplicate of, or a placeholder for, another call with the same id and name. */
export function removeRepeatedCalls(parts: AssistantPart[]): AssistantPart[] {
  const calls = parts.filter((part): part is CallPart => part.type === 'call' && Boolean(part.id));
  const duplicateCalls = new Set<AssistantPart>();
  for (const versions of Map.groupBy(calls, ({ id, name }) => `${id} ${name}`).values()) {
    const hasArguments = versions.some(({ input }) => !isDeepStrictEqual(input, {}));
    const fingerprints = new Set<string>();
    for (const call of versions) {
      const fingerprint = computeFingerprint(call.input);
      if (fingerprints.has(fingerprint) || (hasArguments && isDeepStrictEqual(call.input, {})))
        duplicateCalls.add(call);
      fingerprints.add(fingerprint);
    }
  }
  return parts.filter((part) => !duplicateCalls.has(part));
}

/** Parses concatenated objects such as `{}{"a":1}`. Returns an empty list if any part of `text` is not JSON. */
function splitObjects(text: string): Json[] {
  const values: Json[] = [];
  let depth = 0;
  let start = 0;
  for (const { 0: token, index } of text.matchAll(JSON_TOKEN_PATTERN)) {
    if (token === '{') depth++;
    if (token !== '}' || --depth > 0) continue;
    const value = tryParseJson(text.slice(start, index + 1));
    if (value === undefined) return [];
    values.push(value);
    start = index + 1;
  }
  return text.slice(start).trim() ? [] : values;
}

/** Returns the version that has every property of the others, with the same value. */
function findCompleteVersion(versions: Json[]): Json | undefined {
  if (!versions.every(isObject) || isTooDeep(versions, MAX_DEPTH + 1)) return undefined;
  const largestVersion = versions.toSorted((a, b) => Object.keys(b).length - Object.keys(a).length)[0];
  const isComplete = versions.every((version) =>
    Object.entries(version).every(([name, value]) => isDeepStrictEqual(largestVersion?.[name], value)),
  );
  return isComplete ? largestVersion : undefined;
}

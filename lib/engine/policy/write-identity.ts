import type { Tool } from '../../core/manifest/tool.ts';
import { toSkeleton } from '../../core/templates/embed.ts';
import { isProseField } from '../../core/templates/text-syntax.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { isObject, type Json } from '../../core/util/json.ts';
import type { UnknownWrite } from '../../runs/log/records.ts';
import type { AwsConfig } from '../../tools/aws/run.ts';
import type { CodeConfig } from '../../tools/code/run.ts';
import type { HttpConfig } from '../../tools/http/config.ts';

/** Matches the names of arguments to which a model assigns a new value on each attempt. */
const PER_ATTEMPT_NAME_PATTERN =
  /idempot|nonce|timestamp|attempt|retry|(request|client|correlation|trace|dedup[a-z]*)[_-]?(id|key|token)$/i;
/** Matches several words, or text in a script without spaces. */
const PHRASE_PATTERN = /\S\s+\S|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;
/** Matches a timestamp, or a mask, which may represent any value. */
const NON_IDENTIFYING_TEXT_PATTERN = /^\d{4}-\d\d-\d\dT|\[(redacted|secret)\]/;
/** At most 15 digits on each side, so that two long ids are not rounded to one number. */
const DECIMAL_PATTERN = /^-?\d{1,15}(\.\d{1,15})?$/;

/** Whether a model's call of `tool` with `args` may repeat `write`: true unless a shared identifier differs. */
export function mayRepeatWrite(write: UnknownWrite, tool: string, args: Json): boolean {
  return write.tool === tool && !compareArguments(write.args, args);
}

/** Whether a call of `tool` sends the identifiers of `write` to the same target, even under another tool name. */
export function matchesWriteTarget(write: UnknownWrite, tool: Tool, args: Json): boolean {
  return write.target === computeWriteTarget(tool) && compareArguments(write.args, args) === false;
}

/** Hashes the endpoint or function that a tool writes to, ignoring its name, parameters and approval policy. */
export function computeWriteTarget({ runner, config }: Tool): string {
  const { method, base, path } = config as HttpConfig;
  const { function: { asset } = {} } = config as Partial<CodeConfig>;
  // The function of an `aws` tool may have several actions.
  const target = runner === 'aws' ? (config as AwsConfig).action : (asset ?? config);
  return computeFingerprint(runner === 'http' ? [method, base, path.map(toSkeleton)] : [runner, target]).slice(0, 16);
}

/** Whether `text`, the value of the argument `name`, identifies a write. */
type IdentifierRule = (name: string, text: string) => boolean;

/**
 * Each rule applies only if the previous ones find no identifier: a word; a phrase such as a name; a word in a prose
 * field.
 */
const IDENTIFIER_RULES: IdentifierRule[] = [
  (name, text) => !isProseField(name) && !PHRASE_PATTERN.test(text),
  (name) => !isProseField(name),
  (_name, text) => !PHRASE_PATTERN.test(text),
];

function compareArguments(left: Json, right: Json): boolean | undefined {
  return IDENTIFIER_RULES.values()
    .map((rule) => compareIdentifiers(left, right, '', rule))
    .find((comparison) => comparison !== undefined);
}

/** Returns true if an identifier differs, false if all are equal, and undefined if `left` and `right` share none. */
function compareIdentifiers(left: Json, right: Json, name: string, rule: IdentifierRule): boolean | undefined {
  if (isObject(left) && isObject(right)) {
    const comparisons = Object.entries(left)
      .filter(([key]) => Object.hasOwn(right, key))
      .map(([key, value]) => compareIdentifiers(value, right[key] as Json, key, rule));
    return comparisons.find(Boolean) ?? comparisons.find((comparison) => comparison === false);
  }
  if (Array.isArray(left) || Array.isArray(right)) {
    // Lists that share at least one item are treated as the same write.
    const comparisons = [left].flat().flatMap((a) => [right].flat().map((b) => compareIdentifiers(a, b, name, rule)));
    return comparisons.includes(false) ? false : comparisons.find(Boolean);
  }
  const [a, b] = [left, right].map((value) => toIdentifier(value, name, rule));
  return a === undefined || b === undefined ? undefined : a !== b;
}

function toIdentifier(value: Json, name: string, rule: IdentifierRule): string | undefined {
  if (typeof value === 'object' || typeof value === 'boolean') return undefined;
  const text = String(value).trim();
  if (!text || PER_ATTEMPT_NAME_PATTERN.test(name) || NON_IDENTIFYING_TEXT_PATTERN.test(text) || !rule(name, text))
    return undefined;
  return DECIMAL_PATTERN.test(text) ? String(Number(text)) : text.toLowerCase();
}

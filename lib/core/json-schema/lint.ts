import { isObject, type Json, type JsonSchema, stringifyJson } from '../util/json.ts';
import { computeEditDistance, findNearestName, normalizeSpelling } from '../util/suggest.ts';
import {
  COMBINATORS,
  isSchema,
  JSON_TYPES,
  KEYWORDS,
  listSubschemas,
  REFERENCE_KEYWORDS,
  type SchemaPath,
  toList,
  toObject,
} from './keywords.ts';
import { compilePattern } from './pattern.ts';
import { createRefResolver, type RefResolver } from './resolver.ts';

export interface SchemaDiagnostic {
  path: SchemaPath;
  message: string;
  suggestion: string;
}

const SUPPORTED_DRAFT_PATTERN =
  /^(https?:\/\/)?(www\.)?json-schema\.org\/(draft[-/](0?[467]|2019-09|2020-12)|schema)\b|openapis\.org/i;

/** Valid keywords that have no effect on validation. */
const ANNOTATION_KEYWORD_PATTERN =
  /^(x-|\$(id|schema|comment|anchor|vocabulary)$|(id|components|xml|discriminator|contentSchema)$)/;

/** Matches the names that other languages use for each JSON Schema type. */
const TYPE_ALIAS_PATTERNS: Record<string, RegExp> = {
  string: /^(str|text|date|datetime|enum)$/,
  integer: /^(int|long)$/,
  number: /^(float|double|decimal|num)$/,
  boolean: /^bool$/,
  array: /^(list|tuple)$|\[\]$/,
  object: /^(dict|map|json)$/,
};

/** Maps keywords of other schema languages to their JSON Schema equivalents. */
const KEYWORD_ALIASES = new Map(
  Object.entries({ min: 'minimum', max: 'maximum', choices: 'enum', fields: 'properties' }),
);

/** Returns the diagnostics for a user's `schema`, including typos that would silently disable validation. */
export function lintSchema(schema: JsonSchema): SchemaDiagnostic[] {
  const resolveRef = createRefResolver(schema);
  const diagnostics = lintDocument(schema);
  if (diagnostics.length > 0) return diagnostics;
  const visitedNodes = new Set<Json>();
  const referencedNodes: [Json, SchemaPath][] = [];

  function visitNode(node: Json, path: SchemaPath, isReferenced = false): void {
    if (!isSchema(node)) {
      const suggestion = `Write it as { type: ${typeof node === 'string' ? findNearestType(node) : 'string'} } or similar.`;
      diagnostics.push({ path, message: `${stringifyJson(node)} is not a schema.`, suggestion });
    }
    if (!isObject(node) || visitedNodes.has(node)) return;
    // A definition with no keywords may be a namespace for other definitions, which are checked when referenced.
    const isGroup = /^(\$defs|definitions)$/.test(String(path.at(-2))) && !Object.keys(node).some(isKeywordLike);
    if (isGroup && !isReferenced) return;
    visitedNodes.add(node);
    for (const [keyword, value] of Object.entries(node)) {
      const issue = findKeywordIssue(keyword, value, node) ?? findReferenceIssue(keyword, value, node, resolveRef);
      if (issue) diagnostics.push({ path: [...path, keyword], message: issue[0], suggestion: issue[1] });
    }
    if (typeof node.$ref === 'string')
      referencedNodes.push([resolveRef(node.$ref, node) ?? true, parsePointerPath(node.$ref)]);
    for (const [child, childPath] of listSubschemas(node)) visitNode(child, [...path, ...childPath]);
  }

  visitNode(schema, []);
  for (const [target, path] of referencedNodes) visitNode(target, path, true);
  return diagnostics;
}

const isKeywordLike = (key: string): boolean => KEYWORDS.has(key) || findIntendedKeyword(key) !== undefined;
const parsePointerPath = (pointer: string): SchemaPath => pointer.split('#').at(-1)?.split('/').slice(1) ?? [];

function lintDocument(schema: JsonSchema): SchemaDiagnostic[] {
  if (schema.$schema !== undefined && !SUPPORTED_DRAFT_PATTERN.test(String(schema.$schema).trim())) {
    const message = `${stringifyJson(schema.$schema)} is not a supported draft of JSON Schema.`;
    return [
      { path: ['$schema'], message, suggestion: 'Use draft 04, 06, 07, 2019-09 or 2020-12, or remove `$schema`.' },
    ];
  }
  const keys = Object.keys(schema).filter((key) => !/^(\$schema|\$id|title|description|definitions|\$defs)$/.test(key));
  if (keys.length === 0 || keys.some(isKeywordLike)) return [];
  const message = `This has no \`type\` or \`properties\`, so ${keys.slice(0, 5).join(', ')} would be ignored.`;
  const suggestion = isObject(schema.schema)
    ? 'Use only the value under `schema`.'
    : 'Write { type: object, properties: { … } }, with a schema for each field under `properties`.';
  return [{ path: [], message, suggestion }];
}

type KeywordIssue = [message: string, suggestion: string] | undefined;

function findKeywordIssue(keyword: string, value: Json, node: JsonSchema): KeywordIssue {
  const rule = KEYWORDS.get(keyword);
  if (!rule) return findUnknownKeywordIssue(keyword, value, node);
  if (!rule.isValid(value)) {
    if (keyword === 'required' && typeof value === 'boolean') {
      return ['`required` cannot be a boolean.', 'List required names on the object, as in `required: [name]`.'];
    }
    const invalidType =
      keyword === 'type' ? toList(value).find((type) => !JSON_TYPES.includes(type as string)) : undefined;
    if (invalidType === null) return ['null without quotes is not the name of a type.', 'Write "null" in quotes.'];
    if (typeof invalidType === 'string') return [`"${invalidType}" is not a type.`, suggestType(invalidType)];
    return [`\`${keyword}\` cannot be ${stringifyJson(value).slice(0, 60)}.`, `Specify ${rule.expected}.`];
  }
  if (keyword === 'pattern' || keyword === 'patternProperties') {
    const invalidPattern = (isObject(value) ? Object.keys(value) : [String(value)]).find(
      (source) => !compilePattern(source),
    );
    if (invalidPattern !== undefined)
      return [`${invalidPattern} is not a regular expression.`, 'Correct it, in JavaScript syntax.'];
  }
  if (keyword === 'required' && node.additionalProperties === false && !node.patternProperties) {
    const name = toList(value).find((name) => !Object.hasOwn(toObject(node.properties), String(name)));
    if (name) return [`"${name}" is required but not allowed.`, 'Add it to `properties`, or correct its spelling.'];
  }
  return undefined;
}

function findUnknownKeywordIssue(keyword: string, value: Json, node: JsonSchema): KeywordIssue {
  if (ANNOTATION_KEYWORD_PATTERN.test(keyword)) return undefined;
  const message = `\`${keyword}\` is not a JSON Schema keyword, so it would be ignored.`;
  const { type } = toObject(value);
  if (!node.properties && JSON_TYPES.includes(type as string) && !findIntendedKeyword(keyword)) {
    return [
      message,
      'If it is a property, move it under `properties`; if it is an annotation, prefix its name with `x-`.',
    ];
  }
  const intendedKeyword = findIntendedKeyword(keyword);
  return intendedKeyword && !(intendedKeyword in node)
    ? [message, `Write \`${intendedKeyword}\`, or start its name with \`x-\`.`]
    : undefined;
}

/**
 * Finds the keyword that `word` probably misspells. Short keywords need a closer match, to avoid false positives.
 */
function findIntendedKeyword(word: string): string | undefined {
  const normalizeKeyword = (text: string): string => normalizeSpelling(text).replaceAll('$', '');
  const sortLetters = (text: string): string => [...normalizeKeyword(text)].sort().join('');
  const isSimilar = (keyword: string): boolean =>
    sortLetters(word) === sortLetters(keyword) ||
    computeEditDistance(normalizeKeyword(word), normalizeKeyword(keyword)) <= (keyword.length > 7 ? 2 : 0) ||
    (keyword.length > 3 && Math.abs(word.length - keyword.length) === 1 && computeEditDistance(word, keyword) === 1) ||
    (keyword.length > 5 && computeEditDistance(word, keyword) === 1);
  const candidates = [...KEYWORDS.keys()].filter((key) => !/^(title|descr|default|example|then|else|if|not)/.test(key));
  return findNearestName(word, candidates.filter(isSimilar)) ?? KEYWORD_ALIASES.get(word);
}

function findReferenceIssue(keyword: string, value: Json, node: JsonSchema, resolveRef: RefResolver): KeywordIssue {
  if (!REFERENCE_KEYWORDS.includes(keyword) || typeof value !== 'string') return undefined;
  const target = resolveRef(value, node);
  if (target === undefined) {
    return value.startsWith('#')
      ? [`${value} does not resolve to a schema in this document.`, 'Correct the reference, or add its definition.']
      : [`${value} is in another document, which is never fetched.`, 'Copy it under `$defs` and refer to it there.'];
  }
  const reachableSchemas = new Set([target]);
  for (const reachableSchema of reachableSchemas) {
    const schema = toObject(reachableSchema);
    if (typeof schema.$ref === 'string') reachableSchemas.add(resolveRef(schema.$ref, schema) ?? true);
    for (const branch of COMBINATORS.flatMap((name) => toList(schema[name]))) reachableSchemas.add(branch);
  }
  if (!reachableSchemas.has(node)) return undefined;
  return [`${value} is a circular reference.`, 'A schema may refer to itself only in a property or an item.'];
}

function findNearestType(name: string): string | undefined {
  const lowerCaseName = name.toLowerCase();
  return (
    Object.entries(TYPE_ALIAS_PATTERNS).find(([, aliasPattern]) => aliasPattern.test(lowerCaseName))?.[0] ??
    findNearestName(lowerCaseName, JSON_TYPES)
  );
}

function suggestType(name: string): string {
  return name === 'any'
    ? 'Omit `type` to allow any value.'
    : `Write ${findNearestType(name)}, or another of ${JSON_TYPES.join(', ')}.`;
}

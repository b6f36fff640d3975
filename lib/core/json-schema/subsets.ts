import type { Json } from '../util/json.ts';

/** The schema features that a provider supports in addition to types, properties, items, `anyOf` and descriptions. */
export interface SchemaSubset {
  supportsKeyword(keyword: string, value: Json): boolean;
  /** The provider enforces the schema, so a value that the subset cannot express is excluded. */
  isStrict: boolean;
  /** Every property must be required. */
  requiresAllProperties?: boolean;
  /** The provider uses OpenAPI's `nullable` instead of the null type. */
  usesNullable?: boolean;
  /** The maximum totals over the entire schema. */
  limits?: Partial<SchemaSize>;
}

export interface SchemaSize {
  propertyCount: number;
  optionalCount: number;
  unionCount: number;
  enumValueCount: number;
  /** The total length of property names and enum values. */
  characterCount: number;
  /** The number of property names and enum values that contain a quote, a backslash or a control character. */
  escapedCount: number;
}

const STRING_FORMATS: Json[] = ['date-time', 'time', 'date', 'duration', 'email', 'hostname', 'ipv4', 'ipv6', 'uuid'];
const BOUND_KEYWORDS = ['minimum', 'maximum', 'minItems', 'maxItems'];

/** Lookaround, backreferences, word boundaries and Unicode classes, which grammar compilers often reject. */
const ADVANCED_PATTERN = /\(\?[^:]|\\[^dDwWsS.\\/()[\]{}*+?|^$]/;

const CLAUDE_SUBSET: SchemaSubset = {
  isStrict: true,
  // The documented limit is 24, but grammar compilation can fail with 13 optional properties.
  limits: { optionalCount: 10, unionCount: 16 },
  supportsKeyword: (keyword, value) =>
    keyword === 'enum' ||
    (keyword === 'format' && (STRING_FORMATS.includes(value) || value === 'uri')) ||
    (keyword === 'minItems' && Number(value) <= 1),
};

const OPENAI_SUBSET: SchemaSubset = {
  isStrict: true,
  requiresAllProperties: true,
  // One long enum is limited to 15,000 characters, so that is a safe limit for the entire schema.
  limits: { propertyCount: 5000, enumValueCount: 1000, characterCount: 15_000, escapedCount: 0 },
  supportsKeyword: (keyword, value) =>
    [...BOUND_KEYWORDS, 'enum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'].includes(keyword) ||
    (keyword === 'format' && STRING_FORMATS.includes(value)) ||
    (keyword === 'pattern' && !ADVANCED_PATTERN.test(String(value))),
};

/** llama.cpp expands a length limit into one grammar rule per character, and fails at about 2,000 rules. */
const MAX_GRAMMAR_REPETITIONS = 1000;
/** llama.cpp rejects the whole schema for a pattern that is not anchored, or has an escape such as \d. */
const GRAMMAR_PATTERN = /^\^[^\\]*\$$/;

export const NATIVE_SUBSETS = {
  anthropic: CLAUDE_SUBSET,
  bedrock: CLAUDE_SUBSET,
  openai: OPENAI_SUBSET,
  // A small model may never close a string unless the grammar limits its length.
  compatible: {
    ...OPENAI_SUBSET,
    supportsKeyword(keyword, value) {
      if (keyword === 'pattern' && !GRAMMAR_PATTERN.test(String(value))) return false;
      return (
        OPENAI_SUBSET.supportsKeyword(keyword, value) ||
        (/^m..Length$/.test(keyword) && Number(value) <= MAX_GRAMMAR_REPETITIONS)
      );
    },
  },
  gemini: {
    isStrict: true,
    supportsKeyword: (keyword, value) =>
      BOUND_KEYWORDS.includes(keyword) ||
      (keyword === 'enum' && isListOf(value, 'string', 'number', 'bigint')) ||
      (keyword === 'format' && ['date-time', 'date', 'time'].includes(String(value))),
  },
} satisfies Record<string, SchemaSubset>;

/** Gemini's function declarations use a subset of OpenAPI 3.0, and any other keyword is rejected. */
export const GEMINI_TOOL_SUBSET: SchemaSubset = {
  isStrict: false,
  usesNullable: true,
  supportsKeyword: (keyword, value) =>
    [...BOUND_KEYWORDS, 'minLength', 'maxLength', 'pattern'].includes(keyword) ||
    (keyword === 'enum' && isListOf(value, 'string')) ||
    (keyword === 'format' && value === 'date-time'),
};

function isListOf(value: Json, ...types: string[]): boolean {
  return Array.isArray(value) && value.every((item) => item !== '' && types.includes(typeof item));
}

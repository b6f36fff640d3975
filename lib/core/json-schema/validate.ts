import { type Context, createContext, Script } from 'node:vm';
import { Ajv2020, type Options, type ValidateFunction } from 'ajv/dist/2020.js';
import { fullFormats } from 'ajv-formats/dist/formats.js';
import { LRUCache } from 'lru-cache';
import { containsBigint, type Json, type JsonSchema, stringifyJson } from '../util/json.ts';
import { type DoubleEncoding, restoreIntegers, toDistinctDoubles } from './doubles.ts';
import { formatValidationErrors } from './format-errors.ts';
import { memoizeBySchema } from './keywords.ts';
import { MULTIPLE_OF_KEYWORD } from './multiple-of.ts';
import { normalizeSchema } from './normalize.ts';
import { compilePattern } from './pattern.ts';

export { lintSchema } from './lint.ts';

const VALIDATION_TIMEOUT_MS = 2000;
const MAX_CACHED_VALIDATOR_COUNT = 200;

// `lintSchema` rejects invalid patterns, so they occur only in third-party tools, which validate their own input.
const createRegExp = Object.assign((source: string) => compilePattern(source) ?? /(?:)/, { code: 'compilePattern' });

const AJV_OPTIONS: Options = {
  allErrors: true,
  verbose: true,
  ownProperties: true,
  strict: false,
  strictNumbers: true,
  logger: false,
  formats: fullFormats,
  passContext: true,
  // Meta-schemas and code optimization add more compilation time than they save in validation.
  meta: false,
  validateSchema: false,
  inlineRefs: false,
  code: { regExp: createRegExp, optimize: false },
};

/** Each run's log has its own copy of the agent's schemas, so validators are shared by the text of their schema. */
const validators = new LRUCache<string, ValidateFunction, JsonSchema>({
  max: MAX_CACHED_VALIDATOR_COUNT,
  memoMethod: (_text, _staleValidator, { context: schema }) =>
    new Ajv2020(AJV_OPTIONS)
      .removeKeyword('multipleOf')
      .addKeyword(MULTIPLE_OF_KEYWORD)
      .compile(normalizeSchema(schema).schema),
});
const getValidator = memoizeBySchema((schema) => validators.memo(stringifyJson(schema), { context: schema }));

/** Whether `schema` has a keyword that can make validation time superlinear in the size of the value. */
const shouldApplyTimeout = memoizeBySchema((schema) =>
  /"(pattern(Properties)?|format|uniqueItems|\$\w*[rR]ef)"/.test(stringifyJson(schema)),
);

const hasBigint = memoizeBySchema(containsBigint);

const jobScript = new Script('job()');
let sandbox: Context | undefined;

/**
 * Runs `runValidation` with a `vm` timeout, the only way to interrupt backtracking or `uniqueItems`.
 * It starts a thread.
 */
function runWithVmTimeout(runValidation: () => boolean): boolean {
  sandbox ??= createContext();
  sandbox.job = runValidation;
  return jobScript.runInContext(sandbox, { timeout: VALIDATION_TIMEOUT_MS });
}

/** Returns a short message for each violation of `schema`. A `value` that cannot be validated is invalid. */
export function listSchemaViolations(schema: JsonSchema, value: Json): string[] {
  const [unresolvedReference] = normalizeSchema(schema).unresolvedRefs;
  if (unresolvedReference !== undefined)
    return [`The schema refers to ${unresolvedReference}, which is not part of it.`];
  try {
    if (!hasBigint(schema) && !containsBigint(value)) return runValidator({ schema, value, integers: new Map() });
    const doubleEncoding = toDistinctDoubles(schema, value);
    return runValidator(doubleEncoding).map((message) => restoreIntegers(message, doubleEncoding.integers));
  } catch (error) {
    return [`The value is too long or too deeply nested to check against the schema (${(error as Error).message}).`];
  }
}

function runValidator({ schema, value, integers }: DoubleEncoding): string[] {
  const validateValue = getValidator(schema);
  const checkValue = (): boolean => validateValue.call(integers, value);
  const isValid = shouldApplyTimeout(schema) ? runWithVmTimeout(checkValue) : checkValue();
  return isValid ? [] : formatValidationErrors(validateValue.errors ?? []);
}

import { getChildValue } from '../util/child-value.ts';
import { isObject, type Json, type JsonSchema } from '../util/json.ts';
import { findSimilarName, suggestName } from '../util/suggest.ts';
import { formatValuePath, type ValuePath } from './syntax.ts';

/** The names and schemas that are in scope for references at one location in a definition. */
export interface ReferenceScope {
  /** The root identifiers in scope. */
  names: string[];
  /** The ids of the workflow steps that precede this location. */
  steps?: string[];
  /** The schema of `input`. */
  input?: JsonSchema;
  /** The schemas of those steps' outputs, by id, where they are known. */
  outputs?: ReadonlyMap<string, JsonSchema>;
}

export interface ReferenceDiagnostic {
  /** Continues a sentence that starts with the reference. */
  message: string;
  suggestion: string;
}

/** The names that other workflow products use for the input. */
const INPUT_ALIASES = ['trigger', '$trigger', '$json', '$input'];
/** The keys in which those products wrap data. An input key of the same name takes precedence. */
const ENVELOPE_KEYS = ['body', 'outputs', 'output', 'json'];
const STEP_FIELDS = ['status', 'text', 'output', 'error', 'responseMetadata'];
/** Names within edit distance 1 of a root identifier that are more likely to be input fields than typos. */
const COMMON_FIELDS = ['content', 'alerts', 'incidents'];
const RUN_FIELDS = ['id', 'url'];

/**
 * Returns the paths in `scope` that `path` may refer to, most likely first. `isNodeReference` is true for the
 * `$("Name")` syntax, which may name another product's trigger node.
 */
export function resolveCandidatePaths(
  path: ValuePath,
  isNodeReference: boolean,
  scope: ReferenceScope,
): ValuePath[] | ReferenceDiagnostic {
  const candidates = listCandidatePaths(path, isNodeReference, scope);
  if (!Array.isArray(candidates)) return candidates;
  const diagnostics = candidates.map((candidate) => findDeclaredSchema(candidate, scope).diagnostic);
  const validCandidates = candidates.filter((_, index) => !diagnostics[index]);
  return validCandidates.length > 0 ? validCandidates : (diagnostics[0] ?? []);
}

function listCandidatePaths(
  [rootKey, ...remainingKeys]: ValuePath,
  isNodeReference: boolean,
  { names: scopeNames, steps = [], input }: ReferenceScope,
): ValuePath[] | ReferenceDiagnostic {
  const name = String(rootKey).replace(/^\$/, '');
  const inputPath = ['input', name, ...remainingKeys];
  const inputFieldHint = `If it is a field of the input, write ${formatValuePath(inputPath)}.`;
  const isInputField = getChildValue(input?.properties ?? null, name) !== undefined;
  // `run` is also a common name of an input field or a step, so only its own fields refer to the run.
  const mayReadRun = name === 'run' && scopeNames.includes(name) && !isInputField && !steps.includes(name);
  const runField = mayReadRun && !isNodeReference && findSimilarName(String(remainingKeys[0]), RUN_FIELDS);
  if (runField)
    return runField === remainingKeys[0]
      ? [[name, ...remainingKeys]]
      : {
          message: `reads "${remainingKeys[0]}", which is not a field of the run`,
          suggestion: `Did you mean "${runField}"? ${inputFieldHint}`,
        };
  const names = scopeNames.filter((scopeName) => scopeName !== 'run');
  if (!isNodeReference && INPUT_ALIASES.includes(String(rootKey))) {
    const unwrappedPaths = ENVELOPE_KEYS.includes(String(remainingKeys[0]))
      ? [['input', ...remainingKeys.slice(1)]]
      : [];
    return [['input', ...remainingKeys], ...unwrappedPaths];
  }
  if (name === 'steps' && names.includes(name))
    return remainingKeys.length > 0 ? resolveStepPath(remainingKeys, steps) : [[name]];
  if (steps.includes(name) && (isNodeReference || !names.includes(name)))
    return resolveStepPath([name, ...remainingKeys], steps);
  if (isNodeReference) return [inputPath, ['input', ...remainingKeys]];
  if (names.includes(name)) return [[name, ...remainingKeys]];
  if (isInputField) return [inputPath];

  if (name === 'steps' && remainingKeys.length > 0) {
    return {
      message: 'reads a step, and only workflows have steps',
      suggestion: `Pass the value in as input. ${inputFieldHint}`,
    };
  }
  const intendedName = COMMON_FIELDS.includes(name) ? undefined : findSimilarName(name, [...names, 'trigger'], 1);
  if (!intendedName) return [inputPath];
  return {
    message: `starts with the unknown name "${name}"`,
    suggestion: `Did you mean "${intendedName}"? ${inputFieldHint}`,
  };
}

function resolveStepPath([id, ...remainingKeys]: ValuePath, steps: string[]): ValuePath[] | ReferenceDiagnostic {
  const step = String(id);
  if (!steps.includes(step))
    return { message: `reads "${step}", which is not an earlier step`, suggestion: suggestName(step, steps) };
  if (STEP_FIELDS.includes(String(remainingKeys[0]))) return [['steps', step, ...remainingKeys]];
  return [
    [
      'steps',
      step,
      'output',
      ...(ENVELOPE_KEYS.includes(String(remainingKeys[0])) ? remainingKeys.slice(1) : remainingKeys),
    ],
  ];
}

/**
 * Finds the schema declared for `path`. Only a plain, closed object schema excludes a key; other schemas are checked
 * at run time.
 */
export function findDeclaredSchema(
  path: ValuePath,
  { input, outputs }: ReferenceScope,
): { schema?: Json; diagnostic?: ReferenceDiagnostic } {
  const [rootKey, id, field] = path;
  if (rootKey === 'input') return walkSchema(path, 1, input, 'the input schema');
  if (rootKey !== 'steps' || field !== 'output') return {};
  return walkSchema(path, 3, outputs?.get(String(id)), "that agent's output");
}

function walkSchema(
  path: ValuePath,
  startIndex: number,
  root: Json | undefined,
  schemaLabel: string,
): { schema?: Json; diagnostic?: ReferenceDiagnostic } {
  let schema = root;
  for (const [depth, key] of path.slice(startIndex).entries()) {
    if (!isObject(schema) || schema.$ref || schema.patternProperties || schema.prefixItems) return {};
    const properties: JsonSchema = isObject(schema.properties) ? schema.properties : {};
    const child: Json | undefined = schema.type === 'array' ? schema.items : getChildValue(properties, key);
    if (child === undefined && schema.additionalProperties === false) {
      const message = `reads ${formatValuePath(path.slice(0, startIndex + depth + 1))}, which ${schemaLabel} does not allow`;
      return { diagnostic: { message, suggestion: suggestName(String(key), Object.keys(properties)) } };
    }
    schema = child;
  }
  return { schema };
}

import { isObject, type Json, type JsonSchema, stringifyJson } from '../util/json.ts';
import { mapSubschemas, memoizeBySchema, omitKeys, toObject } from './keywords.ts';
import { DEFS_PREFIX, normalizeSchema } from './normalize.ts';

/** Shared definitions can expand exponentially, so inlining stops after this many characters. */
const MAX_INLINED_CHARS = 100_000;
const MAX_REFERENCE_DEPTH = 32;
const ANNOTATION_KEYWORDS = ['title', 'description', 'default', 'examples'];

/** Returns the normalized schema `root` with each non-recursive `$ref` replaced by its definition. */
export const inlineReferences = memoizeBySchema((root): JsonSchema => {
  if (!root.$defs) return root;
  const definitions = toObject(root.$defs);
  let inlinedChars = 0;

  function inlineNode(node: Json, ancestors: string[]): Json {
    if (!isObject(node)) return node;
    const schema = mapSubschemas(node, (child) => inlineNode(child, ancestors));
    const { $ref, ...siblings } = schema;
    const isOverLimit = inlinedChars > MAX_INLINED_CHARS || ancestors.length >= MAX_REFERENCE_DEPTH;
    if (typeof $ref !== 'string' || ancestors.includes($ref) || isOverLimit) return schema;
    const definition = definitions[$ref.slice(DEFS_PREFIX.length)] ?? {};
    inlinedChars += stringifyJson(definition).length;
    const target = inlineNode(definition, [...ancestors, $ref]);
    if (!isObject(target)) return target;
    const hasConflict = Object.keys(omitKeys(siblings, ...ANNOTATION_KEYWORDS)).some((keyword) => keyword in target);
    return hasConflict ? { allOf: [target, siblings] } : { ...target, ...siblings };
  }

  // Normalizing again removes unreferenced definitions.
  return normalizeSchema({ ...toObject(inlineNode(omitKeys(root, '$defs'), [])), $defs: definitions }).schema;
});

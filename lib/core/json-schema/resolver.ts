import { unescape as percentDecode } from 'node:querystring';
import { isObject, type Json, type JsonSchema } from '../util/json.ts';
import { isSchema, listSubschemas } from './keywords.ts';

const DOCUMENT_URI = 'schema:/document';

/** Returns the target of `reference`, which occurs in the subschema `referringSchema`. */
export type RefResolver = (reference: string, referringSchema: JsonSchema) => Json | undefined;

/** Resolves pointers, anchors and ids inside one document. Nothing is ever fetched. */
export function createRefResolver(root: JsonSchema): RefResolver {
  const schemasByUri = new Map<string, JsonSchema>();
  const baseUris = new Map<JsonSchema, string>();

  function indexSchema(schema: Json, parentBase: string): void {
    if (!isObject(schema) || baseUris.has(schema)) return;
    const id = schema.$id ?? schema.id;
    const [base, fragment] = (typeof id === 'string' && resolveUri(id, parentBase)) || [parentBase, ''];
    baseUris.set(schema, base);
    if (!schemasByUri.has(base)) schemasByUri.set(base, schema);
    for (const anchor of [fragment, schema.$anchor, schema.$dynamicAnchor]) {
      if (anchor) schemasByUri.set(`${base}#${anchor}`, schema);
    }
    for (const [child] of listSubschemas(schema)) indexSchema(child, base);
  }
  indexSchema(root, DOCUMENT_URI);

  return (reference, referringSchema) => {
    const location = resolveUri(reference, baseUris.get(referringSchema) ?? DOCUMENT_URI);
    if (!location) return undefined;
    const [base, fragment] = location;
    if (fragment && !fragment.startsWith('/')) return schemasByUri.get(`${base}#${fragment}`);
    const target = fragment.split('/').slice(1).reduce(getPointerChild, schemasByUri.get(base));
    if (target === undefined || !isSchema(target)) return undefined;
    // A pointer may target a schema under an unknown keyword, such as OpenAPI's `components`, which is not yet indexed.
    indexSchema(target, base);
    return target;
  };
}

function resolveUri(reference: string, base: string): [document: string, fragment: string] | undefined {
  const [address = '', fragment = ''] = reference.split('#');
  if (address && !URL.canParse(address, base)) return undefined;
  return [address ? new URL(address, base).href : base, percentDecode(fragment)];
}

function getPointerChild(value: Json | undefined, segment: string): Json | undefined {
  const key = segment.replaceAll('~1', '/').replaceAll('~0', '~');
  if (Array.isArray(value)) return value[Number(key)];
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

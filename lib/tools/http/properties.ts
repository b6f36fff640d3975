import { createRefResolver } from '../../core/json-schema/resolver.ts';
import { isObject, type JsonObject, type JsonSchema } from '../../core/util/json.ts';

/** Returns the properties that `root` declares, directly or through `$ref`, `allOf`, `anyOf` and `oneOf`. */
export function listProperties(root: JsonSchema): JsonObject {
  const schemas = new Set([root]);
  const resolveRef = createRefResolver(root);
  for (const schema of schemas) {
    const { $ref, allOf, anyOf, oneOf } = schema;
    const parts = [typeof $ref === 'string' ? resolveRef($ref, schema) : undefined, allOf, anyOf, oneOf].flat();
    for (const part of parts) if (isObject(part)) schemas.add(part);
  }
  return Object.assign({}, ...[...schemas].reverse().map(({ properties }) => properties));
}

import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { isObject, type JsonSchema, stringifyJson } from '../../core/util/json.ts';
import { findNearestName } from '../../core/util/suggest.ts';
import type { BlobEncoding } from './protocol.ts';
import type { SdkAction } from './sdk-action.ts';
import { resolveShape, type SdkShape } from './shapes.ts';

const MAX_DEPTH = 4;
/** About 1,000 tokens, which are billed on every model call. */
const MAX_SCHEMA_LENGTH = 4000;

/**
 * Generates a JSON Schema for the request, without `hiddenNames` and the members that the SDK generates. The depth is
 * reduced until the schema is within `MAX_SCHEMA_LENGTH`.
 */
export function generateParameters({ input }: SdkAction, hiddenNames: unknown[], encoding: BlobEncoding): JsonSchema {
  const members = new Map(
    [...input.members].filter(([name, { isGenerated }]) => !isGenerated && !hiddenNames.includes(name)),
  );
  for (let depth = MAX_DEPTH; ; depth--) {
    const schema = toJsonSchema({ ...input, members }, depth, encoding);
    if (depth === 1 || stringifyJson(schema).length <= MAX_SCHEMA_LENGTH) return schema;
  }
}

function toJsonSchema(shape: SdkShape, depth: number, encoding: BlobEncoding): JsonSchema {
  switch (shape.kind) {
    case 'document':
      return {};
    case 'timestamp':
      return { type: 'string', description: 'ISO 8601' };
    case 'blob':
      return encoding === 'base64' ? { type: 'string', description: 'base64' } : { type: 'string' };
    case 'list':
      return { type: 'array', items: toJsonSchema(resolveShape(shape.item), depth, encoding) };
    case 'map':
      if (depth === 0) return { type: 'object' };
      return { type: 'object', additionalProperties: toJsonSchema(resolveShape(shape.item), depth - 1, encoding) };
    case 'structure': {
      if (depth === 0) return { type: 'object' };
      const members = [...shape.members];
      const properties = members.map(([name, member]) => [
        name,
        toJsonSchema(resolveShape(member.shape), depth - 1, encoding),
      ]);
      const required = members.filter(([, member]) => member.required && !member.isGenerated).map(([name]) => name);
      return { type: 'object', properties: Object.fromEntries(properties), ...(required.length > 0 && { required }) };
    }
    default:
      return { type: shape.kind };
  }
}

/** Reports parameters that are not members of the request, and required members that are missing. */
export function checkMembers(
  action: SdkAction,
  parameters: JsonSchema,
  fixedNames: string[],
  context: CompileContext,
): void {
  const { input, operation } = action;
  const declaredNames = isObject(parameters.properties) ? Object.keys(parameters.properties) : [];
  for (const name of declaredNames) checkMemberName([action], name, context.getChild('parameters', 'properties', name));
  for (const [name, { required, isGenerated }] of input.members) {
    if (!required || isGenerated || declaredNames.includes(name) || fixedNames.includes(name)) continue;
    context
      .getChild('parameters')
      .reportDiagnostic(`${operation} requires ${name}.`, 'Add it to `parameters` or to `fixed`.');
  }
}

/** Reports `name` unless it is a member of the request of one of `actions`. */
export function checkMemberName(actions: SdkAction[], name: string, context: CompileContext): void {
  const memberNames = actions.flatMap(({ input }) => [...input.members.keys()]);
  if (memberNames.includes(name)) return;
  context.reportDiagnostic(
    actions.length === 1 ? `${actions[0]?.operation} has no parameter ${name}.` : `No action has a parameter ${name}.`,
    memberNames.length > 0
      ? `Did you mean ${findNearestName(name, memberNames)}?`
      : 'Remove it: the action has no parameters.',
  );
}

import { isObject, type Json, type JsonObject, type JsonSchema } from '../core/util/json.ts';
import { toolTypes } from '../tools/types.ts';
import { agentSchema } from './agent/schema.ts';
import { commonToolSchema } from './tools.ts';
import { stepSchemas, workflowSchema } from './workflow/schema.ts';

const VARIABLE_REFERENCE_SCHEMA = { type: 'string', pattern: String.raw`\{\{\s*vars\.` };

/**
 * Builds JSON Schemas for editor completion from the compiler's schemas. The compiler validates each tool and step
 * separately, by its kind, so their schemas are merged in here.
 */
export function buildEditorSchemas(): Record<'agent' | 'workflow', JsonSchema> {
  const tool = { $ref: '#/definitions/tool' };
  const steps = { type: 'array', items: { $ref: '#/definitions/step' } };
  const createHeader = (title: string): JsonObject => ({ $schema: 'http://json-schema.org/draft-07/schema#', title });
  const onError = {
    anyOf: [
      { enum: ['stop', 'continue'] },
      closeObjectSchema({ type: 'object', required: ['steps'], properties: { steps } }),
    ],
  };
  const step = {
    anyOf: [
      mergeProperties(stepSchemas.agent, { onError }),
      mergeProperties(stepSchemas.tool, { onError, tool }),
      mergeProperties(stepSchemas.switch, {
        cases: { type: 'object', additionalProperties: { anyOf: [steps, { type: 'null' }] } },
        default: steps,
      }),
      mergeProperties(stepSchemas.forEach, { steps }),
    ],
  };
  const tools = { type: 'object', additionalProperties: { anyOf: [tool, { type: 'null' }] } };
  return {
    agent: allowVariables({
      ...createHeader('Stepagent agent'),
      ...mergeProperties(agentSchema, { tools }),
      definitions: { tool: buildToolSchema() },
    }),
    workflow: allowVariables({
      ...createHeader('Stepagent workflow'),
      ...mergeProperties(workflowSchema, { steps }),
      definitions: { tool: buildToolSchema(), step },
    }),
  };
}

/** Returns a copy of `schema` in which every property and item may also be a string with a reference to a variable. */
function allowVariables(schema: JsonObject): JsonObject {
  const allowReference = (child: Json): Json => {
    if (!isObject(child)) return child;
    const { description, ...keywords } = child;
    const acceptsAnyString = Object.entries(keywords).every(([key, value]) => key === 'type' && value === 'string');
    if (acceptsAnyString) return child;
    return { ...(description && { description }), anyOf: [allowVariables(keywords), VARIABLE_REFERENCE_SCHEMA] };
  };
  const mapValues = (map: Json, convertChild: (child: JsonObject) => Json): JsonObject =>
    Object.fromEntries(
      Object.entries(map as JsonObject).map(([key, child]) => [key, convertChild(child as JsonObject)]),
    );
  const convertKeyword = (keyword: string, value: Json): Json => {
    if (keyword === 'properties' || keyword === 'patternProperties') return mapValues(value, allowReference);
    if (keyword === 'items' || keyword === 'additionalProperties') return allowReference(value);
    if (keyword === 'definitions') return mapValues(value, allowVariables);
    if (keyword === 'anyOf' || keyword === 'allOf') return (value as JsonObject[]).map(allowVariables);
    return keyword === 'then' ? allowVariables(value as JsonObject) : value;
  };
  return Object.fromEntries(Object.entries(schema).map(([key, value]) => [key, convertKeyword(key, value)]));
}

function buildToolSchema(): JsonObject {
  const types = Object.entries(toolTypes).filter(([, type]) => !type.isInternal);
  const branches = types.map(([name, { schema }]) => ({
    if: { required: ['type'], properties: { type: { const: name } } },
    // biome-ignore lint/suspicious/noThenProperty: it is JSON Schema's keyword.
    then: mergeProperties(schema, toJsonSchema(commonToolSchema).properties as JsonObject),
  }));
  return { type: 'object', properties: { type: { enum: types.map(([name]) => name) } }, allOf: branches };
}

function mergeProperties(schema: object, properties: JsonObject): JsonObject {
  const jsonSchema = toJsonSchema(schema);
  return { ...jsonSchema, properties: { ...(jsonSchema.properties as JsonObject), ...properties } };
}

function toJsonSchema(schema: object): JsonObject {
  return JSON.parse(JSON.stringify(schema), (_key, value: Json) =>
    isObject(value) ? closeObjectSchema(value) : value,
  );
}

/** The compiler rejects unknown keys by default, but an editor needs an explicit `additionalProperties: false`. */
function closeObjectSchema(schema: JsonObject): JsonObject {
  return schema.type === 'object' && schema.properties ? { additionalProperties: false, ...schema } : schema;
}

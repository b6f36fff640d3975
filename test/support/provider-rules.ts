// The documented schema rules of each provider. Shares no code with lib/core/json-schema, for which it is the oracle.
import { Ajv2020 } from 'ajv/dist/2020.js';

const metaSchema = new Ajv2020({ strict: false, validateFormats: false });
const splitWords = (text) => text.split(' ');
const STRING_FORMATS = splitWords('date-time time date duration email hostname ipv4 ipv6 uuid');
const COMMON_KEYWORDS = splitWords('type title description properties required items enum anyOf');
const BOUND_KEYWORDS = splitWords('minimum maximum minItems maxItems');

function listNodes(node, depth = 0) {
  if (typeof node !== 'object') return [];
  const level = depth + (node.type === 'object' || node.type === 'array' ? 1 : 0);
  const children = [
    ...['properties', 'patternProperties', '$defs'].flatMap((key) => Object.values(node[key] ?? {})),
    ...splitWords('items prefixItems anyOf oneOf allOf not if then else additionalProperties').flatMap(
      (key) => node[key] ?? [],
    ),
  ];
  return [{ node, level }, ...children.flatMap((child) => listNodes(child, level))];
}

/** Returns the names of the rules that `schema` violates. */
function listViolatedRules(schema, { keywords = undefined, checkNode, checkTotals = () => ({}) }) {
  const nodes = listNodes(schema);
  const sumOverNodes = (getCount) => nodes.reduce((total, { node }) => total + getCount(node), 0);
  const results = [
    {
      'object root': schema.type === 'object',
      'valid 2020-12': metaSchema.validateSchema(schema),
      ...checkTotals(sumOverNodes),
    },
    ...splitWords('anyOf oneOf allOf not enum $ref').map((key) => ({ [`no ${key} at the root`]: !(key in schema) })),
    ...nodes.map(({ node, level }) => checkNode(node, level)),
    ...nodes.flatMap(({ node }) =>
      Object.keys(node).map((key) => ({ [`no ${key}`]: keywords?.includes(key) ?? true })),
    ),
  ];
  return [...new Set(results.flatMap((result) => Object.keys(result).filter((rule) => !result[rule])))];
}

const getPropertyNames = (node) => Object.keys(node.properties ?? {});
const checkStrictNode = (node) => ({
  typed: 'type' in node !== 'anyOf' in node,
  closed: node.type !== 'object' || node.additionalProperties === false,
  'array has items': node.type !== 'array' || 'items' in node,
  'scalar enum': (node.enum ?? []).every((value) => value === null || typeof value !== 'object'),
});

const checkClaudeSchema = (schema) =>
  listViolatedRules(schema, {
    keywords: [...COMMON_KEYWORDS, ...splitWords('additionalProperties const default format minItems')],
    checkNode: (node) => ({
      ...checkStrictNode(node),
      format: !node.format || [...STRING_FORMATS, 'uri'].includes(node.format),
      minItems: (node.minItems ?? 0) <= 1,
    }),
    checkTotals: (sumOverNodes) => ({
      optional:
        sumOverNodes((node) => getPropertyNames(node).filter((name) => !node.required?.includes(name)).length) <= 12,
      unions: sumOverNodes((node) => (node.anyOf || Array.isArray(node.type) ? 1 : 0)) <= 16,
    }),
  });

export const nativeSchemaCheckers = {
  anthropic: checkClaudeSchema,
  bedrock: checkClaudeSchema,
  openai: (schema) =>
    listViolatedRules(schema, {
      keywords: [
        ...COMMON_KEYWORDS,
        ...BOUND_KEYWORDS,
        ...splitWords('additionalProperties pattern format multipleOf'),
      ].concat(splitWords('exclusiveMinimum exclusiveMaximum')),
      checkNode: (node, level) => ({
        ...checkStrictNode(node),
        'all required': getPropertyNames(node).every((name) => node.required?.includes(name)),
        format: !node.format || STRING_FORMATS.includes(node.format),
        depth: level <= 10,
      }),
      checkTotals: (sumOverNodes) => ({
        properties: sumOverNodes((node) => getPropertyNames(node).length) <= 5000,
        enums: sumOverNodes((node) => node.enum?.length ?? 0) <= 1000,
      }),
    }),
  gemini: (schema) =>
    listViolatedRules(schema, {
      keywords: [...COMMON_KEYWORDS, ...BOUND_KEYWORDS, ...splitWords('additionalProperties format prefixItems')],
      checkNode: (node) => ({ enum: (node.enum ?? []).every((value) => ['string', 'number'].includes(typeof value)) }),
    }),
};

export function checkToolSchema(schema, provider) {
  const checkCommonRules = (node) => ({
    'array has items': ![node.type].flat().includes('array') || 'items' in node,
    'no ids': !('$schema' in node || '$id' in node || 'id' in node),
    'reference resolves': !node.$ref || node.$ref.replace('#/$defs/', '') in schema.$defs,
  });
  if (provider !== 'gemini') return listViolatedRules(schema, { checkNode: checkCommonRules });
  return listViolatedRules(schema, {
    keywords: [...COMMON_KEYWORDS, ...BOUND_KEYWORDS, ...splitWords('nullable format pattern minLength maxLength')],
    checkNode: (node) => ({
      ...checkCommonRules(node),
      'one type': !Array.isArray(node.type) && node.type !== 'null',
      'anyOf has no sibling keywords': !node.anyOf || Object.keys(node).length === 1,
      'string enum':
        !node.enum || (node.type === 'string' && node.enum.every((value) => typeof value === 'string' && value)),
      'required are listed': (node.required ?? []).every((name) => getPropertyNames(node).includes(name)),
      format: !node.format || node.format === 'date-time',
    }),
  });
}

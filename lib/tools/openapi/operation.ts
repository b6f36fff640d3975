import type { JsonObject, JsonSchema } from '../../core/util/json.ts';
import {
  type BodyTemplate,
  createArgumentPattern,
  type HttpConfig,
  type PatternPart,
  type RequestField,
} from '../http/config.ts';
import { parsePathAndQuery } from '../http/target.ts';
import { isSafeMethod } from '../network/method.ts';
import { formatRoute, type OpenApiOperation, resolveRefs, shortenDescription } from './document.ts';
import { getOperationInputs, isReserved, listPropertyNames, type OperationInput } from './inputs.ts';
import { toStandaloneSchema } from './schema.ts';

const MAX_DESCRIPTION_CHARS = 400;

/** The names of the values that the tool definition sets. */
export interface PresetNames {
  fixed: string[];
  headers: string[];
  query: string[];
}

export type RequestTemplate = Pick<
  HttpConfig,
  'path' | 'search' | 'query' | 'headers' | 'cookies' | 'body' | 'defaults'
>;

/** An input, with the name of the tool argument that supplies its value. */
type BoundInput = OperationInput & { argument: string };

/**
 * Assigns each input a unique argument name in the characters that providers accept. A name in `fixedNames` is
 * unchanged, and supplies every input of that name.
 */
function bindArguments(inputs: OperationInput[], fixedNames: string[]): BoundInput[] {
  const usedNames = new Set<string>();
  return inputs.map((input) => {
    if (fixedNames.includes(input.name)) return { ...input, argument: input.name };
    const sanitizedName = input.name.replace(/[^\w.-]+/g, '_').slice(0, 50);
    const prefixedName = `${input.location === 'field' ? 'body' : input.location}_${sanitizedName}`;
    const isUsed = (name: string): boolean =>
      usedNames.has(name) || (name !== input.name && inputs.some((otherInput) => otherInput.name === name));
    let argument = sanitizedName;
    for (let attempt = 1; isUsed(argument); attempt++)
      argument = attempt === 1 ? prefixedName : `${prefixedName}_${attempt}`;
    usedNames.add(argument);
    return { ...input, argument };
  });
}

function buildBodyTemplate(mediaType: string, inputs: BoundInput[]): BodyTemplate {
  const bodyInput = inputs.find(({ location }) => location === 'body');
  if (bodyInput) return { mediaType, value: createArgumentPattern(bodyInput.argument) };
  const fields = inputs.filter(({ location }) => location === 'field');
  return {
    mediaType,
    value: { object: Object.fromEntries(fields.map(({ name, argument }) => [name, createArgumentPattern(argument)])) },
    styles: Object.fromEntries(fields.flatMap(({ name, style }) => (style ? [[name, style]] : []))),
    files: fields.filter(({ isFile }) => isFile).map(({ name }) => name),
  };
}

function parsePathTemplate(path: string, inputs: BoundInput[]): PatternPart[] {
  return path.split(/(\{[^{}]+\})/).map((segment) => {
    const input = inputs.find(({ name, location }) => location === 'path' && segment === `{${name}}`);
    return input ? { argument: input.argument, style: input.style, label: input.name } : segment;
  });
}

export function describeOperation(operation: OpenApiOperation): string {
  const summary = shortenDescription(operation.details.summary, MAX_DESCRIPTION_CHARS);
  const description = shortenDescription(operation.details.description, MAX_DESCRIPTION_CHARS);
  if (!summary || !description) return summary ?? description ?? formatRoute(operation);
  const title = summary.replace(/\.$/, '');
  return description.toLowerCase().includes(title.toLowerCase()) ? description : `${title}. ${description}`;
}

/** Returns the parameter schema for the model, the request template, and the names of all arguments of `operation`. */
export function compileOperation(
  spec: JsonObject,
  operation: OpenApiOperation,
  presetNames: PresetNames,
): {
  parameters: JsonSchema;
  request: RequestTemplate;
  names: string[];
  serverDefaults: string[];
  bodyNames: string[];
} {
  const { inputs, mediaType } = getOperationInputs(spec, operation);
  const isPreset = ({ name, location }: OperationInput): boolean =>
    location === 'header'
      ? presetNames.headers.includes(name.toLowerCase())
      : location === 'query' && presetNames.query.includes(name);
  const boundInputs = bindArguments(
    inputs.filter((input) => !isPreset(input) && (presetNames.fixed.includes(input.name) || !isReserved(spec, input))),
    presetNames.fixed,
  );

  // A header with a default, such as an API version, is not exposed to the model.
  const defaults: JsonObject = {};
  for (const { argument, location, schema } of boundInputs) {
    const value = location === 'header' ? resolveRefs(spec, schema).default : undefined;
    if (value !== undefined) defaults[argument] = value;
  }
  const modelInputs = boundInputs.filter(({ argument }) => !Object.hasOwn(defaults, argument));
  const parameters = toStandaloneSchema(spec, {
    properties: Object.fromEntries(
      modelInputs.map(({ argument, schema }) => [argument, { ...schema, readOnly: false }]),
    ),
    required: modelInputs.filter(({ required }) => required).map(({ argument }) => argument),
    additionalProperties: false,
  });

  const listFields = (expectedLocation: OperationInput['location']): RequestField[] =>
    boundInputs
      .filter(({ location }) => location === expectedLocation)
      .map(({ name, argument, style }) => ({ name, value: createArgumentPattern(argument), style }));
  const request: RequestTemplate = {
    ...parsePathAndQuery(parsePathTemplate(operation.path, boundInputs)),
    query: listFields('query'),
    headers: listFields('header'),
    cookies: listFields('cookie'),
    body: mediaType === undefined ? undefined : buildBodyTemplate(mediaType, boundInputs),
    defaults,
  };
  // A body default could overwrite a stored value, and the filter defaults of a read may be mutually exclusive.
  const serverDefaults = modelInputs
    .filter(({ location }) => location === 'field' || location === 'body' || isSafeMethod(operation.method))
    .map(({ argument }) => argument);
  const bodyNames = listPropertyNames(spec, boundInputs.find(({ location }) => location === 'body')?.schema);
  return { parameters, request, names: boundInputs.map(({ argument }) => argument), serverDefaults, bodyNames };
}

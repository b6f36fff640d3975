import { isObject, type Json, type JsonObject } from '../../core/util/json.ts';
import { getBodyEncoding, type SerializationStyle } from '../http/config.ts';
import { isCredentialName } from '../http/patterns.ts';
import { type OpenApiOperation, resolveRefs, toArrayOrEmpty, toObjectOrEmpty } from './document.ts';
import { isReadOnly } from './schema.ts';

/** One input of an operation, in a common form for Swagger 2.0 and OpenAPI 3. */
export interface OperationInput {
  name: string;
  /** `field` is a property of the body, and `body` is the entire body. */
  location: 'path' | 'query' | 'header' | 'cookie' | 'field' | 'body';
  schema: JsonObject;
  required: boolean;
  style?: SerializationStyle;
  isFile?: boolean;
}

export interface OperationInputs {
  inputs: OperationInput[];
  /** The media type of the body, if there is one. */
  mediaType?: string;
}

const PARAMETER_LOCATIONS = ['path', 'query', 'header', 'cookie'] as const;
const ENCODINGS = ['json', 'form', 'multipart', 'text'];
const STYLE_BY_COLLECTION_FORMAT: Record<string, string> = {
  ssv: 'spaceDelimited',
  pipes: 'pipeDelimited',
  tsv: 'tabDelimited',
};

function getStyle(spec: JsonObject, parameter: JsonObject): SerializationStyle {
  const { collectionFormat: format, content, in: location = 'query' } = parameter;
  if (spec.swagger) return { name: STYLE_BY_COLLECTION_FORMAT[String(format)] ?? 'form', explode: format === 'multi' };
  if (Object.keys(toObjectOrEmpty(content)).some((type) => getBodyEncoding(type) === 'json')) return { name: 'json' };
  const name = String(parameter.style ?? (location === 'path' || location === 'header' ? 'simple' : 'form'));
  return { name, explode: Boolean(parameter.explode ?? name === 'form') };
}

function toOperationInput(
  spec: JsonObject,
  parameter: JsonObject,
  location: OperationInput['location'],
): OperationInput {
  const { name, description, content, required } = parameter;
  const [media] = Object.values(toObjectOrEmpty(content));
  const schema = toObjectOrEmpty(parameter.schema ?? toObjectOrEmpty(media).schema ?? parameter);
  return {
    name: String(name),
    location,
    schema: description ? { ...schema, description } : schema,
    required: required === true || location === 'path',
    style: getStyle(spec, parameter),
    isFile: parameter.type === 'file',
  };
}

/** Returns the body's properties as inputs, or undefined if `schema` does not declare a fixed set of properties. */
function listBodyFields(
  spec: JsonObject,
  schema: Json | undefined,
  encodings: JsonObject,
): OperationInput[] | undefined {
  const sources = new Set([schema]);
  const parts: JsonObject[] = [];
  for (const source of sources) {
    const part = resolveRefs(spec, source);
    if (part.oneOf || part.anyOf || part.additionalProperties || part.patternProperties) return undefined;
    if (part.discriminator && source === schema) return undefined;
    parts.unshift(part);
    for (const subschema of toArrayOrEmpty(part.allOf)) sources.add(subschema);
  }
  const properties: JsonObject = Object.assign({}, ...parts.map((part) => toObjectOrEmpty(part.properties)));
  const required = parts.flatMap((part) => toArrayOrEmpty(part.required));
  if (Object.keys(properties).length === 0) return undefined;
  return [...new Set([...Object.keys(properties), ...required.map(String)])]
    .filter((name) => !isReadOnly(spec, properties[name]))
    .map((name) => {
      const { format, contentMediaType, items } = resolveRefs(spec, properties[name]);
      const encoding = toObjectOrEmpty(encodings[name]);
      return {
        name,
        location: 'field',
        schema: toObjectOrEmpty(properties[name]),
        required: required.includes(name),
        style: encoding.style || encoding.explode !== undefined ? getStyle(spec, encoding) : undefined,
        isFile: format === 'binary' || toObjectOrEmpty(items).format === 'binary' || contentMediaType !== undefined,
      };
    });
}

/** Lists the property names that `schema`, its alternatives or its items declare. */
export function listPropertyNames(spec: JsonObject, schema: Json | undefined): string[] {
  const sources = new Set([schema]);
  const names: string[] = [];
  for (const source of sources) {
    const { properties, allOf, anyOf, oneOf, items } = resolveRefs(spec, source);
    names.push(...Object.keys(toObjectOrEmpty(properties)));
    for (const subschema of [allOf, anyOf, oneOf, items].flat()) sources.add(subschema);
  }
  return names;
}

function getBodyInputs(spec: JsonObject, { content, required, description }: JsonObject): OperationInputs {
  const candidates = Object.entries(toObjectOrEmpty(content)).map(([type, media]) => {
    const mediaType = type.includes('*') ? 'application/json' : type;
    const rank = ENCODINGS.indexOf(getBodyEncoding(mediaType)) - Number(mediaType === 'application/json');
    return { mediaType, media: toObjectOrEmpty(media), rank };
  });
  const [preferredCandidate] = candidates.sort((a, b) => a.rank - b.rank);
  if (!preferredCandidate) return { inputs: [] };
  const { mediaType, media } = preferredCandidate;
  const isText = getBodyEncoding(mediaType) === 'text';
  const fields = isText ? undefined : listBodyFields(spec, media.schema, toObjectOrEmpty(media.encoding));
  const bodySchema = isText
    ? { type: 'string', description: `The body, as ${mediaType}.` }
    : toObjectOrEmpty(media.schema);
  const schema = description && !isText ? { ...bodySchema, description } : bodySchema;
  return { mediaType, inputs: fields ?? [{ name: 'body', location: 'body', schema, required: required === true }] };
}

function getSwaggerBodyInputs(
  spec: JsonObject,
  { details }: OpenApiOperation,
  parameters: JsonObject[],
): OperationInputs {
  const mediaTypes = toArrayOrEmpty(details.consumes ?? spec.consumes).map(String);
  const body = parameters.find((parameter) => parameter.in === 'body');
  if (body) {
    const types = mediaTypes.length > 0 ? mediaTypes : ['application/json'];
    return getBodyInputs(spec, { ...body, content: Object.fromEntries(types.map((type) => [type, body])) });
  }
  const inputs = parameters
    .filter((parameter) => parameter.in === 'formData')
    .map((parameter) => toOperationInput(spec, parameter, 'field'));
  if (inputs.length === 0) return { inputs };
  const encodings = mediaTypes.map(getBodyEncoding);
  const isMultipart =
    inputs.some(({ isFile }) => isFile) || (encodings.includes('multipart') && !encodings.includes('form'));
  return { inputs, mediaType: isMultipart ? 'multipart/form-data' : 'application/x-www-form-urlencoded' };
}

export function getOperationInputs(spec: JsonObject, operation: OpenApiOperation): OperationInputs {
  const { details, pathItem, path, method } = operation;
  const pathVariables = [...path.matchAll(/\{([^{}]+)\}/g)].map(([, name = '']) => name);
  // Later entries override earlier ones, so the first entries apply only to path variables that `spec` does not
  // declare.
  const declaredParameters = [
    ...pathVariables.map((name) => ({ name, in: 'path', type: 'string' })),
    ...[...toArrayOrEmpty(pathItem.parameters), ...toArrayOrEmpty(details.parameters)].map((parameter) =>
      resolveRefs(spec, parameter),
    ),
  ];
  const parameters = [
    ...new Map<string, JsonObject>(
      declaredParameters.map((parameter) => [`${parameter.in} ${parameter.name}`, parameter]),
    ).values(),
  ];
  const parameterInputs = PARAMETER_LOCATIONS.flatMap((location) =>
    parameters
      .filter((parameter) => parameter.in === location)
      .map((parameter) => toOperationInput(spec, parameter, location)),
  ).filter(({ name, location }) => location !== 'path' || pathVariables.includes(name));
  if (method === 'GET' || method === 'HEAD') return { inputs: parameterInputs };

  const body = spec.swagger
    ? getSwaggerBodyInputs(spec, operation, parameters)
    : getBodyInputs(spec, resolveRefs(spec, details.requestBody));
  return { ...body, inputs: [...parameterInputs, ...body.inputs] };
}

/** Whether the input is hidden from the model: a credential, which `auth` sets, or a header that the client sets. */
export function isReserved(spec: JsonObject, { name, location, schema }: OperationInput): boolean {
  if (location === 'path') return false;
  if (location === 'header' && /^(accept|content-type|content-length|host)$/i.test(name)) return true;
  const schemes = Object.values(
    toObjectOrEmpty(spec.securityDefinitions ?? toObjectOrEmpty(spec.components).securitySchemes),
  );
  const isMatchingScheme = (scheme: Json): boolean =>
    isObject(scheme) && scheme.in === location && String(scheme.name).toLowerCase() === name.toLowerCase();
  if (schemes.some(isMatchingScheme)) return true;
  if (!isCredentialName(name)) return false;
  // Outside a header, "token" may be a page or device token, and "password" may be that of a new user.
  return location === 'header' || (/token|key/i.test(name) && /\bauth|access token/i.test(String(schema.description)));
}

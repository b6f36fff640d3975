import { type Static, Type } from 'typebox';
import { secretRefSchema } from '../../core/manifest/common-schemas.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { Json, JsonSchema } from '../../core/util/json.ts';
import { listAuthRequirements } from '../network/auth-define.ts';
import type { ToolType } from '../tool-type.ts';
import {
  type BodyTemplate,
  createArgumentPattern,
  getBodyEncoding,
  type HttpConfig,
  type RequestField,
  type ValuePattern,
} from './config.ts';
import { PatternCompiler } from './patterns.ts';
import { listProperties } from './properties.ts';
import { checkSelect, requestKeys, resolveEffect } from './shared-keys.ts';
import { compileTarget } from './target.ts';

const HTTP_METHODS = ['GET', 'HEAD', 'OPTIONS', 'POST', 'PUT', 'PATCH', 'DELETE'];
const BODY_METHODS = ['POST', 'PUT', 'PATCH'];

const schema = Type.Object({
  method: Type.Optional(Type.String()),
  url: Type.Union([Type.String(), secretRefSchema]),
  parameters: Type.Optional(Type.Union([Type.String(), Type.Record(Type.String(), Type.Unknown())])),
  body: Type.Optional(Type.Unknown()),
  ...requestKeys,
});

function compileMethod(
  { method: declaredMethod = 'GET', body }: Static<typeof schema>,
  context: CompileContext,
): string {
  const method = declaredMethod.toUpperCase();
  if (!HTTP_METHODS.includes(method)) {
    context
      .getChild('method')
      .reportDiagnostic(`"${declaredMethod}" is not an HTTP method.`, `Use one of ${HTTP_METHODS.join(', ')}.`);
  } else if (body !== undefined && (method === 'GET' || method === 'HEAD')) {
    context
      .getChild('body')
      .reportDiagnostic(`A ${method} request has no body.`, 'Set method: POST, or move these values to query.');
  }
  return method;
}

function compileBody(value: ValuePattern, headers: Record<string, unknown>, context: CompileContext): BodyTemplate {
  const declaredType = Object.entries(headers).find(([name]) => name.toLowerCase() === 'content-type')?.[1];
  const parts = 'text' in value ? value.text : [];
  const hasLiteralText = parts.some((part) => typeof part === 'string');
  const mediaType =
    typeof declaredType === 'string' ? declaredType : hasLiteralText ? 'text/plain' : 'application/json';
  const isStructured = getBodyEncoding(mediaType) !== 'text';

  if (typeof declaredType === 'string' && declaredType.includes('{')) {
    context.reportDiagnostic(
      'Content-Type determines how body is encoded, so it cannot contain a placeholder or a reference.',
      'Use a literal media type, and define one tool per media type.',
    );
  } else if (
    hasLiteralText &&
    (isStructured || (declaredType === undefined && /^\s*(\{\s*"|\[\s*[{"])/.test(parts.join(''))))
  ) {
    context.reportDiagnostic(
      'body is a string that contains JSON or form data.',
      'Specify body as a mapping, which is encoded automatically.',
    );
  } else if (hasLiteralText && !/^text\/plain/i.test(mediaType) && parts.some((part) => typeof part !== 'string')) {
    context.reportDiagnostic(
      `An interpolated value could change the structure of this ${mediaType} body.`,
      'Make the entire body one placeholder, or build the request in a code tool.',
    );
  } else if (!isStructured && ('object' in value || 'list' in value)) {
    context.reportDiagnostic(
      `A mapping or list cannot be sent as ${mediaType}.`,
      'Specify body as a string, or use a JSON or form Content-Type.',
    );
  }
  return { mediaType, value };
}

export const httpType: ToolType<typeof schema> = {
  schema,
  compile(definition, context) {
    const { url, auth, select, allowPrivate, followRedirects } = definition;
    const method = compileMethod(definition, context);
    const parameters =
      definition.parameters === undefined
        ? { type: 'object', properties: {} }
        : context.getChild('parameters').compileSchema(definition.parameters as JsonSchema | string);
    const properties = listProperties(parameters);
    const names = [...new Set([...Object.keys(properties), ...context.fixed])];
    checkSelect(select, context);

    const patterns = new PatternCompiler(names);
    const headers = patterns.compileHeaders(definition.headers, context.getChild('headers'));
    const query = patterns.compileFields(definition.query, context.getChild('query'));
    let body =
      definition.body === undefined
        ? undefined
        : patterns.compileValue(definition.body as Json, context.getChild('body'));
    const sendsSecret = auth !== undefined || patterns.requirements.length > 0;
    const target =
      typeof url === 'string'
        ? compileTarget(url.trim(), { patterns, sendsSecret, allowPrivate }, context.getChild('url'))
        : { base: patterns.compileSecret(url), path: [], search: [] };

    const remainingFields: RequestField[] = names
      .filter((name) => !patterns.usedArguments.has(name))
      .map((name) => ({ name, value: createArgumentPattern(name) }));
    const isRemainderInBody =
      remainingFields.length > 0 && BODY_METHODS.includes(method) && (!body || 'object' in body);
    const declaredFields = body && 'object' in body ? body.object : {};
    const usedNames = isRemainderInBody
      ? Object.keys(declaredFields)
      : [...query.map(({ name }) => name), ...target.search.map(([start]) => String(start).split('=')[0])];
    for (const { name } of remainingFields.filter((field) => usedNames.includes(field.name))) {
      context.reportDiagnostic(
        `"${name}" is a parameter, and is also set in the ${isRemainderInBody ? 'body' : 'query'}.`,
        `Set that field to "{${name}}", or remove the field or the parameter.`,
      );
    }
    if (isRemainderInBody)
      body = {
        object: { ...declaredFields, ...Object.fromEntries(remainingFields.map((field) => [field.name, field.value])) },
      };
    else query.push(...remainingFields);

    const effect = resolveEffect(method, definition);
    const config: HttpConfig = {
      method,
      ...target,
      query,
      headers,
      body: body && compileBody(body, definition.headers ?? {}, context.getChild('body')),
      auth,
      select,
      allowPrivate,
      followRedirects,
      writes: effect === 'write',
    };
    const urlLabel = typeof url === 'string' ? url.trim().replace(/^https?:\/\/|\?.*/g, '') : 'a configured URL';
    const requirements = [...listAuthRequirements(auth), ...patterns.requirements];
    return [
      {
        name: context.name,
        // This text adds tokens to every model call, and is redundant if the author wrote a description.
        description: context.hasDescription ? '' : `${method} ${urlLabel}`,
        parameters,
        argumentNames: names,
        runner: 'http',
        config,
        effect,
        needs: requirements,
        references: patterns.references,
      },
    ];
  },
};

import { type Static, Type } from 'typebox';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import { isObject, type JsonObject } from '../../core/util/json.ts';
import { findNearestName } from '../../core/util/suggest.ts';
import type { HttpConfig, UrlTemplate } from '../http/config.ts';
import { PatternCompiler } from '../http/patterns.ts';
import { checkSelect, requestKeys, resolveEffect } from '../http/shared-keys.ts';
import { compileTarget } from '../http/target.ts';
import { toUniqueToolName } from '../names.ts';
import { listAuthRequirements } from '../network/auth-define.ts';
import type { ToolCompileContext, ToolDraft, ToolType } from '../tool-type.ts';
import { findServerUrl, formatRoute, listOperations, type OpenApiOperation, SpecError } from './document.ts';
import { compileOperation, describeOperation } from './operation.ts';

const schema = Type.Object({
  spec: Type.String({ minLength: 1 }),
  operations: Type.Array(Type.String(), { minItems: 1 }),
  baseUrl: Type.Optional(Type.String()),
  ...requestKeys,
});
type OpenApiDefinition = Static<typeof schema>;

function readSpec(path: string, context: CompileContext): JsonObject | undefined {
  if (/^https?:\/\//i.test(path)) {
    return void context.reportDiagnostic(
      'spec is a URL.',
      "Download the file to the agent's directory, and set spec to its path.",
    );
  }
  const spec = context.readData(path);
  if (spec === undefined) return undefined;
  if (isObject(spec) && (/^2/.test(String(spec.swagger)) || /^3/.test(String(spec.openapi)))) return spec;
  return void context.reportDiagnostic(
    `${path} is not a Swagger 2.0 or OpenAPI 3 file.`,
    'Specify a file that starts with swagger: "2.0" or openapi: 3.x.',
  );
}

function selectOperations(
  spec: JsonObject,
  selectors: string[],
  context: CompileContext,
): Map<OpenApiOperation, CompileContext> {
  const allOperations = listOperations(spec);
  const selectedOperations = new Map<OpenApiOperation, CompileContext>();
  for (const [index, selector] of selectors.entries()) {
    const route = selector.trim().replace(/^(\w+)\s+(?=\/)/, (_, method) => `${method.toUpperCase()} `);
    const matches = allOperations.filter((operation) => operation.id === selector || formatRoute(operation) === route);
    const [match, duplicate] = matches;
    const operationContext = context.getChild(index);
    if (duplicate) {
      operationContext.reportDiagnostic(
        `${matches.length} operations have the id "${selector}".`,
        `Use one of: ${matches.map(formatRoute).join(', ')}.`,
      );
    } else if (match) {
      selectedOperations.set(match, operationContext);
    } else {
      const knownNames = allOperations.flatMap((operation) => [operation.id ?? [], formatRoute(operation)].flat());
      const suggestion =
        knownNames.length > 0
          ? `Did you mean "${findNearestName(route, knownNames)}"?`
          : 'Set spec to a file that has paths.';
      operationContext.reportDiagnostic(`The file has no operation "${selector}".`, suggestion);
    }
  }
  return selectedOperations;
}

/** Creates a function that returns an operation's server. It caches by URL, so each diagnostic is reported once. */
function createServerResolver(
  spec: JsonObject,
  { baseUrl, auth, allowPrivate }: OpenApiDefinition,
  patterns: PatternCompiler,
  context: CompileContext,
): (operation: OpenApiOperation) => UrlTemplate {
  const options = { patterns, allowPrivate, sendsSecret: auth !== undefined || patterns.requirements.length > 0 };
  const targets = new Map<string | undefined, UrlTemplate>();
  const compileServerUrl = (url: string | undefined): UrlTemplate => {
    if (url !== undefined) return compileTarget(url.trim(), options, context.getChild(baseUrl ? 'baseUrl' : 'spec'));
    context
      .getChild('spec')
      .reportDiagnostic('The spec file does not declare a host.', 'Add baseUrl, such as https://api.example.com/v1.');
    return { base: '', path: [], search: [] };
  };
  return (operation) => {
    const url = baseUrl ?? findServerUrl(spec, operation);
    const target = targets.get(url) ?? compileServerUrl(url);
    targets.set(url, target);
    return target;
  };
}

/** Reports each `fixed` name that is not in `usedNames`, since a typo would let the model set that value. */
function checkFixedNames(usedNames: Set<string>, context: ToolCompileContext): void {
  for (const name of context.fixed.filter((fixedName) => !usedNames.has(fixedName))) {
    const suggestion = usedNames.size > 0 ? `Did you mean "${findNearestName(name, [...usedNames])}"?` : 'Remove it.';
    context
      .getChild('fixed', name)
      .reportDiagnostic(`None of the selected operations has a parameter "${name}".`, suggestion);
  }
}

export const openapiType: ToolType<typeof schema> = {
  schema,
  compile(definition, context) {
    const { auth, select, allowPrivate, followRedirects } = definition;
    checkSelect(select, context);
    const patterns = new PatternCompiler(context.fixed);
    const headers = patterns.compileHeaders(definition.headers, context.getChild('headers'));
    const query = patterns.compileFields(definition.query, context.getChild('query'));
    const spec = readSpec(definition.spec, context.getChild('spec'));
    if (!spec) return [];

    const resolveServer = createServerResolver(spec, definition, patterns, context);
    const presetNames = {
      fixed: context.fixed,
      headers: [...headers, ...(auth?.header ? [auth.header] : [])].map(({ name }) => name.toLowerCase()),
      query: query.map(({ name }) => name),
    };
    const drafts: ToolDraft<HttpConfig>[] = [];
    const usedNames = new Set<string>();
    for (const [operation, operationContext] of selectOperations(
      spec,
      definition.operations,
      context.getChild('operations'),
    )) {
      try {
        const { parameters, request, names, serverDefaults, bodyNames } = compileOperation(
          spec,
          operation,
          presetNames,
        );
        for (const name of names) usedNames.add(name);
        for (const name of context.fixed.filter((fixedName) => bodyNames.includes(fixedName))) {
          operationContext.reportDiagnostic(
            `The model generates the entire body of ${formatRoute(operation)}, so it could override the fixed "${name}".`,
            'Define this operation as an http tool, whose body can contain the fixed value.',
          );
        }
        const server = resolveServer(operation);
        const effect = resolveEffect(operation.method, definition);
        const label = operation.id ?? formatRoute(operation).toLowerCase().replace(/[{}]/g, '');
        const config = {
          ...request,
          method: operation.method,
          base: server.base,
          path: [...server.path.filter((segment) => segment.length > 0), ...request.path],
          search: [...server.search, ...request.search],
          query: [...request.query, ...query],
          headers: [...request.headers, ...headers],
          auth,
          select,
          allowPrivate,
          followRedirects,
          writes: effect === 'write',
        };
        drafts.push({
          name: toUniqueToolName(`${context.name}_${label}`, new Set(drafts.map(({ name }) => name))),
          description: describeOperation(operation),
          parameters,
          serverDefaults,
          unusedFixed: context.fixed.filter((name) => !names.includes(name) && !patterns.usedArguments.has(name)),
          runner: 'http',
          config,
          identity: [config, parameters],
          effect,
          needs: [...listAuthRequirements(auth), ...patterns.requirements],
          references: patterns.references,
        });
      } catch (error) {
        if (!(error instanceof SpecError)) throw error;
        operationContext.reportDiagnostic(
          `In ${formatRoute(operation)}, ${error.message}.`,
          'Bundle the spec into one file in which every $ref resolves.',
        );
      }
    }
    if (drafts.length >= new Set(definition.operations).size)
      checkFixedNames(new Set([...usedNames, ...patterns.usedArguments]), context);
    return drafts;
  },
};

import { type Static, Type } from 'typebox';
import { isObjectSchema, omitFixedParameters } from '../core/json-schema/parameters.ts';
import { durationSchema } from '../core/manifest/common-schemas.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { Tool } from '../core/manifest/tool.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import { isObject, type Json, type JsonObject, stringifyJson } from '../core/util/json.ts';
import { findSimilarName } from '../core/util/suggest.ts';
import { toUniqueToolName } from '../tools/names.ts';
import type { ToolType } from '../tools/tool-type.ts';
import { toolTypes } from '../tools/types.ts';
import { approvalSchema, compileApproval, listApprovalRequirements } from './approval.ts';
import { compileDuration } from './duration.ts';
import { findIntendedKey } from './key-hints.ts';
import { checkQueryable } from './queryable.ts';
import { linkRuleResults } from './rule-results.ts';
import { checkKeys } from './shape.ts';
import { checkSuccessCondition } from './success-condition.ts';

const DEFAULT_TIMEOUT_MS = 30_000;
const ANALYSER_TOOL_TYPE = 'analyse_tool_result';

export const commonToolSchema = Type.Object({
  type: Type.Optional(Type.String()),
  description: Type.Optional(Type.String()),
  fixed: Type.Optional(Type.Record(Type.String(), Type.Unknown())),
  effect: Type.Optional(Type.Enum(['read', 'write'])),
  successIf: Type.Optional(Type.String()),
  queryable: Type.Optional(Type.Boolean()),
  approval: Type.Optional(approvalSchema),
  timeout: Type.Optional(durationSchema),
  onError: Type.Optional(Type.Enum(['continue', 'fail'])),
  dryRun: Type.Optional(Type.Literal(false)),
});

/** The keys that all tools share, and the keys of the tool's type. */
export type ToolDefinition = Static<typeof commonToolSchema> & Record<string, unknown>;

/** The settings of the enclosing agent or workflow that affect a tool. */
export interface ToolCompileOptions {
  /** The root identifiers in scope. */
  names: string[];
  retentionMs: number;
  hasCostLimit: boolean;
  /** True if the compiler generated the definition, which may then use an internal tool type. */
  isInternal?: boolean;
}

/** Tool definitions by name, with the context of the key that declares or implies them. */
export interface ToolDefinitionGroup {
  tools: JsonObject;
  context: CompileContext;
}

/** Compiles the declared tools, the tools that other keys imply, and `analyse_tool_result`. */
export function compileTools(
  declaredGroup: ToolDefinitionGroup,
  impliedGroups: ToolDefinitionGroup[],
  options: ToolCompileOptions,
): Tool[] {
  const listEntries = ({ tools, context }: ToolDefinitionGroup, isInternal: boolean) =>
    Object.entries(tools).map(([key, definition]) => ({
      key,
      definition,
      isInternal,
      context: context.getChild(key),
      type: getTypeName(key, definition),
    }));
  const declaredEntries = listEntries(declaredGroup, false);
  const impliedEntries = impliedGroups.flatMap((group) => listEntries(group, true));
  const isAnalyserDeclared = declaredEntries.some(({ type }) => type === ANALYSER_TOOL_TYPE);
  const analyserEntries = isAnalyserDeclared
    ? []
    : listEntries({ tools: { [ANALYSER_TOOL_TYPE]: null }, context: declaredGroup.context }, true);
  const onlyForStored =
    [...declaredEntries, ...impliedEntries].every(({ type }) => findToolTypeByName(type)?.hasSmallResults) || undefined;

  // Generated tools are compiled first, so that a name conflict is reported on the declared tool, but are listed last.
  const keysByToolName = new Map<string, string>();
  const toolsByKey = new Map<string, Tool[]>();
  const compileEntry = ({ key, definition, isInternal, context }: (typeof declaredEntries)[number]): Tool[] => {
    const compiledTools = compileTool(key, definition, { ...options, isInternal }, context);
    for (const { name } of compiledTools) {
      const existingKey = keysByToolName.get(name);
      if (existingKey !== undefined)
        context.reportDiagnostic(`"${existingKey}" already defines a tool named "${name}".`, 'Rename one of them.');
      keysByToolName.set(name, key);
    }
    toolsByKey.set(key, compiledTools);
    return compiledTools;
  };
  const generatedTools = [
    ...impliedEntries.flatMap(compileEntry),
    ...analyserEntries.flatMap(compileEntry).map((tool) => ({ ...tool, onlyForStored })),
  ];
  const declaredTools = declaredEntries.flatMap(compileEntry);
  for (const { key, context } of declaredEntries) linkRuleResults(toolsByKey.get(key) ?? [], toolsByKey, context);
  return [...declaredTools, ...generatedTools];
}

/** Compiles one `definition`, which may expand to several tools. */
export function compileTool(
  name: string,
  definition: Json,
  options: ToolCompileOptions,
  context: CompileContext,
): Tool[] {
  const type = resolveToolType(name, definition, options, context);
  if (!type) return [];
  const schema = Type.Object({ ...commonToolSchema.properties, ...type.schema.properties });
  const { validFields, invalidKeys } = checkKeys(schema, isObject(definition) ? definition : {}, context);
  const {
    description,
    fixed = {},
    effect,
    successIf,
    queryable,
    approval,
    timeout,
    onError = 'continue',
    dryRun,
  } = validFields as ToolDefinition;
  if (successIf !== undefined) checkSuccessCondition(successIf, context.getChild('successIf'));

  const timeoutMs =
    timeout === undefined
      ? (type.defaultTimeoutMs ?? DEFAULT_TIMEOUT_MS)
      : compileDuration('14m', timeout, context.getChild('timeout'));
  const fixedNames = Object.keys(fixed);
  const templates = fixedNames.map((key) => [key, context.getChild('fixed', key).compileTemplate(fixed[key] as Json)]);
  const canCompile = ![...Object.keys(type.schema.properties), 'fixed'].some((key) => invalidKeys.has(key));
  const toolContext = {
    ...context,
    name,
    fixed: fixedNames,
    timeoutMs,
    hasDescription: Boolean(description?.trim()),
    hasCostLimit: options.hasCostLimit,
  };
  const drafts = canCompile ? type.compile(validFields, toolContext) : [];

  const invalidName = [name, ...drafts.map((draft) => draft.name)].find(
    (toolName) => toUniqueToolName(toolName, new Set()) !== toolName,
  );
  if (invalidName !== undefined) {
    context.reportDiagnostic(
      `"${invalidName}" is not a valid tool name.`,
      'Use at most 64 letters, digits, _ and -, starting with a letter or _.',
    );
  }
  if (!drafts.every((draft) => isObjectSchema(draft.parameters))) {
    context
      .getChild('parameters')
      .reportDiagnostic(
        "A tool's parameters must be an object schema.",
        'Write { type: object, properties: { <name>: { type: string } } }.',
      );
  }
  if (queryable) checkQueryable(type, drafts, effect, context.getChild('queryable'));
  const compiledApproval = compileApproval(
    approval,
    { ...options, tools: drafts, fixedNames },
    context.getChild('approval'),
  );

  return drafts.map(({ identity, ...draft }) => ({
    ...draft,
    definitionHash: computeFingerprint([
      identity ?? draft.config,
      'parameters' in validFields ? draft.parameters : null,
    ]),
    // Bedrock rejects a tool with no description.
    description:
      [draft.description.trim(), description?.trim()].filter(Boolean).join('\n') || (draft.discovers ? '' : draft.name),
    parameters: omitFixedParameters(draft.parameters, fixedNames),
    fixed: Object.fromEntries(templates),
    ...(successIf !== undefined && { successIf }),
    ...(queryable && { isQueryable: true }),
    effect: effect ?? draft.effect,
    ...(dryRun === false && { runsInDryRun: true }),
    approval: compiledApproval,
    timeoutMs,
    onError,
    needs: [...draft.needs, ...listApprovalRequirements(compiledApproval)],
  }));
}

function findToolTypeByName(name: Json): ToolType | undefined {
  return typeof name === 'string' && Object.hasOwn(toolTypes, name) ? toolTypes[name] : undefined;
}

/** Also accepts a misspelt `type` key, which `checkKeys` reports. */
function getTypeName(name: string, definition: Json): Json {
  if (!isObject(definition)) return name;
  return definition.type ?? Object.entries(definition).find(([key]) => findIntendedKey(key, ['type']))?.[1] ?? name;
}

function resolveToolType(
  name: string,
  definition: Json,
  { isInternal }: ToolCompileOptions,
  context: CompileContext,
): ToolType | undefined {
  if (definition !== null && !isObject(definition)) {
    const example = findToolTypeByName(definition) ? definition : '…';
    context.reportDiagnostic(`The tool "${name}" must be a map of keys.`, `Write ${name}: { type: ${example} }.`);
    return undefined;
  }
  const typeName = getTypeName(name, definition);
  const type = findToolTypeByName(typeName);
  if (type?.isInternal && !isInternal) {
    context.reportDiagnostic(
      `${typeName} is an internal tool type, and cannot be declared.`,
      'It is added by "interactive", "memory" or "knowledge".',
    );
    return undefined;
  }
  if (type) return type;
  const typeNames = Object.keys(toolTypes).filter((key) => !toolTypes[key]?.isInternal);
  const closestName = findSimilarName(String(typeName), typeNames);
  const hint = `${closestName ? `Did you mean "${closestName}"? ` : ''}The types are: ${typeNames.join(', ')}.`;
  if (definition?.type === undefined) context.reportDiagnostic(`The tool "${name}" has no "type".`, `Add one. ${hint}`);
  else context.getChild('type').reportDiagnostic(`${stringifyJson(typeName)} is not a valid tool type.`, hint);
  return undefined;
}

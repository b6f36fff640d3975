import Type, { type Static } from 'typebox';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { IamRequirement } from '../../core/manifest/requirements.ts';
import { findQueryError } from '../../core/templates/query.ts';
import {
  checkResources,
  compileParameters,
  compilePermissions,
  parametersSchema,
  permissionsSchema,
  resourcesSchema,
} from '../code/shared-keys.ts';
import { toUniqueToolName } from '../names.ts';
import type { ToolDraft, ToolType } from '../tool-type.ts';
import { isReadOperation } from './names.ts';
import { checkMemberName, checkMembers, generateParameters } from './parameters.ts';
import type { AwsConfig } from './run.ts';
import { findAction, type SdkAction } from './sdk-action.ts';
import { buildTarget, compileTargetTemplates, createFunctionRequirement, targetSchema } from './target.ts';

const DEFAULT_MAX_PAGES = 10;

/** The keys that depend on the action's request or response, so that several actions cannot share them. */
const actionKeys = {
  action: Type.String(),
  parameters: Type.Optional(parametersSchema),
  select: Type.Optional(Type.String()),
};
/** Next to `actions`, these are the defaults of its entries. */
const inheritedKeys = {
  resources: Type.Optional(resourcesSchema),
  permissions: Type.Optional(permissionsSchema),
  maxPages: Type.Optional(Type.Integer({ minimum: 1, maximum: 1000 })),
  limit: Type.Optional(Type.Integer({ minimum: 1 })),
  encoding: Type.Optional(Type.Enum(['base64', 'utf8'])),
};
const entrySchema = Type.Object({ ...actionKeys, ...inheritedKeys }, { additionalProperties: false });
const schema = Type.Object({
  ...entrySchema.properties,
  action: Type.Optional(Type.String()),
  actions: Type.Optional(Type.Array(Type.Union([Type.String(), entrySchema]), { minItems: 1 })),
  ...targetSchema.properties,
});
type AwsDefinition = Static<typeof schema>;

interface ActionEntry extends Omit<Static<typeof entrySchema>, 'action'> {
  action: SdkAction;
  resources: string[];
  permissions: IamRequirement[];
  context: CompileContext;
}

export const awsType: ToolType<typeof schema> = {
  schema,
  hasImplicitParameters: () => true,
  compile(definition, context) {
    const templates = compileTargetTemplates(definition, context);
    const entries = compileEntries(definition, context);
    if (!entries) return [];
    const actions = entries.map(({ action }) => action);
    if ('effect' in definition && definition.effect === 'read') checkSharedReadEffect(actions, context);
    for (const name of context.fixed) checkMemberName(actions, name, context.getChild('fixed', name));
    const source = { toolType: 'aws', actions } as const;
    const requirement = createFunctionRequirement(source, entries.flatMap(listStatements), templates, context);

    return entries.map((entry) => {
      const { action, resources, permissions, select, maxPages } = entry;
      const { parameters, options } = compileRequest(entry, context.fixed);
      const { target, needs } = buildTarget(requirement, listStatements(entry), templates);
      const config: AwsConfig = { action: action.name, ...target, options, ...(select !== undefined && { select }) };
      return {
        name: definition.actions ? buildToolName(context.name, action, actions) : context.name,
        description: `Calls the AWS API ${action.name}.`,
        parameters,
        ...(definition.actions && { unusedFixed: context.fixed.filter((name) => !action.input.members.has(name)) }),
        runner: 'aws',
        config,
        identity: {
          action: [action.client.packageName, action.operation],
          resources,
          permissions,
          ...templates,
          select,
          encoding: options.encoding,
          maxPages,
          limit: options.limit,
          // The compiler hashes only the `parameters` of the definition itself.
          parameters: definition.actions && entry.parameters ? parameters : undefined,
        },
        effect: isReadOperation(action.operation) ? 'read' : 'write',
        needs,
      };
    });
  },
};

/** Returns an entry for `action`, or for each of `actions`. Returns undefined after reporting a diagnostic. */
function compileEntries(definition: AwsDefinition, context: CompileContext): ActionEntry[] | undefined {
  const { action: actionName, actions, resources = ['*'], maxPages, limit, encoding } = definition;
  checkResources(resources, context);
  const permissions = compilePermissions(definition.permissions, context);
  const defaults = { resources, permissions, maxPages, limit, encoding };
  if (!actions) {
    if (actionName === undefined) {
      context.reportDiagnostic('"action" is required.', 'Add action: ec2:DescribeInstances, or a list of "actions".');
      return undefined;
    }
    checkSelect(definition.select, context);
    const action = findAction(actionName, context.getChild('action'));
    return action && [{ ...defaults, parameters: definition.parameters, select: definition.select, action, context }];
  }

  for (const key of Object.keys(actionKeys).filter((name) => name in definition))
    context
      .getChild(key)
      .reportDiagnostic(
        `"${key}" applies to one action, and cannot be combined with "actions".`,
        'Move it into an entry of "actions", as in { action: ec2:DescribeInstances, select: "Reservations[].Instances[]" }.',
      );
  const actionNames = new Set<string>();
  const entries = actions.flatMap((source, index): ActionEntry[] => {
    const entryContext = context.getChild('actions', index);
    const entry: Static<typeof entrySchema> = typeof source === 'string' ? { action: source } : source;
    checkResources(entry.resources ?? [], entryContext);
    checkSelect(entry.select, entryContext);
    const entryPermissions = entry.permissions ? compilePermissions(entry.permissions, entryContext) : permissions;
    const action = findAction(entry.action, entryContext);
    if (!action) return [];
    if (actionNames.has(action.name)) {
      entryContext.reportDiagnostic(`${action.name} is listed twice.`, 'Remove one, or give it a tool of its own.');
      return [];
    }
    actionNames.add(action.name);
    return [{ ...defaults, ...entry, action, permissions: entryPermissions, context: entryContext }];
  });
  return entries.length === actions.length ? entries : undefined;
}

/** A shared `effect: read` would also exempt a write that is added to `actions` later from approvals and dry runs. */
function checkSharedReadEffect(actions: SdkAction[], context: CompileContext): void {
  const writeNames = actions.filter(({ operation }) => !isReadOperation(operation)).map(({ name }) => name);
  if (actions.length > 1 && writeNames.length > 0)
    context
      .getChild('effect')
      .reportDiagnostic(
        `"effect: read" applies to all of "actions", so ${writeNames.join(', ')} would run without approval.`,
        'Remove "effect". Give an action that changes nothing a tool of its own, with "effect: read".',
      );
}

function checkSelect(select: string | undefined, context: CompileContext): void {
  const queryError = select === undefined ? undefined : findQueryError(select);
  if (queryError)
    context
      .getChild('select')
      .reportDiagnostic(queryError, 'Specify a JMESPath expression, such as Reservations[].Instances[].');
}

function listStatements({ action, resources, permissions }: ActionEntry): IamRequirement[] {
  return [{ kind: 'iam', actions: action.iamActions, resources }, ...permissions];
}

/** The name includes the service only if another of `actions` has an operation of the same name. */
function buildToolName(key: string, { name, operation }: SdkAction, actions: SdkAction[]): string {
  const isAmbiguous = actions.some((other) => other.operation === operation && other.name !== name);
  return toUniqueToolName(`${key}_${isAmbiguous ? name : operation}`, new Set());
}

function compileRequest(
  entry: ActionEntry,
  fixedNames: string[],
): Pick<ToolDraft, 'parameters'> & Pick<AwsConfig, 'options'> {
  const { action, encoding = 'base64', maxPages = DEFAULT_MAX_PAGES, limit, context } = entry;
  // A write is sent only once, so it is not paginated.
  const pageMembers = isReadOperation(action.operation) ? action.pageMembers : undefined;
  const parameters =
    entry.parameters === undefined
      ? generateParameters(action, [pageMembers?.inputToken, pageMembers?.pageSize, ...fixedNames], encoding)
      : compileParameters(entry.parameters, context);
  checkMembers(action, parameters, fixedNames, context);

  const paginationOptions = pageMembers && {
    inputToken: pageMembers.inputToken,
    outputToken: pageMembers.outputToken,
    maxPages,
  };
  return {
    parameters: { ...parameters, additionalProperties: false },
    options: { encoding, ...(paginationOptions && { paging: paginationOptions }), ...(limit && { limit }) },
  };
}

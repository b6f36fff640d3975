import Type, { type Static } from 'typebox';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { IamRequirement } from '../../core/manifest/requirements.ts';
import type { JsonSchema } from '../../core/util/json.ts';

// The keys that `code`, `lambda` and `aws` have in common.

export const parametersSchema = Type.Union([Type.String(), Type.Record(Type.String(), Type.Unknown())]);
export const resourcesSchema = Type.Array(Type.String(), { minItems: 1 });
export const permissionsSchema = Type.Array(
  Type.Object(
    { actions: Type.Array(Type.String(), { minItems: 1 }), resources: resourcesSchema },
    { additionalProperties: false },
  ),
);

export function compileParameters(
  parameters: Static<typeof parametersSchema> | undefined,
  context: CompileContext,
): JsonSchema {
  if (parameters === undefined) return { type: 'object', properties: {} };
  return context.getChild('parameters').compileSchema(parameters as JsonSchema | string);
}

export function compilePermissions(
  permissions: Static<typeof permissionsSchema> | undefined,
  context: CompileContext,
): IamRequirement[] {
  return (permissions ?? []).map(({ actions, resources }, index) => {
    const itemContext = context.getChild('permissions', index);
    for (const [actionIndex, action] of actions.entries()) {
      if (/^(\*|[\w-]+:[\w*?]+)$/.test(action)) continue;
      itemContext
        .getChild('actions', actionIndex)
        .reportDiagnostic(`"${action}" is not an IAM action.`, 'Specify service:Action, such as s3:GetObject.');
    }
    checkResources(resources, itemContext);
    return { kind: 'iam', actions, resources };
  });
}

export function checkResources(resources: string[], context: CompileContext): void {
  for (const [index, resource] of resources.entries()) {
    const itemContext = context.getChild('resources', index);
    if (resource.includes('{{')) {
      itemContext.reportDiagnostic(
        'Permissions are set at deployment, so they cannot contain references.',
        'Replace the reference with *.',
      );
    } else if (resource !== '*' && !resource.startsWith('arn:')) {
      itemContext.reportDiagnostic(
        `"${resource}" is not an ARN.`,
        'Specify an ARN, such as arn:aws:s3:::my-bucket/*, or "*".',
      );
    }
  }
}

// Compiles what `aws` and `cloudtrail` tools share: the role, the region and the function that makes their calls.
import Type, { type Static } from 'typebox';
import { secretRefSchema } from '../../core/manifest/common-schemas.ts';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { FunctionRequirement, IamRequirement, ResourceRequirement } from '../../core/manifest/requirements.ts';
import type { TextTemplate } from '../../core/manifest/template.ts';
import { getRootIdentifiers, parseExpression } from '../../core/templates/syntax.ts';
import { NODE_HANDLER } from '../code/node-package.ts';
import type { ToolCompileContext } from '../tool-type.ts';
import { createFunctionPackage, type FunctionSource } from './function-package.ts';
import type { AwsTarget, ExternalId } from './invoke.ts';
import { EXTERNAL_ID_PATTERN, REGION_PATTERN, ROLE_ARN_PATTERN } from './patterns.ts';

const MEMORY_MB = 512;

export const targetSchema = Type.Object({
  role: Type.Optional(Type.String()),
  externalId: Type.Optional(Type.Union([Type.String(), secretRefSchema])),
  region: Type.Optional(Type.String()),
});

interface TargetTemplates {
  role?: TextTemplate;
  externalId?: ExternalId;
  region?: TextTemplate;
}

export function compileTargetTemplates(
  { role, externalId, region }: Static<typeof targetSchema>,
  context: CompileContext,
): TargetTemplates {
  if (externalId !== undefined && role === undefined)
    context
      .getChild('externalId')
      .reportDiagnostic('"externalId" applies only to a "role".', 'Add the role to assume.');
  return {
    role: role === undefined ? undefined : compileRole(role, context.getChild('role')),
    externalId:
      typeof externalId === 'string' ? compileExternalId(externalId, context.getChild('externalId')) : externalId,
    region: region === undefined ? undefined : compileRegion(region, context.getChild('region')),
  };
}

/** Creates the function of one definition. `statements` are the permissions of all of its tools. */
export function createFunctionRequirement(
  source: FunctionSource,
  statements: IamRequirement[],
  { role }: TargetTemplates,
  context: ToolCompileContext,
): FunctionRequirement {
  const assumedRole = role && replaceReferences('*', role);
  return {
    kind: 'function',
    id: context.name,
    runtime: 'node',
    asset: context.addAsset(createFunctionPackage(source, role !== undefined)),
    handler: NODE_HANDLER,
    timeoutMs: context.timeoutMs,
    memoryMb: MEMORY_MB,
    permissions: assumedRole ? [{ kind: 'iam', actions: ['sts:AssumeRole'], resources: [assumedRole] }] : statements,
    ...(assumedRole && { assumedRole }),
  };
}

/** Returns the target and the requirements of one tool, whose role sessions allow only `statements`. */
export function buildTarget(
  requirement: FunctionRequirement,
  statements: IamRequirement[],
  { role, externalId, region }: TargetTemplates,
): { target: AwsTarget; needs: ResourceRequirement[] } {
  return {
    target: {
      function: requirement,
      ...(role && { role: { arn: role, statements, ...(externalId && { externalId }) } }),
      ...(region && { region }),
    },
    needs:
      externalId && 'secret' in externalId ? [requirement, { kind: 'secret', name: externalId.secret }] : [requirement],
  };
}

function replaceReferences(replacement: string, template: TextTemplate): string {
  return template.map((part) => (typeof part === 'string' ? part : replacement)).join('');
}

function compileRole(source: string, context: CompileContext): TextTemplate {
  const template = context.compileText(source.trim());
  // `ROLE_ARN_PATTERN` rejects `*`, so a reference outside the account ID fails validation.
  const sampleArn = replaceReferences('*', template).replace('::*:', '::000000000000:');
  if (!ROLE_ARN_PATTERN.test(sampleArn) || source.includes('*')) {
    context.reportDiagnostic(
      `"${source}" is not a role ARN. Only its account ID may be a reference.`,
      'Specify a role ARN, such as arn:aws:iam::{{alert.account}}:role/SecurityAudit.',
    );
  }
  return template;
}

/** An external ID is ineffective if the sender of the account ID also chooses it. */
function compileExternalId(source: string, context: CompileContext): TextTemplate {
  const template = context.compileText(source.trim());
  const rootNames = template.flatMap((part) =>
    typeof part === 'string' ? [] : getRootIdentifiers(parseExpression(part.expression)),
  );
  if (rootNames.some((name) => name !== 'context'))
    context.reportDiagnostic(
      `"${source}" reads data that the sender of the input controls.`,
      'Specify a constant, a variable, a reference to "context" or { secret: <name> }.',
    );
  else if (!EXTERNAL_ID_PATTERN.test(replaceReferences('00', template)))
    context.reportDiagnostic(
      `"${source}" is not an external ID.`,
      'Use 2 to 1,224 letters, digits and _+=,.@:/-, or { secret: <name> }.',
    );
  return template;
}

function compileRegion(source: string, context: CompileContext): TextTemplate {
  const template = context.compileText(source.trim());
  if (template.every((part) => typeof part === 'string') && !REGION_PATTERN.test(source.trim())) {
    context.reportDiagnostic(
      `"${source}" is not an AWS region.`,
      'Specify a region, such as us-east-1 or "{{alert.region}}".',
    );
  }
  return template;
}

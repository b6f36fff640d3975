// Builds the CloudFormation template of the roles that `aws` and `cloudtrail` tools assume in other accounts.
import type { Tool } from '../../core/manifest/tool.ts';
import { computeHash } from '../../core/util/hash.ts';
import { type Json, type JsonObject, stringifyJson } from '../../core/util/json.ts';
import type { AwsTarget, ExternalId } from './invoke.ts';
import { buildMemberRoleTagValue, MEMBER_ROLE_TAG } from './member-role-tag.ts';
import type { PolicyStatement } from './protocol.ts';

const ANY_ACCOUNT = '*';
const POLICY_VERSION = '2012-10-17';
const MAX_OR_OPERANDS = 10;

/** The trust and the permissions that one tool requires of a role. */
interface RoleGrant {
  arn: string;
  account: string;
  /** The role's path and name. */
  resource: string;
  externalId?: ExternalId;
  statements: PolicyStatement[];
}

/** Returns undefined if none of `tools` assumes a role. */
export function buildMemberRoleTemplate(tools: Tool[], stage: string | undefined): JsonObject | undefined {
  const grants = tools.flatMap(listRoleGrants);
  if (grants.length === 0) return undefined;
  const parameters: JsonObject = {
    StepagentAccountId: {
      Type: 'String',
      AllowedPattern: '\\d{12}',
      Description: 'The account in which Stepagent is deployed.',
    },
    StepagentStackName: {
      Type: 'String',
      Default: stage ? `Stepagent-${stage}` : 'Stepagent',
      AllowedPattern: '[A-Za-z][A-Za-z0-9-]*',
      Description: 'The name of the top-level stack of Stepagent.',
    },
    RoleRegion: {
      Type: 'String',
      Default: '',
      Description: 'IAM roles are global. If the StackSet has several regions, name the one that creates the roles.',
    },
  };
  const conditions: JsonObject = {
    IsRoleRegion: {
      'Fn::Or': ['', { Ref: 'AWS::Region' }].map((value) => ({ 'Fn::Equals': [{ Ref: 'RoleRegion' }, value] })),
    },
  };
  for (const { account, externalId } of grants) {
    if (account !== ANY_ACCOUNT)
      conditions[`IsAccount${account}`] = { 'Fn::Equals': [{ Ref: 'AWS::AccountId' }, account] };
    if (externalId && !isLiteral(externalId))
      parameters[getParameterName(externalId)] = {
        Type: 'String',
        NoEcho: true,
        MinLength: 2,
        Description: `The external ID that is ${describeExternalId(externalId)}.`,
      };
  }

  const resources: JsonObject = {};
  for (const [resource, roleGrants] of Map.groupBy(grants, (grant) => grant.resource)) {
    // A logical ID must not depend on the other roles, because a named role cannot be replaced.
    const logicalId = `${resource.replace(/[^a-z\d]/gi, '').slice(-100)}${computeHash(resource).slice(0, 8)}`;
    const accounts = [...new Set(roleGrants.map(({ account }) => account))];
    const conditionName = accounts.includes(ANY_ACCOUNT) ? 'IsRoleRegion' : `Has${logicalId}`;
    conditions[conditionName] ??= { 'Fn::And': [{ Condition: 'IsRoleRegion' }, buildAccountCondition(accounts)] };
    resources[logicalId] = {
      Type: 'AWS::IAM::Role',
      Condition: conditionName,
      Properties: buildRoleProperties(resource, roleGrants, stage),
    };
  }
  return {
    AWSTemplateFormatVersion: '2010-09-09',
    Description: 'The roles that the tools of a Stepagent deployment assume in this account.',
    Parameters: parameters,
    Conditions: conditions,
    Resources: resources,
  };
}

function listRoleGrants({ config, needs }: Tool): RoleGrant[] {
  const arn = needs.find((requirement) => requirement.kind === 'function')?.assumedRole;
  const { role, region } = config as AwsTarget;
  if (!arn || !role) return [];
  // In a session policy, the region is that of each call, which is unrelated to the region of this stack.
  const regionName = region && isLiteral(region) ? region.join('') : '*';
  const statements = role.statements.map(({ actions, resources }) => ({
    actions,
    resources: resources.map((resource) => resource.replace(/\$\{AWS::Region\}/g, regionName)),
  }));
  const [, , , , account = '', resource = ''] = arn.split(':');
  return [{ arn, account, resource: resource.slice('role'.length), externalId: role.externalId, statements }];
}

function buildRoleProperties(resource: string, grants: RoleGrant[], stage: string | undefined): JsonObject {
  const accountGroups = [...Map.groupBy(grants, ({ account }) => account)];
  const limitToAccount = (account: string, value: Json): Json =>
    account === ANY_ACCOUNT || accountGroups.length === 1
      ? value
      : { 'Fn::If': [`IsAccount${account}`, value, { Ref: 'AWS::NoValue' }] };
  const trustStatements = grants.map((grant) => limitToAccount(grant.account, buildTrustStatement(grant, stage)));
  const nameIndex = resource.lastIndexOf('/') + 1;
  return {
    RoleName: resource.slice(nameIndex),
    Path: resource.slice(0, nameIndex),
    AssumeRolePolicyDocument: {
      Version: POLICY_VERSION,
      Statement: [...new Map(trustStatements.map((statement) => [stringifyJson(statement), statement])).values()],
    },
    Policies: accountGroups.map(([account, accountGrants]) =>
      limitToAccount(account, {
        PolicyName: account === ANY_ACCOUNT ? 'Tools' : `Tools${account}`,
        PolicyDocument: {
          Version: POLICY_VERSION,
          Statement: mergeStatements(accountGrants.flatMap(({ statements }) => statements)),
        },
      }),
    ),
  };
}

function buildTrustStatement({ arn, externalId }: RoleGrant, stage: string | undefined): JsonObject {
  return {
    Effect: 'Allow',
    Action: 'sts:AssumeRole',
    Principal: { AWS: { 'Fn::Sub': `arn:\${AWS::Partition}:iam::\${StepagentAccountId}:root` } },
    Condition: {
      StringEquals: {
        [`aws:PrincipalTag/${MEMBER_ROLE_TAG}`]: {
          'Fn::Sub': buildMemberRoleTagValue(`\${StepagentStackName}`, stage, arn),
        },
        ...(externalId && {
          'sts:ExternalId': isLiteral(externalId) ? externalId.join('') : { Ref: getParameterName(externalId) },
        }),
      },
    },
  };
}

/** Merges the statements that have the same resources, since IAM limits the size of a role's policies. */
function mergeStatements(statements: PolicyStatement[]): JsonObject[] {
  return [...Map.groupBy(statements, ({ resources }) => stringifyJson(resources)).values()].map((group) => ({
    Effect: 'Allow',
    Action: [...new Set(group.flatMap(({ actions }) => actions))].sort(),
    Resource: [...new Set(group[0]?.resources)].map(substitutePseudoParameters),
  }));
}

/** Escapes IAM's policy variables, which have the syntax of `Fn::Sub`. */
function substitutePseudoParameters(arn: string): Json {
  return arn.includes('${AWS::') ? { 'Fn::Sub': arn.replace(/\$\{(?!AWS::)/g, '${!') } : arn;
}

function buildAccountCondition(accounts: string[]): JsonObject {
  if (accounts.length === 1) return { Condition: `IsAccount${accounts[0]}` };
  const groups = Map.groupBy(accounts, (_account, index) => index % MAX_OR_OPERANDS);
  return { 'Fn::Or': [...groups.values()].map(buildAccountCondition) };
}

function isLiteral(value: ExternalId): value is string[] {
  return Array.isArray(value) && value.every((part) => typeof part === 'string');
}

function getParameterName(externalId: ExternalId): string {
  return `ExternalId${computeHash(describeExternalId(externalId)).slice(0, 8)}`;
}

function describeExternalId(externalId: ExternalId): string {
  if ('secret' in externalId) return `in the secret ${externalId.secret}`;
  return externalId.map((part) => (typeof part === 'string' ? part : part.written)).join('');
}

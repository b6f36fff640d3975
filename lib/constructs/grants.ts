import { Aws, Stack, Validations } from 'aws-cdk-lib';
import { type IGrantable, type ManagedPolicy, PolicyStatement, type Role } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { IamRequirement, ResourceRequirement, SecretRequirement } from '../core/manifest/requirements.ts';

/** The names that Secrets Manager allows. Any other name cannot be read, and a wildcard would match other secrets. */
const SECRET_NAME_PATTERN = /^[\w/+=.@-]{1,512}$/;

const PSEUDO_PARAMETERS: Record<string, string> = {
  Partition: Aws.PARTITION,
  Region: Aws.REGION,
  AccountId: Aws.ACCOUNT_ID,
};

/** Grants `actions` on `resources`, and acknowledges each wildcard to cdk-nag with `reason`. */
export function grantActions(
  grantee: Role | ManagedPolicy,
  actions: string[],
  resources: string[],
  reason: string,
): void {
  grantee.grantPrincipal.addToPrincipalPolicy(new PolicyStatement({ actions, resources }));
  const findings = [
    ...actions.map((action) => `Action::${action}`),
    ...resources.map((resource) => `Resource::${formatResolvedValue(Stack.of(grantee).resolve(resource))}`),
  ];
  for (const finding of findings.filter((text) => text.includes('*'))) {
    Validations.of(grantee).acknowledge({ id: `AwsSolutions-IAM5[${finding}]`, reason });
  }
}

export function isInboundSecret(
  requirement: ResourceRequirement,
): requirement is SecretRequirement & { isInbound: true } {
  return requirement.kind === 'secret' && requirement.isInbound === true;
}

export function grantRequirement(role: Role, requirement: IamRequirement | SecretRequirement): void {
  if (requirement.kind === 'secret') {
    if (!SECRET_NAME_PATTERN.test(requirement.name)) {
      throw new Error(
        `"${requirement.name}" is not the name of a secret. Use letters, digits and /_+=.@-, and no ARN.`,
      );
    }
    // Secrets Manager adds six random characters to a secret's ARN.
    const arn = `arn:${Aws.PARTITION}:secretsmanager:${Aws.REGION}:${Aws.ACCOUNT_ID}:secret:${requirement.name}-??????`;
    role.addToPrincipalPolicy(new PolicyStatement({ actions: ['secretsmanager:GetSecretValue'], resources: [arn] }));
    return;
  }
  const resources = requirement.resources.map((arn) =>
    arn.replace(/\$\{AWS::(\w+)\}/g, (match, name) => PSEUDO_PARAMETERS[name] ?? match),
  );
  grantActions(
    role,
    requirement.actions,
    resources,
    'The agent file requests this resource, or it is a model that an inference profile serves from any region.',
  );
}

/** Formats a resolved CloudFormation `value` as cdk-nag does in a finding. */
function formatResolvedValue(value: unknown): string {
  if (typeof value === 'string') return value.replace(/\$\{/g, '<').replace(/\}/g, '>');
  const { Ref, 'Fn::Join': join, 'Fn::GetAtt': attribute } = value as Record<string, never>;
  if (join) return (join[1] as unknown[]).map(formatResolvedValue).join(join[0]);
  return `<${Ref ?? (attribute as string[] | undefined)?.join('.')}>`;
}

/** Grants invocation of `functionArn` only. CDK's grant also covers every version and alias. */
export function grantInvoke({ grantPrincipal }: IGrantable, { functionArn }: IFunction): void {
  grantPrincipal.addToPrincipalPolicy(
    new PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [functionArn] }),
  );
}

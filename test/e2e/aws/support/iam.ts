import { runSimulation, runUnsafeSimulation } from '@cloud-copilot/iam-simulate';
import { ACCOUNT } from '../../../support/template.ts';

/** Lists the inline and managed policies of the role `roleArn`. */
export function listRolePolicies(assembly, roleArn) {
  const role = assembly.listResourcesByType('IAM::Role').find(({ arn }) => arn === roleArn);
  return [...assembly.listResourcesByType('IAM::Policy'), ...assembly.listResourcesByType('IAM::ManagedPolicy')].filter(
    ({ name, properties }) =>
      properties.Roles?.includes(role.name) || role.properties.ManagedPolicyArns?.includes(name),
  );
}

/** Returns `Allowed`, `ImplicitlyDenied` or `ExplicitlyDenied` for a call by `caller`, a function or state machine. */
export async function evaluatePermission(assembly, caller, { action, resource, context }) {
  const role = caller.properties.Role ?? caller.properties.RoleArn;
  const target = assembly.resources.find(({ arn }) => arn === resource);
  const tags = (target?.properties.Tags ?? []).map(({ Key, Value }) => [`aws:ResourceTag/${Key}`, Value]);
  const simulation = {
    identityPolicies: listRolePolicies(assembly, role).map(({ name, properties }) => ({
      name,
      policy: properties.PolicyDocument,
    })),
    serviceControlPolicies: [],
    resourceControlPolicies: [],
    resourcePolicy: findResourcePolicy(assembly, action, resource, target),
    request: {
      principal: role,
      action,
      resource: { resource, accountId: ACCOUNT },
      contextVariables: { 'aws:SecureTransport': 'true', ...Object.fromEntries(tags), ...context },
    },
  };
  // The simulator's request validation rejects the ARN of a global profile's model, which has no region.
  if (resource.startsWith('arn:aws:bedrock:::')) return runUnsafeSimulation(simulation, {});
  const { errors, overallResult } = await runSimulation(simulation, {});
  if (errors) throw new Error(`${action} on ${resource}: ${JSON.stringify(errors)}`);
  return overallResult;
}

function findResourcePolicy(assembly, action, resource, target) {
  if (action.startsWith('kms:')) return target.properties.KeyPolicy;
  // The assumed role is not in the stack. This stubs its trust policy, so that the caller's role decides the result.
  if (action === 'sts:AssumeRole') {
    const Principal = { AWS: `arn:aws:iam::${ACCOUNT}:root` };
    return { Version: '2012-10-17', Statement: [{ Effect: 'Allow', Action: action, Principal }] };
  }
  return assembly
    .listResourcesByType('S3::BucketPolicy')
    .find(({ properties }) => resource.startsWith(`arn:aws:s3:::${properties.Bucket}`))?.properties.PolicyDocument;
}

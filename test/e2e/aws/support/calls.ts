import { ACCOUNT } from '../../../support/template.ts';

const S3_ACTIONS = { GET: 'GetObject', HEAD: 'GetObject', PUT: 'PutObject', DELETE: 'DeleteObject' };

/** Parses the access key, region and service of a request's signature. Returns undefined for an unsigned request. */
export function parseSigner({ url, headers }) {
  const credential =
    /Credential=([^,]+)/.exec(headers.authorization ?? '')?.[1] ?? url.searchParams.get('X-Amz-Credential');
  const [key, , region, service] = credential?.split('/') ?? [];
  return key && { key, region, service };
}

/** Lists a request's IAM permissions, per AWS's service authorization reference. Throws for an unknown `service`. */
export function listRequiredPermissions({ method, url, headers, body }, { service, region }) {
  const buildArn = (path) => `arn:aws:${service}:${region}:${ACCOUNT}:${path}`;
  const path = decodeURIComponent(url.pathname);
  const target = headers['x-amz-target']?.split('.').at(-1);
  const isForm = headers['content-type']?.includes('x-www-form-urlencoded');
  const input = target ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(isForm ? String(body) : ''));
  const createPermission = (resource, name = target ?? input.Action, context = {}) => ({
    action: `${service}:${name}`,
    resource,
    context,
  });

  switch (service) {
    case 'dynamodb':
      return [
        createPermission(buildArn(`table/${input.TableName}${input.IndexName ? `/index/${input.IndexName}` : ''}`)),
      ];
    case 's3':
      return /^\/[^/]+\/./.test(path)
        ? [createPermission(`arn:aws:s3:::${path.slice(1)}`, S3_ACTIONS[method])]
        : [createPermission(`arn:aws:s3:::${path.split('/')[1]}`, 'ListBucket')];
    case 'states':
      return [createPermission(input.stateMachineArn ?? input.executionArn ?? '*')];
    case 'events':
      return input.Entries.map(({ EventBusName = 'default', Source }) =>
        createPermission(buildArn(`event-bus/${EventBusName}`), target, { 'events:source': [Source] }),
      );
    case 'secretsmanager':
      return [createPermission(buildArn(`secret:${input.SecretId}-a1B2c3`))];
    case 'sns':
      return [createPermission(input.TopicArn)];
    case 'sts':
      return [createPermission(input.RoleArn ?? '*')];
    case 'lambda':
      return [createPermission(buildArn(`function:${getInvokedFunctionName(url)}`), 'InvokeFunction')];
    case 'bedrock':
      return listBedrockPermissions(path, JSON.parse(body), { createPermission, buildArn, region });
    default:
      throw new Error(
        `No IAM permission mapping exists for the service "${service}". Add one to listRequiredPermissions.`,
      );
  }
}

export function getInvokedFunctionName(url) {
  return decodeURIComponent(url.pathname.split('/')[3]).replace(/^.*:function:/, '');
}

/**
 * An inference profile also requires permission on its foundation model in every destination region. A global profile
 * also requires it on the model ARN that has no region.
 */
function listBedrockPermissions(path, { guardrailConfig }, { createPermission, buildArn, region }) {
  const [, kind, id, operation] = path.split('/');
  if (kind === 'knowledgebases') return [createPermission(buildArn(`knowledge-base/${id}`), 'Retrieve')];
  const action = operation.endsWith('stream') ? 'InvokeModelWithResponseStream' : 'InvokeModel';
  const [, profile, model] = /^(?:(us|global)\.)?(.+)$/.exec(id);
  const regions = [region, ...(profile ? ['us-west-2'] : []), ...(profile === 'global' ? [''] : [])];
  return [
    ...regions.map((modelRegion) =>
      createPermission(`arn:aws:bedrock:${modelRegion}::foundation-model/${model}`, action),
    ),
    ...(profile ? [createPermission(buildArn(`inference-profile/${id}`), action)] : []),
    ...(guardrailConfig
      ? [createPermission(buildArn(`guardrail/${guardrailConfig.guardrailIdentifier}`), 'ApplyGuardrail')]
      : []),
  ];
}

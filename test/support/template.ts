export const REGION = 'us-east-1';
export const ACCOUNT = '111122223333';

const PSEUDO_PARAMETERS = {
  'AWS::Partition': 'aws',
  'AWS::Region': REGION,
  'AWS::AccountId': ACCOUNT,
  'AWS::URLSuffix': 'amazonaws.com',
};

const buildRegionalArn = (service, path) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${path}`;

const ARN_BUILDERS = {
  'AWS::Lambda::Function': (name) => buildRegionalArn('lambda', `function:${name}`),
  'AWS::DynamoDB::Table': (name) => buildRegionalArn('dynamodb', `table/${name}`),
  'AWS::S3::Bucket': (name) => `arn:aws:s3:::${name}`,
  'AWS::Logs::LogGroup': (name) => buildRegionalArn('logs', `log-group:${name}:*`),
  'AWS::IAM::Role': (name) => `arn:aws:iam::${ACCOUNT}:role/${name}`,
  'AWS::KMS::Key': (name) => buildRegionalArn('kms', `key/${name}`),
  'AWS::SQS::Queue': (name) => buildRegionalArn('sqs', name),
  'AWS::StepFunctions::StateMachine': (name) => buildRegionalArn('states', `stateMachine:${name}`),
};

/** Returns a resource's name and ARN. An unnamed resource is named from `template.label` and its logical `id`. */
export function identifyResource(id, template) {
  const { Type, Properties = {} } = template.Resources[id] ?? {};
  const explicitName = resolveIntrinsics(
    Type === 'AWS::Lambda::Function' ? Properties.FunctionName : Properties.StateMachineName,
    template,
  );
  const name = explicitName ?? `${template.label ?? ''}${id}`.toLowerCase();
  return { name, arn: ARN_BUILDERS[Type]?.(name) ?? name };
}

/** Resolves `value` as CloudFormation would. A nested stack's template has its parameters in `parameterValues`. */
export function resolveIntrinsics(value, template) {
  if (Array.isArray(value)) return value.map((item) => resolveIntrinsics(item, template));
  if (typeof value !== 'object' || value === null) return value;
  if (value.Ref)
    return (
      PSEUDO_PARAMETERS[value.Ref] ??
      template.parameterValues?.[value.Ref] ??
      identifyResource(value.Ref, template).name
    );
  if (value['Fn::Join']) return resolveIntrinsics(value['Fn::Join'][1], template).join(value['Fn::Join'][0]);
  if (value['Fn::GetAtt']) return identifyResource(value['Fn::GetAtt'][0], template).arn;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolveIntrinsics(item, template)]));
}

export function listResources(template, type) {
  return Object.entries(template.Resources).flatMap(([id, resource]) =>
    resource.Type === type ? [{ id, ...resource }] : [],
  );
}

/** The statements of the role whose logical id contains `name`, with lists for `Action` and `Resource`. */
export function listRoleStatements(template, name) {
  const role = listResources(template, 'AWS::IAM::Role').find(({ id }) => id.includes(name));
  const policies = [
    ...listResources(template, 'AWS::IAM::Policy').filter(({ Properties }) =>
      Properties.Roles.some(({ Ref }) => Ref === role.id),
    ),
    ...(role.Properties.ManagedPolicyArns ?? []).map(({ Ref }) => template.Resources[Ref]),
  ];
  return policies
    .flatMap(({ Properties }) => resolveIntrinsics(Properties.PolicyDocument.Statement, template))
    .map((statement) => ({ ...statement, Action: [statement.Action].flat(), Resource: [statement.Resource].flat() }));
}

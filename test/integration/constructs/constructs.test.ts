import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import aslValidator from 'asl-validator';
import { App, Stack, Validations } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { AwsSolutionsChecks } from 'cdk-nag';
import { Agent, Agents } from '../../../lib/constructs/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';
import { listResources, listRoleStatements, resolveIntrinsics } from '../../support/template.ts';

const responder = {
  model: MODEL,
  task: 'Respond.',
  tools: {
    reputation: { type: 'http', url: 'https://api.example.com/check', auth: { bearer: { secret: 'abuse-key' } } },
    isolate: {
      type: 'code',
      file: './isolate.mjs',
      permissions: [{ actions: ['ec2:ModifyInstanceAttribute', 'dynamodb:*'], resources: ['*'] }],
    },
  },
};
const files = {
  'responder.json': responder,
  'writer.json': { model: 'openai/gpt-5', task: 'Write.' },
  'isolate.mjs': 'export const handler = () => 1;',
};

function createStack() {
  const app = new App({
    outdir: createTempDirectory(),
    context: { '@aws-cdk/core:validateAgainstDefaultRules': true },
  });
  return { app, stack: new Stack(app, 'Test') };
}

describe('Agent construct', () => {
  const fixture = {};
  beforeAll(() => {
    const { app, stack } = createStack();
    new Agent(stack, 'Responder', { file: join(createTempDirectory(files), 'responder.json') });
    Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
    Object.assign(fixture, { template: Template.fromStack(stack).toJSON(), outdir: app.outdir });
  });
  const listTemplateResources = (type) => listResources(fixture.template, type);
  const listAllowStatements = (role) =>
    listRoleStatements(fixture.template, role).filter(({ Effect }) => Effect === 'Allow');
  const listAllowedActions = (role) => listAllowStatements(role).flatMap(({ Action }) => Action);

  test('every role that reads the bucket may list it, so that S3 reports a missing upload as NoSuchKey', () => {
    const readerRoles = listTemplateResources('AWS::IAM::Role').filter(({ id }) =>
      listAllowedActions(id).includes('s3:GetObject'),
    );
    expect(readerRoles.length).toBeGreaterThan(0);
    for (const { id } of readerRoles) expect(listAllowedActions(id)).toContain('s3:ListBucket');
  });

  test('its state machine definition is valid Amazon States Language', () => {
    const [machine] = listTemplateResources('AWS::StepFunctions::StateMachine');
    const definition = JSON.parse(resolveIntrinsics(machine.Properties.DefinitionString, fixture.template));
    expect(aslValidator(definition).errorsText()).toBe('');
    expect(Object.keys(definition.States)).toEqual(
      expect.arrayContaining(['Think', 'Tools', 'Format', 'Step limit reached']),
    );
  });

  test.each(['ResourceNotReadyException', 'ResourceConflictException', 'CodeArtifactUserPendingException'])(
    'every task retries Lambda.%s for over 6 minutes',
    (name) => {
      const [machine] = listTemplateResources('AWS::StepFunctions::StateMachine');
      const { States } = JSON.parse(resolveIntrinsics(machine.Properties.DefinitionString, fixture.template));
      const states = Object.values({ ...States, ...States.Tools.ItemProcessor.States });
      for (const { Retry } of states.filter(({ Type }) => Type === 'Task')) {
        const retrier = Retry.find(
          ({ ErrorEquals }) => ErrorEquals.includes(`Lambda.${name}`) || ErrorEquals.includes('States.ALL'),
        );
        const delaysSeconds = Array.from({ length: retrier.MaxAttempts }, (_, index) =>
          Math.min(retrier.IntervalSeconds * retrier.BackoffRate ** index, retrier.MaxDelaySeconds),
        );
        expect(retrier.JitterStrategy).toBe('NONE');
        expect(delaysSeconds.reduce((total, delay) => total + delay)).toBeGreaterThan(360);
      }
    },
  );

  test('every function is Node 26 on arm64, with structured logs that expire and a handler that exists', () => {
    for (const { Properties } of listTemplateResources('AWS::Lambda::Function')) {
      expect(Properties).toMatchObject({
        Runtime: 'nodejs26.x',
        Architectures: ['arm64'],
        LoggingConfig: { LogFormat: 'JSON' },
      });
      const asset = join(fixture.outdir, `asset.${Properties.Code.S3Key.replace('.zip', '')}`);
      expect(existsSync(join(asset, `${Properties.Handler.split('.')[0]}.mjs`))).toBe(true);
    }
    for (const { Properties } of listTemplateResources('AWS::Logs::LogGroup'))
      expect(Properties.RetentionInDays).toBe(30);
  });

  test('its manifest is deployed as an asset, with no local path', () => {
    const [layer] = listTemplateResources('AWS::Lambda::LayerVersion');
    const manifest = readFileSync(
      join(fixture.outdir, `asset.${layer.Properties.Content.S3Key.replace('.zip', '')}`, 'manifests.json'),
      'utf8',
    );
    expect(JSON.parse(manifest)[0].name).toBe('responder');
    expect(manifest).not.toContain('stepagent-');
  });

  test('the table and bucket are on-demand, expiring, recoverable, private, and retained when the stack is deleted', () => {
    expect(listTemplateResources('AWS::DynamoDB::Table')).toMatchObject([
      {
        DeletionPolicy: 'RetainExceptOnCreate',
        Properties: {
          BillingMode: 'PAY_PER_REQUEST',
          TimeToLiveSpecification: { AttributeName: 'expiresAt', Enabled: true },
          PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
        },
      },
    ]);
    expect(listTemplateResources('AWS::S3::Bucket')).toMatchObject([
      {
        DeletionPolicy: 'RetainExceptOnCreate',
        Properties: { BucketEncryption: {}, PublicAccessBlockConfiguration: { RestrictPublicBuckets: true } },
      },
    ]);
  });

  test('ModelRole cannot read secrets, and ToolRole cannot invoke models', () => {
    expect(listAllowedActions('ModelRole')).toContain('bedrock:InvokeModel');
    expect(listAllowedActions('ModelRole')).not.toContain('secretsmanager:GetSecretValue');
    expect(listAllowedActions('ToolRole').filter((action) => /^(bedrock|ec2):/.test(action))).toEqual([]);
    expect(
      listAllowStatements('ToolRole').find(({ Action }) => Action.includes('secretsmanager:GetSecretValue')).Resource,
    ).toEqual(['arn:aws:secretsmanager:us-east-1:111122223333:secret:abuse-key-??????']);
    for (const role of ['ModelRole', 'ToolRole']) {
      const wildcardStatements = listAllowStatements(role).filter(({ Resource }) => Resource.includes('*'));
      expect(wildcardStatements.flatMap(({ Action }) => Action)).toEqual(['states:SendTaskSuccess']);
    }
  });

  test('user code gets its declared permissions, but is denied access to the table', () => {
    expect(listAllowedActions('CodeisolateRole')).toContain('ec2:ModifyInstanceAttribute');
    expect(
      listRoleStatements(fixture.template, 'CodeisolateRole').find(({ Effect }) => Effect === 'Deny'),
    ).toMatchObject({
      Action: expect.arrayContaining(['dynamodb:*', 's3:*']),
      Resource: expect.arrayContaining([expect.stringContaining(':table/')]),
    });
  });
});

test('the agents of a directory share one table, with one nested stack each, and use encryptionKey and vpc', () => {
  const { stack } = createStack();
  const encryptionKey = new Key(stack, 'Key');
  const { agents } = new Agents(stack, 'Agents', {
    path: createTempDirectory(files),
    encryptionKey,
    vpc: new Vpc(stack, 'Vpc'),
  });
  const parentTemplate = Template.fromStack(stack);
  parentTemplate.resourceCountIs('AWS::DynamoDB::Table', 1);
  parentTemplate.hasResourceProperties('AWS::DynamoDB::Table', { SSESpecification: { SSEType: 'KMS' } });
  expect(Object.keys(agents)).toEqual(['responder', 'writer']);

  const nestedTemplate = Template.fromStack(Stack.of(agents.responder)).toJSON();
  for (const { Properties } of listResources(nestedTemplate, 'AWS::Lambda::Function'))
    expect(Properties.VpcConfig.SubnetIds).toHaveLength(2);
  for (const { Properties } of listResources(nestedTemplate, 'AWS::Logs::LogGroup'))
    expect(Properties.KmsKeyId).toBeDefined();
  expect(
    listResources(nestedTemplate, 'AWS::StepFunctions::StateMachine')[0].Properties.EncryptionConfiguration.Type,
  ).toBe('CUSTOMER_MANAGED_KMS_KEY');
  expect(JSON.stringify(nestedTemplate)).not.toContain('openai-api-key');
});

test('only the role of a tool that assumes a role has the tag that member roles trust', () => {
  const trail = { type: 'cloudtrail', role: 'arn:aws:iam::{{input.account}}:role/soc/Read' };
  const path = createTempDirectory({ 'a.json': { model: MODEL, task: 'Go.', tools: { trail } } });
  const { agents } = new Agents(createStack().stack, 'Agents', { path });
  const roles = listResources(Template.fromStack(Stack.of(agents.a)).toJSON(), 'AWS::IAM::Role');
  expect(roles.flatMap(({ id, Properties }) => (Properties.Tags ? [[id, Properties.Tags]] : []))).toEqual([
    [expect.stringContaining('Codetrail'), [{ Key: 'stepagent:member-role', Value: 'Test/Read' }]],
  ]);
});

test('an invalid definition fails synthesis with its diagnostics', () => {
  expect(
    () =>
      new Agent(createStack().stack, 'Bad', { definition: { model: MODEL, task: 'Go.', limits: { maxSteps: 99 } } }),
  ).toThrow(/maxSteps/);
});

import { runUnsafeSimulation } from '@cloud-copilot/iam-simulate';
import { describe, expect, it } from '@jest/globals';
import { App, CfnOutput, Stack, Validations } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { AwsSolutionsChecks } from 'cdk-nag';
import { resolveIamIdentity } from '../../../lib/api/identity/iam.ts';
import { Client } from '../../../lib/client/index.ts';
import { compileAgent } from '../../../lib/compiler/index.ts';
import { Api } from '../../../lib/constructs/api.ts';
import { Backend } from '../../../lib/constructs/backend.ts';
import { collectEvents, createRefundAgent, serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { createTempDirectory } from '../../support/files.ts';
import { ACCOUNT, listResources, listRoleStatements, REGION } from '../../support/template.ts';

function synthesizeTemplate(auth, applyGrants = () => {}) {
  const app = new App({
    outdir: createTempDirectory(),
    context: { '@aws-cdk/core:validateAgainstDefaultRules': true },
  });
  const stack = new Stack(app, 'Test');
  const definition = {
    model: { id: 'openai/gpt-5', apiKey: { secret: 'model-key' } },
    task: 'Go.',
    triggers: [{ type: 'webhook', verify: { hmac: { secret: 'hook-key' } } }],
  };
  const backend = new Backend(stack, 'Backend');
  const { manifest } = compileAgent(definition, { directory: app.outdir, name: 'a' });
  const api = new Api(stack, 'Api', { backend, manifests: [manifest], auth });
  applyGrants(api, (id) => new Role(stack, id, { assumedBy: new ServicePrincipal('ecs-tasks.amazonaws.com') }));
  new CfnOutput(stack, 'Links', { value: backend.apiUrl });
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
  return Template.fromStack(stack).toJSON();
}

const template = synthesizeTemplate(undefined, (api, createRole) => {
  api.grantRun(createRole('Customer'));
  api.grantOperate(createRole('Operator'));
  api.grantApprove(createRole('Approver'));
});
const [restApi] = listResources(template, 'AWS::ApiGateway::RestApi');

function isAllowed(role, method, path) {
  const resource = `arn:aws:execute-api:${REGION}:${ACCOUNT}:${restApi.id.toLowerCase()}/v1/${method}${path}`;
  const decision = runUnsafeSimulation(
    {
      request: {
        principal: `arn:aws:iam::${ACCOUNT}:role/${role}`,
        action: 'execute-api:Invoke',
        resource: { resource, accountId: ACCOUNT },
        contextVariables: {},
      },
      identityPolicies: [
        { name: role, policy: { Version: '2012-10-17', Statement: listRoleStatements(template, role) } },
      ],
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    {},
  );
  return decision === 'Allowed';
}

function createGatewayEvent(path, identity) {
  return { path, resource: `${path.split('/', 3).join('/')}/{proxy+}`, requestContext: { identity } };
}

/** A stub of API Gateway. It authorizes a request by the synthesized policy of the role in its access key id. */
const createGatewayStub = (app) => (request) => {
  const { pathname } = new URL(request.url);
  const [, role, session] = request.headers
    .get('authorization')
    .match(/^AWS4-HMAC-SHA256 Credential=(\w+)\.(\w+)\/\d+\/us-east-1\/execute-api\//);
  if (!isAllowed(role, request.method, pathname)) return Response.json({ message: 'Forbidden' }, { status: 403 });
  return app.fetch(request, {
    event: createGatewayEvent(pathname, { userArn: `arn:aws:sts::${ACCOUNT}:assumed-role/${role}/${session}` }),
  });
};

describe('Api construct', () => {
  const listMethods = (synthesizedTemplate) =>
    listResources(synthesizedTemplate, 'AWS::ApiGateway::Method').map(
      ({ Properties: { HttpMethod, AuthorizationType, ResourceId } }) =>
        [AuthorizationType, HttpMethod, synthesizedTemplate.Resources[ResourceId.Ref].Properties.PathPart].join(' '),
    );

  it('streams through a regional API, where only webhooks and approval links skip IAM', () => {
    expect(restApi.Properties.EndpointConfiguration.Types).toEqual(['REGIONAL']);
    expect(listMethods(template).sort()).toEqual([
      ...Array(3).fill('AWS_IAM ANY {proxy+}'),
      'NONE GET {signature}',
      'NONE POST {name}',
      'NONE POST {signature}',
    ]);
    for (const { Properties } of listResources(template, 'AWS::ApiGateway::Method')) {
      expect(Properties.Integration.ResponseTransferMode).toBe('STREAM');
    }
    expect(listResources(template, 'AWS::ApiGateway::Account')).toEqual([]);
    expect(JSON.stringify(template)).not.toContain('test-invoke-stage');
    expect(Object.keys(template.Outputs)).toEqual([expect.stringContaining('ApiUrl'), 'Links']);
  });

  it('grants the API role access only to webhook secrets', () => {
    const resources = listRoleStatements(template, 'ApiRole').flatMap(({ Resource }) => Resource);
    expect(resources.filter((arn) => arn.includes(':secret:'))).toEqual([expect.stringContaining('hook-key')]);
  });

  it('grants each role only the paths of its own permission', () => {
    expect(isAllowed('Customer', 'POST', '/as/run/agents/a/runs')).toBe(true);
    expect(isAllowed('Customer', 'POST', '/as/approve/runs/r/approvals/c1')).toBe(false);
    expect(isAllowed('Customer', 'POST', '/as/approve/runs/r/approvals/v1/POST/as/run/x')).toBe(false);
    expect(isAllowed('Operator', 'POST', '/as/approve/runs/r/approvals/c1')).toBe(false);
    expect(isAllowed('Approver', 'GET', '/as/operate/runs')).toBe(false);
  });

  it('delegates JWT verification to the function, and rejects invalid auth settings', () => {
    const jwt = { issuer: 'https://id.test', audience: 'agents' };
    const synthesizedTemplate = synthesizeTemplate({ jwt, corsOrigins: ['https://app.test'] });
    expect(listMethods(synthesizedTemplate)).toEqual(['NONE ANY {proxy+}']);
    expect(
      listResources(synthesizedTemplate, 'AWS::S3::Bucket')[0].Properties.CorsConfiguration.CorsRules,
    ).toHaveLength(1);
    expect(() => synthesizeTemplate({ jwt }, (api, createRole) => api.grantRun(createRole('R')))).toThrow(/JWT/);
    expect(() => synthesizeTemplate({ jwt: { ...jwt, audience: '' } })).toThrow(/audience/);
    expect(() => synthesizeTemplate({ jwt: { ...jwt, issuer: 'http://id.test' } })).toThrow(/https/);
    expect(() => synthesizeTemplate({ jwt, corsOrigins: ['https://app.test/'] })).toThrow(/no path/);
  });
});

describe('IAM callers', () => {
  it('the client can call only the routes that its role is granted', async () => {
    const { url } = await serveApi(
      { agent: (await createRefundAgent()).agent },
      { identifyCaller: resolveIamIdentity, createFetchHandler: createGatewayStub },
    );
    const createClient = (accessKeyId) =>
      new Client({ url, aws: { region: REGION, credentials: { accessKeyId, secretAccessKey: 'x' } } });
    const { runId } = await createClient('Customer.one').runAgent('agent', {}, WAIT_OPTIONS);
    const secondSession = createClient('Customer.two');
    expect((await secondSession.listRuns()).runs).toMatchObject([
      { runId, caller: `iam:arn:aws:iam::${ACCOUNT}:role/Customer` },
    ]);
    await expect(secondSession.getRun('other')).rejects.toMatchObject({ status: 404 });
    for (const client of [secondSession, createClient('Operator.olga')]) {
      await expect(client.decide(runId, 'c1', { approved: true })).rejects.toMatchObject({ status: 403 });
    }
    expect((await createClient('Approver.abe').getRun(runId)).pending[0].input.order).toBe('A1');
    await createClient('Approver.abe').decide(runId, 'c1', { approved: true });
    expect((await collectEvents(secondSession.events(runId))).at(-1).data.status).toBe('succeeded');
    const { steps } = await createClient('Operator.olga').getRun(runId);
    expect(steps[0].toolCalls[0].approval.by).toBe(`arn:aws:sts::${ACCOUNT}:assumed-role/Approver/abe`);
  });

  const identifyCaller = (event) =>
    resolveIamIdentity({ env: { event }, req: { url: `https://api.test${event.path}` } });
  const userArn = `arn:aws:sts::${ACCOUNT}:assumed-role/Pool/CognitoIdentityCredentials`;

  it.each([
    '/as/run/../approve/runs',
    '/as/run/%2e%2e/approve/runs',
    '/as/run/..\\approve/runs',
    '/hooks/../as/approve/runs',
  ])('resolveIamIdentity returns undefined for the path %s', (path) => {
    const event = createGatewayEvent(path, { userArn });
    expect(identifyCaller(event)).toBeUndefined();
    expect(identifyCaller({ ...event, resource: '/as/approve/{proxy+}' })).toBeUndefined();
  });

  it('resolveIamIdentity derives `caller` and `context` from cognitoIdentityId', () => {
    expect(
      identifyCaller(createGatewayEvent('/as/run/runs', { userArn, cognitoIdentityId: 'us-east-1:1' })),
    ).toMatchObject({
      caller: 'cognito:us-east-1:1',
      context: { cognitoIdentityId: 'us-east-1:1' },
    });
  });
});

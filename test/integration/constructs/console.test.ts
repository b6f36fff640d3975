import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { App, Stack, Validations } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { AwsSolutionsChecks } from 'cdk-nag';
import { Agents } from '../../../lib/constructs/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';
import { startHttpServer } from '../../support/server.ts';
import { listResources, resolveIntrinsics } from '../../support/template.ts';

const OIDC = { issuer: 'https://login.test', clientId: 'console' };
const path = createTempDirectory({ 'triage.json': { model: MODEL, task: 'Go.', triggers: [{ type: 'guardduty' }] } });

function createAgents(props) {
  const app = new App({ outdir: createTempDirectory(), context: { 'aws:cdk:enable-asset-metadata': true } });
  const stack = new Stack(app, 'Test');
  return { app, stack, agents: new Agents(stack, 'Agents', { path, ...props }) };
}

const hosted = createAgents({ console: { oidc: OIDC } });
Validations.of(hosted.app).addPlugins(new AwsSolutionsChecks(hosted.app));
const template = Template.fromStack(hosted.stack).toJSON();

const listFunctions = (source) => listResources(source, 'AWS::Lambda::Function');
const findApiFunction = (source) =>
  listFunctions(source).find(({ Properties }) => Properties.Handler === 'api.handler');
const getEnvironment = (resource, source) => resolveIntrinsics(resource.Properties.Environment.Variables, source);

test('the console is off by default, and adds only a layer and gateway routes to the existing logical ids', () => {
  const defaultTemplate = Template.fromStack(createAgents().stack).toJSON();
  expect(JSON.stringify(defaultTemplate)).not.toMatch(/STEPAGENT_CONSOLE|ConsoleUrl|CorsConfiguration/);
  const listTypesOnlyIn = (source, other) =>
    new Set(Object.entries(source.Resources).flatMap(([id, { Type }]) => (other.Resources[id] ? [] : Type)));
  // A deployment's logical id is a hash of the routes.
  expect(listTypesOnlyIn(defaultTemplate, template)).toEqual(new Set(['AWS::ApiGateway::Deployment']));
  expect([...listTypesOnlyIn(template, defaultTemplate)].sort()).toEqual([
    'AWS::ApiGateway::Deployment',
    'AWS::ApiGateway::Method',
    'AWS::ApiGateway::Resource',
    'AWS::Lambda::LayerVersion',
    'AWS::Lambda::Permission',
  ]);
});

test('the output is the URL that every function that creates runs stores, and its origin may upload', () => {
  const [, output] = Object.entries(template.Outputs).find(([key]) => key.includes('ConsoleUrl'));
  const url = resolveIntrinsics(output.Value, template);
  expect(url).toMatch(/^https:\/\/\w+\.execute-api\.us-east-1\.amazonaws\.com\/v1\/console$/);
  const agentTemplate = Template.fromStack(Stack.of(hosted.agents.agents.triage)).toJSON();
  const handlersWithUrl = [...listFunctions(template), ...listFunctions(agentTemplate)]
    .filter(({ Properties }) => Properties.Environment.Variables.STEPAGENT_CONSOLE_URL)
    .map(({ Properties }) => Properties.Handler);
  expect(handlersWithUrl).toEqual(expect.arrayContaining(['api.handler', 'trigger.handler', 'start.handler']));
  expect(getEnvironment(findApiFunction(template), template).STEPAGENT_CONSOLE_URL).toBe(url);
  const [bucket] = listResources(template, 'AWS::S3::Bucket');
  expect(resolveIntrinsics(bucket.Properties.CorsConfiguration.CorsRules, template)).toMatchObject([
    { AllowedOrigins: [new URL(url).origin], AllowedMethods: ['PUT'] },
  ]);
});

test('the Lambda handler serves the console from its synthesized layers and environment, and still requires IAM', async () => {
  const apiFunction = findApiFunction(template);
  const layerDirectory = createTempDirectory();
  for (const { Ref } of apiFunction.Properties.Layers)
    cpSync(join(hosted.app.outdir, template.Resources[Ref].Metadata['aws:asset:path']), layerDirectory, {
      recursive: true,
    });
  const provider = await startHttpServer(() => ({ issuer: provider.url, token_endpoint: `${provider.url}/token` }));
  const environment = getEnvironment(apiFunction, template);
  Object.assign(process.env, environment, {
    AWS_REGION: 'us-east-1',
    STEPAGENT_LAYER: layerDirectory,
    STEPAGENT_CONSOLE: environment.STEPAGENT_CONSOLE.replace(OIDC.issuer, provider.url),
  });
  globalThis.awslambda = {
    streamifyResponse: (streamHandler) => streamHandler,
    HttpResponseStream: { from: (stream, metadata) => Object.assign(stream, { metadata }) },
  };
  const { handler } = await import('../../../lambdas/api.ts');
  async function sendGet(requestPath, resource, identity) {
    const stream = new PassThrough();
    const event = { httpMethod: 'GET', path: requestPath, resource, requestContext: { domainName: 'api', identity } };
    const [body] = await Promise.all([text(stream), handler(event, stream, {})]);
    return { ...stream.metadata, body };
  }
  const page = await sendGet('/console', '/console');
  expect(page).toMatchObject({ statusCode: 200, body: expect.stringContaining('console/main.js?version=') });
  expect(page.headers['content-security-policy']).toContain(`https://${environment.STEPAGENT_BUCKET}.s3.us-east-1.`);
  const identity = { userArn: 'arn:aws:iam::111122223333:user/operator' };
  expect((await sendGet('/as/run/agents', '/as/run/{proxy+}', identity)).statusCode).toBe(200);
  expect((await sendGet('/console/api/agents', '/console/{proxy+}', identity)).statusCode).toBe(401);
});

test('console.oidc.context can rename the claims of auth.jwt.context, and cannot omit them', () => {
  const jwt = { issuer: OIDC.issuer, audience: 'api', context: { tenant: 'org', plan: 'plan' } };
  const { stack } = createAgents({ auth: { jwt }, console: { oidc: { ...OIDC, context: { plan: 'tier' } } } });
  const jwtTemplate = Template.fromStack(stack).toJSON();
  const { oidc } = JSON.parse(getEnvironment(findApiFunction(jwtTemplate), jwtTemplate).STEPAGENT_CONSOLE);
  expect(oidc.context).toEqual({ tenant: 'org', plan: 'tier' });
});

test.each([
  [{ issuer: 'http://login.test' }, 'console.oidc.issuer is http://login.test'],
  [{ issuer: 'https://login.test/.well-known/openid-configuration' }, 'have in "iss"'],
  [{ clientId: '' }, 'console.oidc.clientId is missing'],
  [{ clientSecret: 'secret' }, 'unknown key clientSecret'],
  [{ scopes: ['profile'] }, 'does not include openid'],
  [{ permissions: { admin: 'admins' } }, 'unknown key admin'],
  [{ scopes: 'openid profile' }, 'console.oidc.scopes is not an array'],
  [{ permissions: { approve: ['on-call', 'leads'] } }, 'console.oidc.permissions.approve is not a string'],
  [{ permissionsClaim: 'email' }, 'whose value users can choose'],
  [{ permissionsClaim: 'scope' }, 'whose value users can choose'],
  [{ permissionsClaim: 'custom:role' }, 'whose value users can choose'],
  [{ context: { tenant: undefined } }, 'console.oidc.context.tenant is empty'],
])('synthesis rejects %j', (overrides, message) => {
  expect(() => createAgents({ console: { oidc: { ...OIDC, ...overrides } } })).toThrow(message);
});

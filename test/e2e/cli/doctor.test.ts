import { expect, test } from '@jest/globals';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { createCliProject } from '../../support/cli.ts';
import { startHttpServer } from '../../support/server.ts';

const agentDefinition = {
  model: 'openai/gpt-5',
  task: 'Go.',
  tools: { api: { type: 'http', url: 'https://example.com', auth: { bearer: { secret: 'api-key' } } } },
};

async function runDoctor({ isReady, env }) {
  const model = await startScriptedModel(() => (isReady ? { text: 'OK' } : { error: 'quota' }));
  const awsServer = await startHttpServer(({ body }, response) => {
    if (body.includes('GetCallerIdentity')) return response.end('<Response><GetCallerIdentityResult/></Response>');
    if (!body.includes('DescribeStacks'))
      return isReady ? {} : response.writeHead(400).end('{"__type":"ResourceNotFoundException"}');
    if (isReady) return response.end('<Response><DescribeStacksResult/></Response>');
    response
      .writeHead(400)
      .end(
        '<ErrorResponse><Error><Code>ValidationError</Code><Message>Stack does not exist</Message></Error></ErrorResponse>',
      );
  });
  const endpoints = { OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: 'key', AWS_ENDPOINT_URL: awsServer.url };
  return createCliProject({ 'agents/a.json': agentDefinition })
    .runCli('doctor', { env: { ...endpoints, ...env } })
    .finally(() => model.close());
}

const credentials = { AWS_REGION: 'us-east-1', AWS_ACCESS_KEY_ID: 'a', AWS_SECRET_ACCESS_KEY: 'b' };

test('doctor exits with code 0 if every check passes', async () => {
  const { code, stdout } = await runDoctor({ isReady: true, env: { ...credentials, API_KEY: 'x' } });
  expect([code, stdout.match(/ ok /g).length]).toEqual([0, 7]);
});

test('doctor prints a fix for each failed check', async () => {
  const { code, stdout } = await runDoctor({ isReady: false, env: credentials });
  expect(code).toBe(1);
  for (const expectedPattern of [
    /Set API_KEY/,
    /model openai\/gpt-5\n.*(quota|credit|billing)/i,
    /npx cdk bootstrap/,
    /create-secret --name api-key/,
  ]) {
    expect(stdout).toMatch(expectedPattern);
  }
});

test('doctor suggests aws sso login if there are no AWS credentials', async () => {
  expect((await runDoctor({ isReady: true })).stdout).toContain('aws sso login');
});

const MARKETPLACE_MESSAGE =
  'Model access is denied due to IAM user or service role is not authorized to perform the required AWS Marketplace actions (aws-marketplace:ViewSubscriptions, aws-marketplace:Subscribe) to enable access to this model.';
const USE_CASE_MESSAGE = 'Model use case details have not been submitted for this account.';

/** Runs `doctor` against an account that has a quota of 10 concurrent executions and no access to any model. */
async function runDoctorInNewAccount(definition) {
  const awsServer = await startHttpServer(({ url, body }, response) => {
    if (url.includes('account-settings')) return { AccountLimit: { UnreservedConcurrentExecutions: 10 } };
    if (url.includes('anthropic'))
      return response
        .writeHead(404, { 'x-amzn-errortype': 'ResourceNotFoundException' })
        .end(JSON.stringify({ message: USE_CASE_MESSAGE }));
    if (url.startsWith('/model/'))
      return response
        .writeHead(403, { 'x-amzn-errortype': 'AccessDeniedException' })
        .end(JSON.stringify({ message: MARKETPLACE_MESSAGE }));
    return response.end(`<Response><${new URLSearchParams(body).get('Action')}Result/></Response>`);
  });
  const files = { 'agents/a.json': { model: 'bedrock/us.anthropic.claude-sonnet-5', task: 'Go.', ...definition } };
  return createCliProject(files).runCli('doctor', { env: { ...credentials, AWS_ENDPOINT_URL: awsServer.url } });
}

test('doctor checks tool and embedding models, and reports a missing subscription or use case form', async () => {
  const [chatModelId, imageModelId, embeddings] = [
    'mistral.mistral-large-2407-v1:0',
    'stability.stable-image-core-v1:1',
    'cohere.embed-v4:0',
  ].map((name) => `bedrock/${name}`);
  const { stdout } = await runDoctorInNewAccount({
    tools: { ask: { type: 'llm', model: chatModelId }, draw: { type: 'image', model: imageModelId } },
    memory: { longTerm: { embeddings } },
  });
  expect(stdout).toMatch(/claude-sonnet-5\n.*Submit Anthropic's use case form/);
  for (const id of [chatModelId, imageModelId, embeddings])
    expect(stdout).toMatch(new RegExp(`model ${id}\\n.*Run \`stepagent doctor\` once with credentials`));
});

test.each([
  [{}, /fix +Lambda concurrency\n.* has 10 .* can use 14,/],
  [{ limits: { maxConcurrentRuns: 6 } }, /ok +Lambda concurrency/],
  [{ limits: { maxConcurrentRuns: 6 }, tools: { act: { type: 'lambda', function: 'act' } } }, /can use 16,/],
])('doctor checks the Lambda concurrency quota for a triggered agent with %j', async (definition, expectedPattern) => {
  expect((await runDoctorInNewAccount({ triggers: [{ type: 'guardduty' }], ...definition })).stdout).toMatch(
    expectedPattern,
  );
});

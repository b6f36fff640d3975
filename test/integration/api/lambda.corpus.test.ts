import { createHmac } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { SFNClient } from '@aws-sdk/client-sfn';
import { afterAll, expect, it } from '@jest/globals';
import { mockClient } from 'aws-sdk-client-mock';
import { compileAgent } from '../../../lib/compiler/index.ts';
import { openDatabase } from '../../../lib/runtime/local/database.ts';
import { MODEL } from '../../support/agent.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { createTempDirectory } from '../../support/files.ts';
import { startHttpServer } from '../../support/server.ts';

const triggers = [{ type: 'webhook', verify: { hmac: { secret: 'hook-key' } } }];
const { manifest } = compileAgent({ model: MODEL, task: 'Go.', triggers }, { directory: '.', name: 'a' });
const directory = createTempDirectory({ 'manifests.json': JSON.stringify([manifest]) });
const database = openDatabase(directory);
afterAll(() => database.close());
await database.table.get({ pk: 'start', sk: 'serving' });
const { port, token } = JSON.parse(readFileSync(join(directory, 'table.json'), 'utf8'));
// The local table replaces DynamoDB. This proxy adds the table's token, which the function's client does not send.
const tableProxy = await startHttpServer(async ({ headers: { host, connection, ...headers }, body }, response) => {
  const init = { method: 'POST', headers: { ...headers, 'x-stepagent-token': token }, body };
  const tableResponse = await fetch(`http://127.0.0.1:${port}`, init);
  return response.writeHead(tableResponse.status).end(await tableResponse.text());
});

Object.assign(process.env, {
  AWS_REGION: 'eu-west-1',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'x',
  AWS_ENDPOINT_URL: tableProxy.url,
  POWERTOOLS_LOG_LEVEL: 'SILENT',
  STEPAGENT_TABLE: 'stepagent',
  STEPAGENT_BUCKET: 'blobs',
  STEPAGENT_MACHINE_PREFIX: 'arn:aws:states:eu-west-1:123456789012:stateMachine:test-',
  STEPAGENT_LAYER: directory,
});
const stepFunctionsMock = mockClient(SFNClient).resolves({});
mockClient(EventBridgeClient).resolves({});
mockClient(SecretsManagerClient).resolves({ SecretString: 'key' });
// The global that Lambda's runtime provides for response streaming.
globalThis.awslambda = {
  streamifyResponse: (streamHandler) => streamHandler,
  HttpResponseStream: { from: (stream, metadata) => Object.assign(stream, { metadata }) },
};
const { handler } = await import('../../../lambdas/api.ts');

const readRecordedEvent = (name) => JSON.parse(readFileSync(getCorpusPath('lambda-events', name), 'utf8'));

async function invokeHandler(event) {
  const stream = new PassThrough();
  const [body] = await Promise.all([text(stream), handler(event, stream, {})]);
  return { ...stream.metadata, body };
}

/** Invokes the handler with a recorded IAM event, retargeted to `httpMethod` and `path`. */
function sendIamRequest(httpMethod, path, overrides) {
  const event = readRecordedEvent('apigw-rest-iam-auth.json');
  return invokeHandler({
    ...event,
    httpMethod,
    path,
    resource: `${path.split('/', 3).join('/')}/{proxy+}`,
    ...overrides,
  });
}
const toBase64Body = (body) => ({ body: Buffer.from(body).toString('base64'), isBase64Encoded: true });

it.each(readdirSync(getCorpusPath('lambda-events')).filter((name) => name.startsWith('apigw-')))(
  'rejects the event %s, whose resource has no permission prefix',
  async (name) => {
    const event = readRecordedEvent(name);
    expect((await invokeHandler(event)).statusCode).toBe(404);
    const path = '/as/run/agents/a/runs';
    const routeOverrides = event.rawPath ? { rawPath: path } : { path, httpMethod: 'POST' };
    if (event.rawPath) event.requestContext.http.method = 'POST';
    const { statusCode, headers } = await invokeHandler({ ...event, ...routeOverrides });
    expect([statusCode, headers['content-type']]).toEqual([401, 'application/problem+json']);
  },
);

it("starts, lists, cancels and streams a run of the event's role", async () => {
  const startResponse = await sendIamRequest('POST', '/as/run/agents/a/runs', toBase64Body('{"input":"Café"}'));
  const { runId } = JSON.parse(startResponse.body);
  expect(startResponse.statusCode).toBe(202);
  expect(JSON.stringify(stepFunctionsMock.calls()[0].args[0].input)).toContain(runId);
  expect(JSON.parse((await sendIamRequest('GET', `/as/run/runs/${runId}/input`)).body).input).toBe('Café');
  const listResponse = await sendIamRequest('GET', '/as/run/runs', {
    multiValueQueryStringParameters: { status: ['queued'] },
  });
  expect(JSON.parse(listResponse.body).runs).toMatchObject([
    { runId, caller: 'iam:arn:aws:iam::123456789012:role/Admin' },
  ]);
  expect((await sendIamRequest('POST', `/as/run/runs/${runId}/approvals/c1`)).statusCode).toBe(403);
  await sendIamRequest('POST', `/as/operate/runs/${runId}/cancel`);
  const { headers, body } = await sendIamRequest('GET', `/as/run/runs/${runId}/events`);
  expect(headers['content-type']).toBe('text/event-stream');
  expect(body).toMatch(/id: \d+\nevent: done\ndata: .*"cancelled"/);
});

it('verifies a webhook signature against the raw request body', async () => {
  const noQuery = { queryStringParameters: null, multiValueQueryStringParameters: null };
  const event = { ...readRecordedEvent('apigw-rest-post-with-body.json'), ...noQuery };
  const signature = `sha256=${createHmac('sha256', 'key').update(event.body).digest('hex')}`;
  const webhookEvent = {
    ...event,
    path: '/hooks/a',
    resource: '/hooks/{name}',
    httpMethod: 'POST',
    ...toBase64Body(event.body),
  };
  expect((await invokeHandler(webhookEvent)).statusCode).toBe(401);
  const { body } = await invokeHandler({ ...webhookEvent, multiValueHeaders: { 'X-Hub-Signature-256': [signature] } });
  expect(JSON.parse(body).deliveries).toMatchObject([{ outcome: 'started' }]);
});

it('presigns an upload URL with content-length and without a checksum', async () => {
  const multiValueQueryStringParameters = { name: ['a.pdf'], bytes: ['9000000'] };
  const { body } = await sendIamRequest('POST', '/as/run/files', { multiValueQueryStringParameters });
  const { searchParams } = new URL(JSON.parse(body).uploadUrl);
  expect(searchParams.get('X-Amz-SignedHeaders')).toBe('content-length;host');
  expect(String(searchParams)).not.toContain('checksum');
});

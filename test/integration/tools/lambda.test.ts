import { beforeEach, describe, expect, test } from '@jest/globals';
import { buildFunctionName, createLambdaFunctions } from '../../../lib/runtime/aws/functions.ts';
import { callTool } from '../../support/agent.ts';
import { startHttpServer } from '../../support/server.ts';
import { compileTool, getCompileErrorMessage } from './compile-tool.ts';

let handleRequest = () => null;
const server = await startHttpServer((request, response) => handleRequest(request, response));
Object.assign(process.env, {
  AWS_ENDPOINT_URL: server.url,
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
});
beforeEach(() => {
  server.requests.length = 0;
});

const createFunctionErrorHandler = (document) => (_, response) =>
  response.writeHead(200, { 'x-amz-function-error': 'Unhandled' }).end(JSON.stringify(document));
const createServiceErrorHandler = (status, type) => (_, response) =>
  response.writeHead(status, { 'x-amzn-errortype': type }).end('{"message":"no"}');

describe('the lambda tool', () => {
  const arn = 'arn:aws:lambda:eu-west-2:123456789012:function:lookup:live';

  test("sends the arguments as the event, to the ARN's region", async () => {
    handleRequest = ({ body }) => ({ got: JSON.parse(body) });
    const parameters = { type: 'object', properties: { ip: { type: 'string' } } };
    const call = await callTool({ type: 'lambda', function: arn, parameters, fixed: { days: 9 } }, { ip: '::1' });
    expect(call).toMatchObject({ status: 'ok', output: { got: { ip: '::1', days: 9 } } });
    expect(decodeURIComponent(server.requests[0].url)).toBe(`/2015-03-31/functions/${arn}/invocations`);
    expect(server.requests[0].headers.authorization).toContain('/eu-west-2/lambda/');
  });

  test.each([
    [502, 'ResourceNotReadyException', 15],
    [429, 'TooManyRequestsException', 10],
  ])('retries a write after %i %s, %i times', async (status, type, failureCount) => {
    handleRequest = (request, response) =>
      server.requests.length > failureCount
        ? { done: true }
        : createServiceErrorHandler(status, type)(request, response);
    expect(await callTool({ type: 'lambda', function: 'isolate' }, {})).toMatchObject({ status: 'ok' });
    expect(server.requests).toHaveLength(failureCount + 1);
  });

  test.each([
    ['', null],
    ['plain text', 'plain text'],
  ])('parses the response %j', async (body, output) => {
    handleRequest = (_, response) => response.end(body);
    expect(await callTool({ type: 'lambda', function: 'lookup' }, {})).toMatchObject({ status: 'ok', output });
  });

  test.each([
    [{ function: arn }, arn],
    [{ function: 'f' }, `arn:\${AWS::Partition}:lambda:\${AWS::Region}:\${AWS::AccountId}:function:f`],
    [
      { function: 'f:3', region: 'us-west-2' },
      `arn:\${AWS::Partition}:lambda:us-west-2:\${AWS::AccountId}:function:f:3`,
    ],
  ])('grants lambda:InvokeFunction only on the function %j', (toolOptions, resource) => {
    expect(compileTool({ type: 'lambda', ...toolOptions }).tool.needs).toEqual([
      { kind: 'iam', actions: ['lambda:InvokeFunction'], resources: [resource] },
    ]);
  });

  test.each([
    [{ function: '*' }, /not the name or ARN/],
    [{ function: 'f', region: 'Ireland' }, /not an AWS region/],
    [{ function: arn, region: 'us-east-1' }, /specifies the region eu-west-2/],
  ])('rejects %j', (toolOptions, expected) => {
    expect(getCompileErrorMessage({ type: 'lambda', ...toolOptions })).toMatch(expected);
  });
});

describe('functions on AWS', () => {
  const invokeFunction = () =>
    createLambdaFunctions('triage').invoke({ id: 'isolate' }, { a: 1 }, new AbortController().signal);

  test('are invoked by name', async () => {
    handleRequest = () => ({ ok: true });
    expect(await invokeFunction()).toEqual({ ok: true });
    expect(server.requests[0].url).toContain(`/${buildFunctionName('triage', 'isolate')}/`);
  });

  test('have distinct names of at most 64 characters', () => {
    const [prefix, id] = ['p'.repeat(40), 'i'.repeat(63)];
    const names = [
      buildFunctionName(prefix, `${id}a`),
      buildFunctionName(prefix, `${id}b`),
      buildFunctionName('a-b', 'c'),
      buildFunctionName('a', 'b-c'),
    ];
    expect(new Set(names).size).toBe(4);
    for (const name of names) expect(name).toMatch(/^[\w-]{1,64}$/);
  });

  test.each([
    ['an exception', createFunctionErrorHandler({ errorType: 'KeyError', errorMessage: 'id' }), 'Error'],
    ['a ToolError', createFunctionErrorHandler({ errorType: 'ToolError', errorMessage: 'id' }), 'ToolError'],
    [
      'a failed import',
      createFunctionErrorHandler({ errorType: 'Runtime.ImportModuleError', errorMessage: 'x' }),
      'ToolError',
    ],
    [
      'a timeout',
      createFunctionErrorHandler({ errorType: 'Sandbox.Timedout', errorMessage: 'Task timed out' }),
      'Error',
    ],
    ['an untyped timeout', createFunctionErrorHandler({ errorMessage: 'Task timed out after 3.00 seconds' }), 'Error'],
    [
      'an out-of-memory error',
      createFunctionErrorHandler({ errorType: 'Runtime.OutOfMemory', errorMessage: 'killed' }),
      'Error',
    ],
    [
      'a runtime exit',
      createFunctionErrorHandler({ errorType: 'Runtime.ExitError', errorMessage: 'exit status 1' }),
      'Error',
    ],
    [
      'an oversized response',
      createFunctionErrorHandler({ errorType: 'Function.ResponseSizeTooLarge', errorMessage: 'x' }),
      'Error',
    ],
    ['throttling', createServiceErrorHandler(429, 'TooManyRequestsException'), 'ToolNotStartedError'],
    ['an inactive function', createServiceErrorHandler(502, 'ResourceNotReadyException'), 'ToolNotStartedError'],
    ['a pending function', createServiceErrorHandler(409, 'ResourceConflictException'), 'ToolNotStartedError'],
    ['pending code', createServiceErrorHandler(409, 'CodeArtifactUserPendingException'), 'ToolNotStartedError'],
    ['a disabled KMS key', createServiceErrorHandler(502, 'KMSDisabledException'), 'ToolError'],
    [
      'subnet IP address exhaustion',
      createServiceErrorHandler(502, 'SubnetIPAddressLimitReachedException'),
      'ToolError',
    ],
    ['a missing function', createServiceErrorHandler(404, 'ResourceNotFoundException'), 'ToolError'],
    ['a service fault', createServiceErrorHandler(500, 'ServiceException'), 'Error'],
    ['a lost connection', (_, response) => response.destroy(), 'Error'],
  ])('report %s after one attempt', async (_, handler, name) => {
    handleRequest = handler;
    await expect(invokeFunction()).rejects.toMatchObject({ name });
    expect(server.requests).toHaveLength(1);
  });
});

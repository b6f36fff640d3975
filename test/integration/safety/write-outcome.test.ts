import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { deployAgent } from '../../support/agent.ts';
import { createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const MAX_ATTEMPTS = 3;
/** The statuses for which the mock server does not write. It writes before it sends any other status. */
const REJECTION_STATUSES = [400, 401, 403, 404, 409, 413, 422];
const UNKNOWN_OUTCOME_STATUSES = [
  301, 302, 303, 304, 408, 424, 444, 460, 499, 500, 501, 502, 503, 504, 507, 520, 524, 599,
];

/** Maps each payment ID to its mock response, `requestCount` and `writeCount`. */
const payments = new Map();
const server = await startHttpServer(({ url, body }, response) => {
  const message = url === '/mcp' && JSON.parse(body || '{}');
  if (message && message.method !== 'tools/call') return respondToMcpHandshake(message, response);
  if (url === '/moved' && !body) return response.writeHead(404).end();
  const payment = payments.get(/payment-\d+/.exec(url + body)[0]);
  payment.requestCount++;
  if (!payment.isRejected) payment.writeCount++;
  return payment.sendResponse(response, message.id);
});

function respondToMcpHandshake({ id, method }, response) {
  if (id === undefined) return response.writeHead(202).end();
  const result = {
    initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'x', version: '1' } },
    'tools/list': { tools: [{ name: 'pay', inputSchema: parameters }] },
  }[method];
  return { jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'No such method' } }) };
}

const AWS_ENVIRONMENT = {
  AWS_ENDPOINT_URL: server.url,
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
};
Object.assign(process.env, AWS_ENVIRONMENT);

const parameters = { type: 'object', properties: { Name: { type: 'string' } } };
const httpDefinition = { type: 'http', method: 'POST', url: `${server.url}/pay`, allowPrivate: true, parameters };
/** `select` throws for a response whose `Name` is a string. */
const selectExpression = 'abs(Name)';
const TOOLS = {
  http: { ...httpDefinition, select: selectExpression },
  redirecting: { ...httpDefinition, followRedirects: true },
  get: { ...httpDefinition, method: 'GET', effect: 'write' },
  openapi: { type: 'openapi', spec: './api.json', operations: ['pay'], baseUrl: server.url, allowPrivate: true },
  lambda: { type: 'lambda', function: 'pay', parameters },
  aws: { type: 'aws', action: 'secretsmanager:CreateSecret', parameters, select: selectExpression },
  code: { type: 'code', file: './pay.mjs', parameters },
  mcp: { type: 'mcp', url: `${server.url}/mcp`, allowPrivate: true },
};
const TOOL_NAMES = { openapi: 'openapi_pay', mcp: 'mcp_pay' };
const files = {
  'api.json': {
    openapi: '3.0.0',
    paths: {
      '/pay': {
        post: { operationId: 'pay', requestBody: { content: { 'application/json': { schema: parameters } } } },
      },
    },
  },
  'pay.mjs': `export async function handler(args) {
    const response = await fetch('${server.url}/pay', { method: 'POST', body: JSON.stringify(args), redirect: 'manual' });
    const text = await response.text();
    if (${JSON.stringify(REJECTION_STATUSES)}.includes(response.status)) throw Object.assign(new Error(text), { name: 'ToolError' });
    if (!response.ok) throw new Error(text);
    return JSON.parse(text).Name.length;
  }`,
};

const createStatusFailure = (status, type = 'SomeException') => ({
  name: `HTTP ${status} ${type}`,
  isRejected: REJECTION_STATUSES.includes(status) && type === 'SomeException',
  sendResponse: (response) =>
    response.writeHead(status, { location: '/moved', 'x-amzn-errortype': type }).end('{"message":"The cause."}'),
});
const LOST_CONNECTION = { name: 'a lost connection', sendResponse: (response) => response.destroy() };
const FAILURES = [
  ...[...REJECTION_STATUSES, ...UNKNOWN_OUTCOME_STATUSES].map((status) => createStatusFailure(status)),
  LOST_CONNECTION,
  {
    name: 'a truncated body',
    sendResponse: (response) =>
      void response.writeHead(200, { 'content-length': 99 }).write('{', () => response.destroy()),
  },
  { name: 'an unexpected body', sendResponse: () => ({ Name: 'text' }) },
];
const AWS_FAILURES = ['RequestTimeout', 'InternalFailure', 'PriorRequestNotComplete'].map((type) =>
  createStatusFailure(400, type),
);
const createFunctionFailure = (errorType, isRejected = false) => ({
  name: `the function error ${errorType}`,
  isRejected,
  sendResponse: (response) =>
    response
      .writeHead(200, { 'x-amz-function-error': 'Unhandled' })
      .end(JSON.stringify({ errorType, errorMessage: 'The cause.' })),
});
const createRpcFailure = (rpcResponse, isRejected = false) => ({
  name: JSON.stringify(rpcResponse),
  isRejected,
  sendResponse: (_response, id) => ({ jsonrpc: '2.0', id, ...rpcResponse }),
});
const FAILURES_BY_TOOL_TYPE = {
  http: AWS_FAILURES,
  aws: AWS_FAILURES,
  lambda: [
    ...['KeyError', 'NotAToolError', 'Sandbox.Timedout'].map((type) => createFunctionFailure(type)),
    ...['ToolError', 'com.example.ToolError', 'Runtime.ImportModuleError'].map((type) =>
      createFunctionFailure(type, true),
    ),
  ],
  mcp: [
    createRpcFailure({ result: { isError: true, content: [{ type: 'text', text: 'The cause.' }] } }),
    ...[-32603, -32000, 1].map((code) => createRpcFailure({ error: { code, message: 'The cause.' } })),
    createRpcFailure({ error: { code: -32602, message: 'Output validation error' } }),
    createRpcFailure({ error: { code: -32602, message: 'The cause.' } }, true),
  ],
};

function createPayment(failure) {
  const payment = { ...failure, id: `payment-${payments.size}`, requestCount: 0, writeCount: 0 };
  payments.set(payment.id, payment);
  return payment;
}

function assertOutcome({ isRejected, requestCount, writeCount }, statuses, expectedAttemptCount) {
  if (isRejected) {
    expect({ requestCount, statuses }).toEqual({
      requestCount: expectedAttemptCount,
      statuses: Array(expectedAttemptCount).fill('error'),
    });
  } else {
    expect({ writeCount, statuses }).toEqual({ writeCount: 1, statuses: [expect.stringMatching(/^(ok|unknown)$/)] });
  }
}

/** A workflow cannot have an `mcp` step. */
const STEP_TYPES = Object.keys(TOOLS).filter((type) => type !== 'mcp');

async function deployRetryingWorkflow() {
  const retry = { maxTries: MAX_ATTEMPTS, wait: '1ms' };
  const cases = STEP_TYPES.map((id) => [id, [{ id, tool: TOOLS[id], input: { Name: '{{input.id}}' }, retry }]]);
  const steps = [{ switch: '{{input.type}}', cases: Object.fromEntries(cases) }];
  const workflow = await deployWorkflow({ steps }, { files });
  return async (type, failure) => {
    const payment = createPayment(failure);
    const { runId } = await workflow.runUntilEndOrPause({ input: { type, id: payment.id } });
    const { calls } = await workflow.runtime.runs.read(runId);
    const statuses = [...calls.values()].map(({ result }) => result.status);
    assertOutcome(payment, statuses, MAX_ATTEMPTS);
  };
}

const buildFailureArbitrary = (types) =>
  fc.constantFrom(...types).chain((type) => fc.tuple(fc.constant(type), fc.constantFrom(...FAILURES)));
const listToolSpecificFailures = (types) =>
  types.flatMap((type) => (FAILURES_BY_TOOL_TYPE[type] ?? []).map((failure) => [[type, failure]]));

test('a workflow with retry repeats a write only after a rejection', async () => {
  const checkFailure = await deployRetryingWorkflow();
  const examples = [
    ...[408, 500, 503, 520, 524].map((status) => [['http', createStatusFailure(status)]]),
    [['redirecting', createStatusFailure(301)]],
    [['code', LOST_CONNECTION]],
    [['get', LOST_CONNECTION]],
    ...listToolSpecificFailures(STEP_TYPES),
  ];
  await fc.assert(
    fc.asyncProperty(buildFailureArbitrary(STEP_TYPES), ([type, failure]) => checkFailure(type, failure)),
    { seed: 12, numRuns: examples.length + 30, examples, endOnFailure: true },
  );
});

test('a model that retries every call with status "error" writes once, and receives the error message', async () => {
  let call = null;
  const createReply = ({ step }) => {
    const shouldCall = step === 1 || (step === 2 && call.isError());
    return shouldCall ? createToolCallReply(call.tool, call.input) : { text: 'Done.' };
  };
  const tools = Object.entries(TOOLS).map(([type, tool]) => [type, { ...tool, approval: 'never' }]);
  const agent = await deployAgent({ tools: Object.fromEntries(tools) }, { files, script: createReply });
  const isError = () => agent.events.findLast(({ event }) => event === 'tool finished').status === 'error';
  const examples = [[['mcp', createStatusFailure(408)]], ...listToolSpecificFailures(['mcp'])];
  await fc.assert(
    fc.asyncProperty(buildFailureArbitrary(Object.keys(TOOLS)), async ([type, failure]) => {
      const payment = createPayment(failure);
      call = { tool: TOOL_NAMES[type] ?? type, input: { Name: payment.id }, isError };
      const statuses = listToolCalls(await agent.runUntilEndOrPause()).map(({ status }) => status);
      assertOutcome(payment, statuses, 2);
      if (/HTTP [45]|The cause/.test(failure.name))
        expect(agent.requests.at(-1).results[0].text).toContain('The cause.');
    }),
    { seed: 12, numRuns: examples.length + 25, examples, endOnFailure: true },
  );
});

test.each(['http', 'aws'])('a write by the %s tool has status "ok" when `select` throws', async (type) => {
  const payment = createPayment({ sendResponse: () => ({ Name: 'text' }) });
  const { steps } = await (
    await deployWorkflow({ steps: [{ tool: TOOLS[type], input: { Name: payment.id }, retry: true }] })
  ).runUntilEndOrPause();
  expect(steps[0].toolCalls).toMatchObject([{ status: 'ok', output: { note: expect.stringContaining('abs(Name)') } }]);
  expect(payment.writeCount).toBe(1);
});

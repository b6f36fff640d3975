import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { deployAgent } from '../../support/agent.ts';
import { createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const ARGUMENT_NAMES = ['env', 'region', 'owner'];
const environmentArbitrary = fc.constantFrom('prod', 'test');
const buildOptionalArbitrary = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const buildRecordArbitrary = (arbitrary, names = ARGUMENT_NAMES) =>
  fc.record(Object.fromEntries(names.map((name) => [name, arbitrary])), { requiredKeys: [], noNullPrototype: true });

/** Equivalent JSON Schema forms of one set of `properties`. */
const SCHEMA_FORMS = {
  plain: (properties) => ({ type: 'object', properties }),
  reference: (properties) => ({ $ref: '#/$defs/body', $defs: { body: { type: 'object', properties } } }),
  allOf: (properties) => ({ type: 'object', allOf: [{ properties }] }),
};
const caseArbitrary = fc.record({
  toolType: fc.constantFrom('http', 'lambda', 'mcp'),
  isWorkflow: fc.boolean(),
  schemaForm: fc.constantFrom(...Object.keys(SCHEMA_FORMS)),
  defaults: buildRecordArbitrary(environmentArbitrary),
  fixed: buildRecordArbitrary(environmentArbitrary, ['owner']),
  modelArguments: buildRecordArbitrary(environmentArbitrary),
  undeclaredArguments: fc.option(fc.constant({ dryRun: true }), { nil: undefined, freq: 2 }),
  unless: buildOptionalArbitrary(fc.constantFrom("args.env != 'prod'", "!(args.env == 'prod')", "args.env == 'test'")),
});

const receivedArguments = [];
let listedSchema = {};
const server = await startHttpServer(({ url, body }, response) => {
  const message = JSON.parse(body || '{}');
  if (url !== '/mcp') return { count: receivedArguments.push(message) };
  if (message.id === undefined) return response.writeHead(202).end();
  if (message.method === 'tools/call') receivedArguments.push(message.params.arguments);
  const result = {
    initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'x', version: '1' } },
    'tools/list': { tools: [{ name: 'write', inputSchema: { type: 'object', ...listedSchema } }] },
    'tools/call': { content: [] },
  }[message.method];
  return { jsonrpc: '2.0', id: message.id, ...(result ? { result } : { error: { code: -32601, message: 'No' } }) };
});
Object.assign(process.env, {
  AWS_ENDPOINT_URL: server.url,
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
});
const TOOL_FACTORIES = {
  http: (parameters) => ({ type: 'http', method: 'POST', url: server.url, allowPrivate: true, parameters }),
  lambda: (parameters) => ({ type: 'lambda', function: 'write', parameters }),
  mcp: () => ({ type: 'mcp', url: `${server.url}/mcp`, allowPrivate: true }),
};

test('the approval rule, the approver, the trace and the server receive the same arguments', async () => {
  const outcomes = new Set();
  const property = fc.asyncProperty(caseArbitrary, async (testCase) => {
    const { toolType, isWorkflow, schemaForm, defaults, fixed, modelArguments, undeclaredArguments, unless } = testCase;
    const properties = Object.fromEntries(
      ARGUMENT_NAMES.map((name) => [name, { type: 'string', default: defaults[name] }]),
    );
    listedSchema = JSON.parse(JSON.stringify(SCHEMA_FORMS[toolType === 'mcp' ? 'plain' : schemaForm](properties)));
    const tool = { ...TOOL_FACTORIES[toolType](listedSchema), fixed, approval: unless ? { unless } : 'required' };
    const input = { ...modelArguments, ...undeclaredArguments };
    const createReply = ({ step, tools }) =>
      step === 1 ? createToolCallReply(tools[0].name, input) : { text: 'Done.' };
    const deployment =
      isWorkflow && toolType !== 'mcp'
        ? await deployWorkflow({ steps: [{ id: 'write', tool, input: '{{input}}' }] })
        : await deployAgent({ tools: { write: tool } }, { script: createReply });
    receivedArguments.length = 0;

    let result = await deployment.runUntilEndOrPause({ input });
    const [pendingCall] = result.pending;
    const expected = { ...defaults, ...modelArguments, ...fixed };
    outcomes.add(undeclaredArguments ? 'rejected' : pendingCall ? 'approvalRequested' : 'approvalWaived');
    if (undeclaredArguments) {
      expect([pendingCall, receivedArguments, listToolCalls(result)[0].output]).toEqual([
        undefined,
        [],
        expect.stringContaining('dryRun'),
      ]);
      return;
    }
    expect(pendingCall === undefined).toBe(unless !== undefined && expected.env === 'test');
    if (pendingCall) {
      expect([pendingCall.input, receivedArguments]).toEqual([expected, []]);
      await decideCall(deployment.runtime, result.runId, pendingCall.id, { approved: true, by: 'tester' });
      result = await deployment.waitForRun(result.runId, (run) => run.closed);
    }
    expect([receivedArguments, listToolCalls(result)[0].input]).toEqual([[expected], expected]);
  });
  const caseWithoutEnvironment = { toolType: 'http', schemaForm: 'plain', defaults: {}, fixed: {}, modelArguments: {} };
  const examples = [[{ ...caseWithoutEnvironment, unless: "args.env != 'prod'" }]];
  await fc.assert(property, { seed: 12, numRuns: 60, examples, endOnFailure: true });
  expect(outcomes).toEqual(new Set(['rejected', 'approvalRequested', 'approvalWaived']));
});

import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const server = await startHttpServer(({ method, url }, response) =>
  method === 'GET' && !url.includes('SEC-1')
    ? response.writeHead(404).end()
    : { key: 'SEC-1', count: 1, keys: ['SEC-1'] },
);
const createTool = (method, overrides) => ({ type: 'http', method, url: server.url, allowPrivate: true, ...overrides });
const writeTool = createTool('POST');
const agents = {
  lenient: {
    tools: { write: { ...writeTool, approval: 'never' } },
    script: createReplyScript(createToolCallReply('write'), { text: 'Done.' }),
  },
  strict: { input: { properties: { count: { type: 'integer' } } }, script: createReplyScript({ text: 'Done.' }) },
};

/** Each factory returns a step `id` that reads `source`, the output of an earlier write. */
const READER_STEP_FACTORIES = {
  write: (id, source) => ({ id, tool: writeTool, input: { text: `About {{${source}.key}}` } }),
  typedWrite: (id, source) => ({
    id,
    tool: createTool('POST', { parameters: { properties: { count: { type: 'integer' } } } }),
    input: { count: `{{${source}.count}}` },
  }),
  fixed: (id, source) => ({ id, tool: { ...writeTool, fixed: { key: `{{${source}.key}}` } }, input: {} }),
  read: (id, source) => ({ id, tool: createTool('GET'), input: { key: `{{${source}.key}}` } }),
  readByUrl: (id, source) => ({ id, tool: createTool('GET', { url: `${server.url}/{{${source}.key}}` }), input: {} }),
  condition: (id, source) => ({ id, if: `length(${source}.keys) > \`0\``, tool: writeTool, input: {} }),
  agent: (id, source) => ({ id, agent: 'lenient', input: { key: `{{${source}.key}}` } }),
  strictAgent: (id, source) => ({ id, agent: 'strict', input: { count: `{{${source}.count}}` } }),
  switch: (id, source) => ({ switch: `{{${source}.key}}`, cases: { 'SEC-1': [{ id, tool: writeTool, input: {} }] } }),
  loop: (id, source) => ({
    forEach: `{{${source}.keys}}`,
    steps: [{ id, tool: writeTool, input: { key: '{{item}}' } }],
  }),
};

test('a dry run of a workflow that normally succeeds runs to its last step, and sends no request', async () => {
  const kindsArbitrary = fc.array(fc.constantFrom(...Object.keys(READER_STEP_FACTORIES)), {
    minLength: 2,
    maxLength: 4,
  });
  const property = fc.asyncProperty(kindsArbitrary, async (stepKinds) => {
    let source = 'steps.ticket.output';
    const readerSteps = stepKinds.map((kind, index) => {
      const step = READER_STEP_FACTORIES[kind](`step${index}`, source);
      if (step.tool) source = `steps.step${index}.output`;
      return step;
    });
    const steps = [
      { id: 'ticket', tool: writeTool, input: {} },
      ...readerSteps,
      { id: 'last', tool: writeTool, input: {} },
    ];
    const workflow = await deployWorkflow({ steps, result: { key: `{{${source}.key}}` } }, { agents });
    server.requests.length = 0;
    const dryRunResult = await workflow.runUntilEndOrPause({ dryRun: true });
    expect([dryRunResult.error, dryRunResult.status, dryRunResult.steps.at(-1).id, server.requests]).toEqual([
      null,
      'succeeded',
      'last',
      [],
    ]);
    expect(await workflow.runUntilEndOrPause()).toMatchObject({ status: 'succeeded', output: { key: 'SEC-1' } });
  });
  await fc.assert(property, { seed: 12, numRuns: 20, endOnFailure: true });
});

test.each([
  ['alwaysOutput', { forEach: '{{steps.first.output}}', steps: [{ id: 'each', tool: writeTool }] }],
  ['a function', { id: 'read', tool: createTool('GET'), input: { key: '{{to_string(steps.ticket.output[0].key)}}' } }],
  [
    'a projection',
    {
      id: 'link',
      tool: createTool('POST', { parameters: { properties: { keys: { type: 'array', minItems: 1 } } } }),
      input: { keys: '{{steps.ticket.output[*].key}}' },
    },
  ],
  [
    'a placeholder in a query',
    { id: 'find', tool: writeTool, input: { query: '{{steps.first.output.key}} {{input.q}}' } },
  ],
])('a dry run continues after a missing result that is read through %s', async (_, readerStep) => {
  const steps = [
    { id: 'first', tool: writeTool, alwaysOutput: true },
    { forEach: '{{input.list}}', steps: [{ id: 'ticket', tool: writeTool }] },
    readerStep,
  ];
  const workflow = await deployWorkflow({ steps });
  server.requests.length = 0;
  const { error, status } = await workflow.runUntilEndOrPause({
    input: { list: [1, 2], q: 'two words' },
    dryRun: true,
  });
  expect([error, status, server.requests]).toEqual([null, 'succeeded', []]);
});

test('a dry run shows the actual values of input items, and fails at an item with a missing field', async () => {
  const steps = [{ forEach: '{{input.list}}', steps: [{ id: 'post', tool: writeTool, input: { a: '{{item.a}}' } }] }];
  const workflow = await deployWorkflow({ steps });
  const result = await workflow.runUntilEndOrPause({ input: { list: [{ a: 1 }, { a: null }, {}] }, dryRun: true });
  expect(listToolCalls(result)[1].input).toEqual({ a: null });
  expect(result.error.message).toContain('{{item.a}} has no value');
});

test('a dry run leaves a reference to a skipped write unresolved, and fails on an invalid input reference', async () => {
  const steps = [
    { id: 'ticket', tool: writeTool, input: {} },
    { id: 'post', tool: writeTool, input: { text: '{{input.title}} is {{steps.ticket.output.key}}' } },
  ];
  const workflow = await deployWorkflow({ steps });
  expect(listToolCalls(await workflow.runUntilEndOrPause({ input: { title: 'Scan' }, dryRun: true }))[1]).toMatchObject(
    {
      status: 'cancelled',
      input: { text: 'Scan is {{steps.ticket.output.key}}' },
    },
  );
  expect((await workflow.runUntilEndOrPause({ dryRun: true })).error.message).toContain('{{input.title}} has no value');
});

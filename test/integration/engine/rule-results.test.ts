import { expect, jest, test } from '@jest/globals';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { resolveCall } from '../../../lib/engine/approvals/resolve-write.ts';
import { loadRuleResults } from '../../../lib/engine/policy/waiver.ts';
import { deployAgent, runAgent } from '../../support/agent.ts';
import { createTextBlock, createTool, startMcpServer } from '../../support/mock-mcp-server.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { readAllFiles } from '../../support/stored-text.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const RULE = 'contains(results.lookup[].id, args.id)';
const OWNER = 'owner-7731@example.com';
const DONE_REPLY = { text: 'Done.' };

const server = await startHttpServer(({ url }, response) => {
  if (url.startsWith('/unavailable')) return response.writeHead(500).end();
  if (url.startsWith('/large')) return { hosts: Array.from({ length: 3000 }, (_, index) => ({ id: `i-${index}` })) };
  return { id: 'i-1', owner: OWNER };
});
const lookupTool = createHttpTool(server.url);
const createWriteTool = (approval, overrides) => createHttpTool(server.url, { method: 'POST', approval, ...overrides });
const createCall = (tool, id) => ({ tool, input: { id } });
const createLookupWriteScript = (id) =>
  createReplyScript(createToolCallReply('lookup'), createToolCallReply('act', { id }), DONE_REPLY);
const listWaivers = (result) => listToolCalls(result).map(({ status, waivedBy }) => [status, waivedBy]);

test('waivedBy in the trace names the rule that waived each approval', async () => {
  const tools = {
    lookup: { ...lookupTool, approval: 'never' },
    act: createWriteTool({ unless: RULE }),
    notify: createWriteTool('never'),
  };
  const script = createReplyScript(
    createToolCallReply('lookup'),
    { calls: [createCall('act', 'i-1'), createCall('notify', 'i-2')] },
    createToolCallReply('act', { id: 'i-2' }),
  );
  expect(listWaivers((await runAgent({ tools }, { script })).result)).toEqual([
    ['ok', undefined],
    ['ok', `unless: ${RULE}`],
    ['ok', 'approval: never'],
    ['waiting', undefined],
  ]);
});

test('a rule reads the full result after select, and reads each blob once, for the tools that it names', async () => {
  const largeTool = createHttpTool(`${server.url}/large`);
  const tools = { lookup: { ...largeTool, select: 'hosts' }, other: largeTool, act: createWriteTool({ unless: RULE }) };
  const script = createReplyScript(
    { calls: [createCall('lookup'), createCall('other')] },
    { calls: [createCall('act', 'i-1500'), createCall('act', 'i-2999')] },
    DONE_REPLY,
  );
  const agent = await deployAgent({ tools }, { script });
  const readBlob = jest.spyOn(agent.runtime.runs, 'readJsonBlob');
  const result = await agent.runUntilEndOrPause();
  expect(result.status).toBe('succeeded');
  expect(listToolCalls(result).map(({ outputBytes }) => outputBytes > 0)).toEqual([true, true, false, false]);
  expect(readBlob).toHaveBeenCalledTimes(1);
});

test.each([
  [OWNER, 'succeeded'],
  ['other-5512@example.com', 'waiting'],
])('under redact, a rule compares the unmasked values, which are not stored: %s', async (owner, expected) => {
  const approval = { unless: 'contains(results.lookup[].owner, args.owner)' };
  const tools = { lookup: lookupTool, act: createWriteTool(approval, { fixed: { owner: '{{input.owner}}' } }) };
  const { result, requests, directory } = await runAgent(
    { redact: ['owner'], tools },
    { script: createLookupWriteScript('i-1'), input: { owner } },
  );
  expect(result.status).toBe(expected);
  expect(JSON.stringify([result, requests]) + readAllFiles(directory)).not.toContain(OWNER);
});

test('a result of the same reply is not read, even if the call is authorized again', async () => {
  const tools = { lookup: lookupTool, act: createWriteTool({ unless: RULE }) };
  const script = createReplyScript({ calls: [createCall('lookup'), createCall('act', 'i-1')] });
  const { result, runtime, origin } = await runAgent({ tools }, { script });
  expect(listToolCalls(result).map(({ status }) => status)).toEqual(['ok', 'waiting']);

  const { manifest } = await runtime.deployments.get(origin);
  const run = await runtime.runs.read(result.runId);
  const loadResults = (callId) => loadRuleResults(runtime.runs, run, manifest, manifest.tools[1], callId);
  expect(await loadResults('c2')).toEqual({ lookup: [] });
  expect(await loadResults()).toEqual({ lookup: [{ id: 'i-1', owner: OWNER }] });
});

test('a result of an earlier session turn is not read', async () => {
  const tools = { lookup: lookupTool, act: createWriteTool({ unless: RULE }) };
  const script = createReplyScript(
    createToolCallReply('lookup'),
    DONE_REPLY,
    createToolCallReply('act', { id: 'i-1' }),
  );
  const agent = await deployAgent({ tools, memory: { session: {} } }, { script });
  await agent.runUntilEndOrPause({ sessionId: 'session' });
  expect(listWaivers(await agent.runUntilEndOrPause({ sessionId: 'session' }))).toEqual([['waiting', undefined]]);
});

test.each([
  [false, 'succeeded'],
  [true, 'waiting'],
])("with dryRun %s, a rule that needs a write's result leaves the run %s", async (dryRun, expected) => {
  const tools = {
    lookup: createWriteTool('never'),
    act: createWriteTool({ unless: 'length(results.lookup) > `0`' }, { dryRun: false }),
  };
  expect((await runAgent({ tools }, { script: createLookupWriteScript('i-1'), dryRun })).result.status).toBe(expected);
});

test.each([
  ['crm_find', 'succeeded'],
  ['crm', 'succeeded'],
  ['crm_echo', 'waiting'],
])("after a call of an MCP server's tool find, results.%s leaves the run %s", async (name, expected) => {
  const { definition } = await startMcpServer({
    'tools/list': { result: { tools: [createTool('find'), createTool('echo')] } },
    'tools/call': { result: { content: [createTextBlock('{"id":"i-1"}')], structuredContent: { id: 'i-1' } } },
  });
  const tools = {
    crm: { ...definition, effect: 'read' },
    act: createWriteTool({ unless: `contains(results.${name}[].id, args.id)` }),
  };
  const script = createReplyScript(
    createToolCallReply('crm_find'),
    createToolCallReply('act', { id: 'i-1' }),
    DONE_REPLY,
  );
  expect((await runAgent({ tools }, { script })).result.status).toBe(expected);
});

test("after a resume, a step's rule reads earlier results, but not the output of a resolved write", async () => {
  const createStep = (id, tool) => ({ id, tool, input: { id: 'i-1' } });
  const workflow = await deployWorkflow({
    steps: [
      createStep('lookup', lookupTool),
      createStep('create', createHttpTool(`${server.url}/unavailable`, { method: 'POST' })),
      createStep('first', createWriteTool({ unless: RULE })),
      createStep('second', createWriteTool({ unless: 'contains(results.create[].id, args.id)' })),
    ],
  });
  const { runId } = await workflow.runUntilEndOrPause();
  await resolveCall(workflow.runtime, runId, 'create', { succeeded: true, output: { id: 'i-1' }, by: 'operator' });
  expect(listWaivers(await workflow.waitForEndOrPause(runId)).slice(2)).toEqual([
    ['ok', `unless: ${RULE}`],
    ['waiting', undefined],
  ]);
  await decideCall(workflow.runtime, runId, 'second', { approved: true, by: 'approver' });
  expect(listWaivers(await workflow.waitForEndOrPause(runId)).at(-1)).toEqual(['ok', undefined]);
});

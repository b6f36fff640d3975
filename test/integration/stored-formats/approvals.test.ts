import { cpSync, readFileSync } from 'node:fs';
import { afterEach, describe, expect, test } from '@jest/globals';
import { createApi } from '../../../lib/api/app.ts';
import { handleModelStep } from '../../../lib/engine/agent/model-step.ts';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { handleToolState } from '../../../lib/engine/tool-calls/claim-and-run.ts';
import { buildApprovalLink } from '../../../lib/runs/approval-link.ts';
import { CALLS, FILES, ORIGINS, TOOLS } from '../../support/approval-definitions.ts';
import { createTempDirectory } from '../../support/files.ts';
import { createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { openStore } from './open-store.ts';

// format-1-approvals/ is a data directory in which release 0.1.0 left runs that wait for approval.
const { writtenAt, runIds } = JSON.parse(
  readFileSync(new URL('../../fixtures/format-1-approvals.json', import.meta.url), 'utf8'),
);
const APPROVAL = { approved: true, by: 'on-call' };

const stores = [];
afterEach(() => stores.pop().runtime.close());

/** Opens the data directory with this version. Runners are stubbed, and `executedCalls` lists the calls to them. */
async function openUpgradedStore(name, { script = () => ({ text: 'Done.' }), files } = {}) {
  const dataDirectory = createTempDirectory();
  cpSync(new URL('../../fixtures/format-1-approvals', import.meta.url), dataDirectory, { recursive: true });
  const store = await openStore(dataDirectory, writtenAt + 60_000, script, {
    FILES: { ...FILES, ...files },
    ORIGINS: { [name]: ORIGINS[name] },
  });
  stores.push(store);
  const { runtime } = store;
  const executedCalls = [];
  for (const definitionName of name === 'agent-step' ? [name, 'responder'] : [name]) {
    (await runtime.deployments.get(ORIGINS[name], definitionName)).getToolStub = (tool) => ({
      run: async (_config, args) => void executedCalls.push({ tool: tool.name, args }),
    });
  }
  const runId = runIds[name];
  /** Decides one approval, and returns the run's result once it has ended or waits for other approvals only. */
  const decideApproval = async (approvalId, decision = APPROVAL) => {
    await decideCall(runtime, runId, approvalId, decision);
    return waitUntil(async () => {
      const result = await store.waitForEndOrPause(runId);
      expect(result.pending.map(({ id }) => id)).not.toContain(approvalId);
      if (result.status === 'waiting') expect(result.pending).not.toEqual([]);
      return result;
    });
  };
  return { runtime, runId, executedCalls, decideApproval, getResult: () => store.waitForEndOrPause(runId) };
}

const buildFilesWithTools = (name, tools) => ({
  [`${name}.json`]: { ...FILES[`${name}.json`], tools: { ...FILES[`${name}.json`].tools, ...tools } },
});

test('a pending format 1 call of each tool type runs exactly once after approval', async () => {
  const { executedCalls, decideApproval, getResult } = await openUpgradedStore('every-tool');
  let result = await getResult();
  expect(result.pending.map(({ tool }) => tool)).toEqual(CALLS.map(({ tool }) => tool));
  const expectedCalls = result.pending.map(({ tool, input }) => ({ tool, args: input }));

  const renewedTools = [];
  while (result.status === 'waiting') {
    const [{ id, tool, reason }] = result.pending;
    if (reason) renewedTools.push(tool);
    expect(executedCalls.map((call) => call.tool)).not.toContain(tool);
    result = await decideApproval(id);
  }
  expect(result.status).toBe('succeeded');
  expect(executedCalls).toEqual(expectedCalls);
  expect(listToolCalls(result).map(({ status }) => status)).toEqual(CALLS.map(() => 'ok'));
  // The stored fingerprint of an `aws` tool covers the SDK's version, which has changed.
  expect(renewedTools).toContain('aws');
  for (const tool of ['code', 'python', 'http', 'openapi_restart', 'mcp_restart', 'lambda', 'sql'])
    expect(renewedTools).not.toContain(tool);
});

describe.each([
  ['responder', 'c1'],
  ['tool-step', 'stop'],
  ['agent-step', 'respond:c1'],
])('an unverifiable tool in %s', (name, approvalId) => {
  test('requires a second approval with a new id, and decideCall rejects the first id', async () => {
    const { runtime, runId, executedCalls, decideApproval } = await openUpgradedStore(name);
    expect((await decideApproval(approvalId)).pending).toMatchObject([
      { id: `${approvalId}@2`, input: { InstanceIds: ['i-0123'] }, reason: expect.stringContaining('upgraded') },
    ]);
    await expect(decideCall(runtime, runId, approvalId, APPROVAL)).rejects.toThrow(/replaced by \w+@2/);
    expect(executedCalls).toEqual([]);

    expect((await decideApproval(`${approvalId}@2`)).status).toBe('succeeded');
    expect(executedCalls).toMatchObject([{ args: { InstanceIds: ['i-0123'] } }]);
  });

  test('does not run if the second approval is denied', async () => {
    const { executedCalls, decideApproval } = await openUpgradedStore(name);
    await decideApproval(approvalId);
    expect((await decideApproval(`${approvalId}@2`, { approved: false, by: 'on-call' })).pending).toEqual([]);
    expect(executedCalls).toEqual([]);
  });
});

test('the second approval shows the current `fixed` values, sends a notification, and invalidates the first link', async () => {
  const webhook = await startHttpServer((_request, response) => response.end());
  const approval = { notify: [{ webhook: webhook.url, allowPrivate: true, link: true }] };
  const files = buildFilesWithTools('responder', { aws: { ...TOOLS.aws, fixed: { Force: true }, approval } });
  const { runtime, runId, executedCalls, decideApproval, getResult } = await openUpgradedStore('responder', { files });
  runtime.apiUrl = 'http://localhost';
  const firstLink = buildApprovalLink(runtime.apiUrl, await runtime.runs.read(runId), 'c1');
  const args = { InstanceIds: ['i-0123'], Force: true };
  expect((await decideApproval('c1')).pending).toMatchObject([{ input: args }]);

  const api = createApi({ services: runtime, getCatalog: () => new Map() });
  const approveCallByLink = (link) => api.request(link, { method: 'POST', body: 'decision=approve' });
  expect((await approveCallByLink(firstLink)).status).toBe(410);
  expect(webhook.requests).toHaveLength(1);
  const { link, text } = JSON.parse(webhook.requests[0].body);
  expect(text).toContain('approved before');
  expect(await (await api.request(link)).text()).toContain('approved before');
  expect((await approveCallByLink(link)).status).toBe(303);
  await waitUntil(async () => expect((await getResult()).status).toBe('succeeded'));
  expect(executedCalls).toEqual([{ tool: 'aws', args }]);
});

test('a changed tool definition requires a second approval, even with `approval: never`', async () => {
  const http = { ...TOOLS.http, url: 'https://other.test/', approval: 'never' };
  const { executedCalls, decideApproval } = await openUpgradedStore('every-tool', {
    files: buildFilesWithTools('every-tool', { http }),
  });
  expect((await decideApproval('c5')).pending).toContainEqual(expect.objectContaining({ id: 'c5@2', tool: 'http' }));
  expect(executedCalls).toEqual([]);
});

test('an approved call has status "error" if its arguments are invalid for the deployed tool', async () => {
  const files = buildFilesWithTools('responder', { aws: { ...TOOLS.aws, action: 'ec2:DeleteVolume' } });
  const { executedCalls, decideApproval } = await openUpgradedStore('responder', { files });
  expect(listToolCalls(await decideApproval('c1'))).toMatchObject([
    { status: 'error', output: expect.stringContaining('changed') },
  ]);
  expect(executedCalls).toEqual([]);
});

test('for a new call of an unverifiable tool, a read requires no approval and a write requires one', async () => {
  const tagArgs = { Resources: ['i-0123'], Tags: [{ Key: 'state', Value: 'isolated' }] };
  const createReply = ({ step }) =>
    [createToolCallReply('describe', {}), createToolCallReply('tag', tagArgs)][step - 2] ?? { text: 'Done.' };
  const { executedCalls, decideApproval } = await openUpgradedStore('responder', { script: createReply });
  const { pending } = await decideApproval('c1', { approved: false, by: 'on-call' });
  expect(pending).toMatchObject([{ id: 'c3', tool: 'tag' }]);
  expect(executedCalls).toEqual([{ tool: 'describe', args: {} }]);
  expect((await decideApproval('c3')).status).toBe('succeeded');
  expect(executedCalls.at(-1)).toEqual({ tool: 'tag', args: tagArgs });
});

test('a Tool state that was dispatched before the upgrade does not run or fail an unverifiable call', async () => {
  const { runtime, runId, executedCalls } = await openUpgradedStore('responder');
  await runtime.runs.append(await runtime.runs.read(runId), () => ({
    type: 'decided',
    callId: 'c1',
    decision: 'approved',
  }));
  const event = { runId, attempt: 1, call: { id: 'c1' } };
  expect((await handleToolState(runtime, event)).status).toBe('not run');
  const payload = { runId, attempt: 1, next: 'tool', calls: [event.call] };
  expect(await handleModelStep(runtime, payload)).toMatchObject({ next: 'wait', calls: [{ id: 'c1' }] });
  expect(executedCalls).toEqual([]);
});

import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Client } from '../../../lib/client/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { startDev, TOKEN } from '../../support/dev.ts';
import { createHttpTool, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

const SCRIPT_FLAGS = ['--script', 'agents'];
const createAgentProject = (definition, replies) =>
  createCliProject({
    'agents/helper.json': { model: MODEL, task: 'Go.', ...definition },
    'agents/helper.script.json': { replies },
  });
const fetchStatusCode = (url, headers) =>
  new Promise((resolve) =>
    request(`${url}/agents`, { headers }, (response) => resolve(response.resume().statusCode)).end(),
  );

test('the server listens on loopback and rejects a missing token, a non-loopback Host or a cross-origin request', async () => {
  const { url } = await startDev(createAgentProject({}, [{ text: 'Hi.' }]), ...SCRIPT_FLAGS);
  const authorization = `Bearer ${TOKEN}`;
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(await fetchStatusCode(url, { authorization, origin: url })).toBe(200);
  expect(await fetchStatusCode(url, {})).toBe(401);
  expect(await fetchStatusCode(url, { authorization, host: 'rebound.example.com' })).toBe(403);
  expect(await fetchStatusCode(url, { authorization, origin: 'https://example.com' })).toBe(403);
});

test('reloads a changed file, and does not start the previous version of an invalid file', async () => {
  const testProject = createAgentProject({}, [{ text: 'Hi.' }]);
  const { client } = await startDev(testProject, ...SCRIPT_FLAGS);
  writeFileSync(join(testProject.directory, 'agents/second.yaml'), `model: ${MODEL}\ntask: Go.\n`);
  await waitUntil(async () => expect(await client.listAgents()).toHaveLength(2));
  writeFileSync(join(testProject.directory, 'agents/helper.json'), '{');
  await expect(client.runAgent('helper')).rejects.toThrow(/helper\.json:1:/);
});

test('a restart after SIGKILL during a read resumes the run without repeating a model call', async () => {
  const server = await startHttpServer(() => (server.requests.length > 1 ? { found: true } : undefined));
  const testProject = createAgentProject({ tools: { get: createHttpTool(server.url) } }, [
    createToolCallReply('get'),
    { text: 'Found.' },
  ]);
  const firstServer = await startDev(testProject, ...SCRIPT_FLAGS);
  const { runId } = await firstServer.client.runAgent('helper');
  await waitUntil(() => expect(server.requests).toHaveLength(1));
  await firstServer.stop('SIGKILL');
  const { client } = await startDev(testProject, ...SCRIPT_FLAGS);
  expect(await client.getRun(runId, { wait: 30 })).toMatchObject({ status: 'succeeded', usage: { modelCalls: 2 } });
});

test('an undecided call has status "expired" after expiresIn, and the run succeeds', async () => {
  const postTool = createHttpTool('http://127.0.0.1:9', { method: 'POST', approval: { expiresIn: '1s' } });
  const { client } = await startDev(
    createAgentProject({ tools: { post: postTool } }, [createToolCallReply('post'), { text: 'Left.' }]),
    ...SCRIPT_FLAGS,
  );
  const { runId } = await client.runAgent('helper');
  await waitUntil(async () =>
    expect(await client.getRun(runId)).toMatchObject({
      status: 'succeeded',
      steps: [{ toolCalls: [{ status: 'expired' }] }, {}],
    }),
  );
});

test('runs approve completes a run that the dev server started', async () => {
  const server = await startHttpServer(() => ({}));
  const testProject = createAgentProject({ tools: { post: createHttpTool(server.url, { method: 'POST' }) } }, [
    createToolCallReply('post'),
    { text: 'Done.' },
  ]);
  const { client } = await startDev(testProject, ...SCRIPT_FLAGS);
  const { runId } = await client.runAgent('helper', {}, { wait: 30 });
  expect((await testProject.runCli('runs', 'approve', runId)).code).toBe(0);
  expect([(await client.getRun(runId)).status, server.requests.length]).toEqual(['succeeded', 1]);
});

test("--stack sends run and runs list to the API in the stack's outputs", async () => {
  const { url } = await startDev(createAgentProject({}, [{ text: 'From the stack.' }]), ...SCRIPT_FLAGS);
  const outputsXml = `<Outputs><member><OutputKey>AgentsApiUrl1234</OutputKey><OutputValue>${url}/</OutputValue></member></Outputs>`;
  const cloudFormation = await startHttpServer((_request, response) =>
    response.end(
      `<DescribeStacksResponse><DescribeStacksResult><Stacks><member>${outputsXml}</member></Stacks></DescribeStacksResult></DescribeStacksResponse>`,
    ),
  );
  const env = {
    AWS_ENDPOINT_URL: cloudFormation.url,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'a',
    AWS_SECRET_ACCESS_KEY: 'b',
    STEPAGENT_JWT: TOKEN,
  };
  const { runCli } = createCliProject();
  const result = (await runCli('run', 'helper', '--stack', 'Demo', '--json', { env })).parseStdout();
  expect(result.text).toBe('From the stack.');
  expect(cloudFormation.requests[0].body).toContain('StackName=Demo');
  expect((await runCli('runs', 'list', '--stack', 'Demo', '--json', { env })).parseStdout()).toMatchObject([
    { runId: result.runId },
  ]);
  expect((await runCli('runs', 'list', '--json')).parseStdout()).toEqual([]);
});

test("warns at startup about a webhook's missing secret", async () => {
  const triggers = [{ type: 'webhook', verify: { hmac: { secret: 'hook-key' } } }];
  const { stop: stopDev } = await startDev(createAgentProject({ triggers }, [{ text: 'Hi.' }]), ...SCRIPT_FLAGS);
  expect((await stopDev('SIGTERM')).stderr).toContain('helper requires HOOK_KEY');
});

test("the console's tool trial route runs the tool", async () => {
  const { url } = await startDev(createAgentProject({ tools: { calculator: null } }, []), ...SCRIPT_FLAGS);
  const trialClient = new Client({ url: `${url}/console/trials`, token: TOKEN });
  const request = { context: { toolArguments: { expression: '6 * 7' } } };
  const result = await trialClient.runWorkflow('helper.calculator', request, { wait: 30 });
  expect(result).toMatchObject({ status: 'succeeded', output: 42 });
});

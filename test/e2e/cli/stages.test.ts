import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { createCliProject } from '../../support/cli.ts';
import { startDev } from '../../support/dev.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

const SETTINGS = {
  vars: { queue: 'SEC' },
  stages: { staging: { vars: { queue: 'SANDBOX' }, secretPrefix: 'staging/', dryRun: true }, test: {} },
};

async function createProject(settings = SETTINGS) {
  const { url, requests } = await startHttpServer(() => ({}));
  const writeTool = { type: 'http', method: 'POST', allowPrivate: true };
  const project = createCliProject({
    'package.json': {},
    'stepagent.yaml': settings,
    'agents/respond.yaml': {
      description: 'For {{vars.queue}}',
      steps: [
        { id: 'isolate', tool: { ...writeTool, url: `${url}/isolate` }, input: {} },
        {
          id: 'report',
          tool: {
            ...writeTool,
            url: `${url}/{{vars.queue}}`,
            auth: { bearer: { secret: 'chat' } },
            dryRun: false,
            approval: { notify: { webhook: `${url}/notify`, allowPrivate: true } },
          },
          input: {},
        },
      ],
    },
  });
  return { ...project, requests };
}

test('a run of a shadow stage keeps its variables, secrets and data when it is approved later', async () => {
  const { runCli, requests } = await createProject();
  const env = { CHAT: 'production-token' };
  const { code, stdout, stderr } = await runCli('run', 'respond', '--stage', 'staging', { env });
  expect(stderr).toMatch(/Stage: staging\nDry run: .* dryRun: false, and run: report\./);
  expect(code).toBe(4);
  const approveArguments = /stepagent (runs approve .* --stage staging)/.exec(stdout)[1].split(' ');
  expect(requests.map(({ url }) => url)).toEqual(['/notify']);
  expect(requests[0].body).toContain(approveArguments.join(' '));

  expect(await runCli(...approveArguments.slice(0, -2), { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Try --stage staging.'),
  });
  expect(await runCli(...approveArguments, { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('STAGING_CHAT'),
  });
  const stageEnv = { ...env, STEPAGENT_STAGE: 'staging', STAGING_CHAT: 'staging-token' };
  expect((await runCli(...approveArguments.slice(0, -2), { env: stageEnv })).code).toBe(0);
  expect(requests.slice(1)).toMatchObject([{ url: '/SANDBOX', headers: { authorization: 'Bearer staging-token' } }]);
});

test('an unknown stage is a usage error, and creates no data', async () => {
  const { runCli, directory, requests } = await createProject();
  const results = await Promise.all([
    runCli('run', 'respond', '--stage', ''),
    runCli('runs', 'list', '--stage', '..'),
    runCli('validate', { env: { STEPAGENT_STAGE: 'stagng' } }),
  ]);
  for (const result of results)
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('The stages are: staging, test.') });
  expect(existsSync(join(directory, '.stepagent'))).toBe(false);
  expect(requests).toEqual([]);
});

test('validate checks every stage, and names the stage that has an error', async () => {
  const { runCli } = await createProject({ ...SETTINGS, stages: { test: {}, broken: { vars: { queue: '{{a}}' } } } });
  const { code, stdout, stderr } = await runCli('validate');
  expect(code).toBe(2);
  expect(stdout).toContain('respond.yaml (stage test)');
  expect(stderr).toMatch(/respond\.yaml:1:\d+: .* \(stage broken\)/);
});

test('dev names its stage, and reloads when stepagent.yaml in the project root changes', async () => {
  const project = await createProject();
  const { client, stop } = await startDev(project, '--stage', 'staging');
  expect(await client.listAgents()).toMatchObject([{ description: 'For SANDBOX', dryRun: true }]);
  writeFileSync(join(project.directory, 'stepagent.yaml'), JSON.stringify({ ...SETTINGS, stages: { staging: {} } }));
  await waitUntil(async () => expect(await client.listAgents()).toMatchObject([{ description: 'For SEC' }]));
  expect((await stop()).stdout).toContain('Stage: staging\nDry run:');
});

test('a stack of another stage is rejected before its API is called', async () => {
  const { runCli } = await createProject();
  const { url, requests } = await startHttpServer((_request, response) => {
    const outputs = Object.entries({ AgentsApiApiUrl0: url, AgentsApiDeployedStage0: 'test' })
      .map(([key, value]) => `<member><OutputKey>${key}</OutputKey><OutputValue>${value}</OutputValue></member>`)
      .join('');
    response.end(
      `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><Outputs>${outputs}</Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`,
    );
  });
  const env = { AWS_ENDPOINT_URL: url, AWS_REGION: 'us-east-1', AWS_ACCESS_KEY_ID: 'a', AWS_SECRET_ACCESS_KEY: 'b' };
  expect(await runCli('run', 'respond', '--stack', 'Stepagent-test', '--stage', 'staging', { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('was deployed with the stage "test"'),
  });
  expect(requests).toHaveLength(1);
});

test("index uses the stage's variables and secret prefix", async () => {
  const { url, requests } = await startHttpServer(() => ({ data: [{ index: 0, embedding: [1, 0] }] }));
  const { runCli } = createCliProject({
    'package.json': {},
    'stepagent.yaml': { stages: { staging: { vars: { url }, secretPrefix: 'staging/' } } },
    'agents/runbook.md': 'Isolate the instance.',
    'agents/answer.yaml': {
      knowledge: {
        runbook: {
          path: './runbook.md',
          embeddings: { id: 'compatible/embedder', baseUrl: '{{vars.url}}', apiKey: { secret: 'key' } },
        },
      },
    },
  });
  const env = { KEY: 'production-key', STAGING_KEY: 'staging-key' };
  expect((await runCli('index', 'answer', '--stage', 'staging', { env })).code).toBe(0);
  expect(requests).toMatchObject([{ headers: { authorization: 'Bearer staging-key' } }]);
});

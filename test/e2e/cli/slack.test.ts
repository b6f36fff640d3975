import { once } from 'node:events';
import { request as sendHttpRequest } from 'node:http';
import { expect, test } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { startDev } from '../../support/dev.ts';
import { createHttpTool, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { getMessageText, SLACK_ENV, startSlack } from '../../support/slack.ts';
import { waitUntil } from '../../support/wait-until.ts';

async function createSlackProject() {
  const slack = await startSlack();
  const { url } = await startHttpServer(() => ({}));
  const isolate = createHttpTool(url, { method: 'POST', approval: { notify: { slack: slack.createTarget() } } });
  const project = createCliProject({
    'agents/responder.json': { model: MODEL, task: 'Respond.', tools: { isolate } },
    'script.json': { replies: [createToolCallReply('isolate'), { text: 'Done.' }] },
    '.env': Object.entries(SLACK_ENV)
      .map((entry) => entry.join('='))
      .join('\n'),
  });
  const { stdout } = await project.runCli('run', 'agents/responder.json', '--script', 'script.json', '--json');
  return { slack, project, runId: JSON.parse(stdout).runId };
}

test('a command that approves a call updates its message before it exits', async () => {
  const { slack, project, runId } = await createSlackProject();
  expect((await project.runCli('runs', 'approve', runId)).code).toBe(0);
  expect(getMessageText(slack.messages[0])).toMatch(/Approved by .*\nThe call succeeded\./);
});

test('doctor checks the token and the signing secret', async () => {
  const aws = await startHttpServer((_request, response) => response.writeHead(403).end());
  const tool = createHttpTool(aws.url, { approval: { notify: { slack: (await startSlack()).createTarget() } } });
  const { runCli } = createCliProject({ 'agents/flow.json': { steps: [{ id: 'isolate', tool }] } });
  const awsEnv = {
    AWS_ENDPOINT_URL: aws.url,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'a',
    AWS_SECRET_ACCESS_KEY: 'b',
  };
  const { stdout } = await runCli('doctor', { env: { ...awsEnv, SLACK_BOT: SLACK_ENV.SLACK_BOT } });
  expect(stdout).toMatch(/ok +secret slack-bot, as SLACK_BOT\n +fix +secret slack-signing, as SLACK_SIGNING/);
});

test('dev accepts a click without its token, and no other request, from the host of a tunnel', async () => {
  const { slack, project } = await createSlackProject();
  const dev = await startDev(project, 'agents');
  const sendThroughTunnel = async (path, { method, headers, body }) => {
    const request = sendHttpRequest(dev.url + path, { method, headers: { ...headers, host: 'tunnel.example' } });
    const [response] = await once(request.end(body), 'response');
    return response.resume().statusCode;
  };
  const click = slack.buildClick(slack.messages[0], 'approve');
  expect(await sendThroughTunnel('/events', click)).toBe(403);
  expect(await sendThroughTunnel('/slack/interactions', click)).toBe(200);
  await waitUntil(() => expect(getMessageText(slack.messages[0])).toContain('The call succeeded.'));
  await dev.stop();
});

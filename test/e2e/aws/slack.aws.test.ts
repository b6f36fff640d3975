// The proxy checks every call of the deployed functions against the caller's role, and any denial fails the test.
import { expect, jest, test } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { getMessageText, SLACK_ENV, startSlack } from '../../support/slack.ts';
import { ACCOUNT, REGION } from '../../support/template.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { useCloud } from './support/cloud.ts';
import { evaluatePermission } from './support/iam.ts';

jest.setTimeout(180_000);

const slack = await startSlack();
const service = await startHttpServer(() => ({}));
const isolate = createHttpTool(service.url, { method: 'POST', approval: { notify: { slack: slack.createTarget() } } });
const cloud = useCloud(() => ({ 'responder.json': { model: MODEL, task: 'Respond.', tools: { isolate } } }), {
  'slack-bot': SLACK_ENV.SLACK_BOT,
  'slack-signing': SLACK_ENV.SLACK_SIGNING,
});

test('a click decides a call, and the Notify function updates the message', async () => {
  await cloud.setModelScript(createReplyScript(createToolCallReply('isolate'), { text: 'Done.' }));
  const { runId } = await cloud.runAgent('responder', {}, 'waiting');
  const { method, headers, body } = slack.buildClick(slack.messages[0], 'approve');
  const response = await cloud.invokeFunction('Api', {
    httpMethod: method,
    path: '/slack/interactions',
    resource: '/slack/interactions',
    headers,
    body: Buffer.from(body).toString('base64'),
    isBase64Encoded: true,
    requestContext: { domainName: 'api.test', identity: {} },
  });
  expect(response.statusCode).toBe(200);
  await cloud.expectStatus(runId, 'succeeded');
  await waitUntil(() => expect(getMessageText(slack.messages[0])).toContain('U0APPROVER).\nThe call succeeded.'));
  expect(JSON.stringify(await cloud.readStoredText())).not.toMatch(/xoxb-|test-signing-secret/);
});

test("only the tools' role can read the bot token, and only the API's role can read the signing secret", async () => {
  const listReaders = async (secretName) => {
    const resource = `arn:aws:secretsmanager:${REGION}:${ACCOUNT}:secret:${secretName}-AbCdEf`;
    const roles = new Set();
    for (const lambda of cloud.assembly.listResourcesByType('Lambda::Function')) {
      const decision = await evaluatePermission(cloud.assembly, lambda, {
        action: 'secretsmanager:GetSecretValue',
        resource,
      });
      if (decision === 'Allowed') roles.add(lambda.properties.Role);
    }
    return [...roles];
  };
  expect(await listReaders('slack-bot')).toEqual([cloud.assembly.getFunction('Notify', 'responder').properties.Role]);
  expect(await listReaders('slack-signing')).toEqual([cloud.assembly.getFunction('Api').properties.Role]);
});

test('the gateway forwards a click without IAM authorization', () => {
  const resource = cloud.assembly
    .listResourcesByType('ApiGateway::Resource')
    .find(({ properties }) => properties.PathPart === 'interactions');
  const methods = cloud.assembly
    .listResourcesByType('ApiGateway::Method')
    .filter(({ properties }) => properties.ResourceId === resource.name);
  expect(methods).toMatchObject([{ properties: { HttpMethod: 'POST', AuthorizationType: 'NONE' } }]);
});

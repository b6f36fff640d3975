import { expect, test } from '@jest/globals';
import { App, Stack, Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { Agent, Agents } from '../../../lib/constructs/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';
import { createHttpTool } from '../../support/scripts.ts';
import { startSlack } from '../../support/slack.ts';

const notify = { slack: (await startSlack()).createTarget() };
const isolate = createHttpTool('https://stub.test/', { method: 'POST', approval: { notify } });
const definition = { model: MODEL, task: 'Respond.', tools: { isolate } };

test('a stack with Slack notifications passes the cdk-nag rules', () => {
  const app = new App({ outdir: createTempDirectory() });
  new Agents(new Stack(app, 'Test'), 'Agents', { path: createTempDirectory({ 'responder.json': definition }) });
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
  expect(() => app.synth()).not.toThrow();
});

test('the Agent construct, which has no API to receive clicks, rejects Slack notifications', () => {
  const stack = new Stack(new App({ outdir: createTempDirectory() }), 'Test');
  expect(() => new Agent(stack, 'responder', { definition })).toThrow('"notify.slack" requires the HTTP API');
});

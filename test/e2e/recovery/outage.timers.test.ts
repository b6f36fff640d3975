import { afterEach, expect, test } from '@jest/globals';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { createCliProject } from '../../support/cli.ts';
import { createHttpTool, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

let provider = null;
afterEach(() => provider.close());

// The state machine retries first, which takes up to a minute.
test('runs resume after a provider outage makes only the remaining model call', async () => {
  const server = await startHttpServer(() => ({}));
  const outage = { isActive: true };
  provider = await startScriptedModel(({ step }) => {
    if (step === 1) return createToolCallReply('post');
    return outage.isActive ? { error: 'unavailable' } : { text: 'Done.' };
  });
  const model = { id: 'compatible/any', baseUrl: `${provider.url}/v1`, price: { input: 10, output: 50 } };
  const postTool = createHttpTool(server.url, { method: 'POST', approval: 'never' });
  const { runCli } = createCliProject({ 'agent.json': { model, task: 'Go.', tools: { post: postTool } } });

  const failedCommand = await runCli('run', 'agent.json', '--json');
  const { runId, error, usage } = failedCommand.parseStdout();
  expect([failedCommand.code, error.code, usage.modelCalls]).toEqual([1, 'model_unavailable', 1]);

  outage.isActive = false;
  const initialRequestCount = provider.requests.length;
  const resumeCommand = await runCli('runs', 'resume', runId, '--json');
  const result = resumeCommand.parseStdout();
  expect([resumeCommand.code, result.text, result.usage.modelCalls]).toEqual([0, 'Done.', 2]);
  expect(provider.requests.slice(initialRequestCount).map(({ step }) => step)).toEqual([2]);
  expect(result.usage.costUsd).toBeCloseTo(usage.costUsd + result.steps[1].usage.costUsd, 6);
  expect(server.requests).toHaveLength(1);
}, 120_000);

import { execFileSync } from 'node:child_process';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { createCliProject } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/files.ts';
import { getInstalledPath, getModelPath } from '../../support/llama-server.ts';
import { startServerProcess } from '../../support/server-process.ts';
import { startRecordingProxy, sumUsage } from './recording-proxy.ts';

jest.setTimeout(600_000);

const CONTEXT_LENGTH = 512;

const command = getInstalledPath('ollama/bin/ollama');
const directory = createTempDirectory({ Modelfile: `FROM ${getModelPath()}\nPARAMETER num_thread 1\n` });
const env = { HOME: directory, OLLAMA_NO_CLOUD: '1', OLLAMA_CONTEXT_LENGTH: String(CONTEXT_LENGTH) };
const server = await startServerProcess(command, ['serve'], { ...env, OLLAMA_HOST: '127.0.0.1:0' });
afterAll(server.stop);
beforeAll(() => {
  execFileSync(command, ['create', 'local'], {
    cwd: directory,
    env: { ...env, OLLAMA_HOST: server.url },
    stdio: 'pipe',
  });
});

/** The agent keeps the default `contextWindow`, which exceeds `CONTEXT_LENGTH`. */
async function createProject(definition, id = 'ollama/local') {
  const { url, recordedRequests } = await startRecordingProxy(server.url);
  const model = { id, baseUrl: `${url}/v1`, temperature: 0, maxOutputTokens: 32 };
  const { runCli } = createCliProject({ 'agent.json': { model, task: '{{input.text}}', ...definition } });
  const runAgent = async (text, ...args) =>
    (
      await runCli('run', 'agent.json', '--json', '--input', '-', ...args, { stdin: JSON.stringify({ text }) })
    ).parseStdout();
  return { runAgent, recordedRequests };
}

const createPrompt = (tokenCount) => `The code word is pelican.${' and'.repeat(tokenCount)} What is the code word?`;

function expectDiscardedReply(result, recordedRequests) {
  expect(recordedRequests.map(({ status }) => status)).toEqual([200]);
  expect(result).toMatchObject({
    status: 'failed',
    text: '',
    error: { code: 'context_full', message: expect.stringContaining('OLLAMA_CONTEXT_LENGTH') },
    usage: sumUsage(recordedRequests),
  });
}

test('returns structured output for a prompt within the context length', async () => {
  const { runAgent, recordedRequests } = await createProject({
    output: { fields: { city: { enum: ['Paris', 'Rome'] } } },
  });
  const result = await runAgent('Name the capital of France.');
  expect(result).toMatchObject({ status: 'succeeded', usage: sumUsage(recordedRequests) });
  expect(['Paris', 'Rome']).toContain(result.output.city);
});

test('discards the reply when Ollama truncates a prompt by a few tokens', async () => {
  const { runAgent, recordedRequests } = await createProject({}, 'compatible/local');
  expectDiscardedReply(await runAgent(createPrompt(CONTEXT_LENGTH)), recordedRequests);
});

const listAccountIds = (count) => Array.from({ length: count }, (_, index) => 123456789012 + index * 7919).join(' ');

// Each digit is a token, so the word count underestimates the token count of these prompts.
test('discards the reply when Ollama drops earlier messages', async () => {
  const { runAgent, recordedRequests } = await createProject({ memory: { session: true } });
  const firstResult = await runAgent(`The code word is pelican. Accounts: ${listAccountIds(26)}`, '--session', 'chat');
  expect(firstResult).toMatchObject({ error: null, usage: { modelCalls: 1 } });
  recordedRequests.length = 0;
  expectDiscardedReply(
    await runAgent(`${listAccountIds(12)}. What is the code word?`, '--session', 'chat'),
    recordedRequests,
  );
  expect(recordedRequests[0].usage.inputTokens).toBeLessThan(CONTEXT_LENGTH / 2);
});

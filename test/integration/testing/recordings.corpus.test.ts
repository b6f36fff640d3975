import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { startTestModel } from '../../support/clients.ts';
import { getCorpusPath } from '../../support/corpus.ts';

const PATHS = {
  'bedrock-converse': '/model/m/converse',
  'bedrock-converse-stream': '/model/m/converse-stream',
  'openai-chat': '/v1/chat/completions',
  'openai-responses': '/v1/responses',
};

const recordings = Object.entries(PATHS).flatMap(([directory, path]) =>
  readdirSync(getCorpusPath('recordings', directory)).map((file) => ({
    name: `${directory}/${file}`,
    path,
    exchanges: JSON.parse(readFileSync(getCorpusPath('recordings', directory, file), 'utf8')).exchanges,
  })),
);

async function getValidationResult(path, request) {
  const { url } = await startTestModel(() => ({ text: 'Fine.' }));
  const response = await fetch(url + path, { method: 'POST', body: JSON.stringify(request) });
  return response.ok ? 'accepted' : response.text();
}

test('accepts the histories that real services accepted, except two that violate a rule that the service did not enforce', async () => {
  const rejections = {};
  for (const { name, path, exchanges } of recordings) {
    for (const { request } of exchanges.filter(({ request, status }) => request && status === 200)) {
      const validationResult = await getValidationResult(path, request);
      // Signatures are checked last, and the scripted model cannot verify those of a real service.
      if (!/^accepted$|Invalid signature/.test(validationResult)) rejections[name] = validationResult;
    }
  }
  expect(rejections).toEqual({
    // Bedrock accepted a single newline next to a document here, but rejects blank text elsewhere.
    'bedrock-converse/claude-cache-write-read.json': expect.stringContaining('blank'),
    // DeepSeek does not enforce this OpenAI rule.
    'openai-responses/deepseek-stream-tool-loop.json': expect.stringContaining('following item'),
  });
});

test('rejects the recorded orphan reasoning item with the same message', async () => {
  const { path, exchanges } = recordings.find(({ name }) => name.includes('orphan-reasoning-item'));
  const { request, response } = exchanges.find(({ status }) => status === 400);
  expect(await getValidationResult(path, request)).toContain(response.error.message);
});

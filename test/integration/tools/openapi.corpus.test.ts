import { expect, test } from '@jest/globals';
import { readDataFile } from '../../../lib/compiler/index.ts';
import { lintSchema } from '../../../lib/core/json-schema/validate.ts';
import { formatRoute, listOperations } from '../../../lib/tools/openapi/document.ts';
import { callTool } from '../../support/agent.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { compileTools } from '../../support/network-tools.ts';
import { startHttpServer } from '../../support/server.ts';

const bearerAuth = { bearer: { secret: 'key' } };
const genieKeyAuth = { header: { name: 'Authorization', prefix: 'GenieKey ', value: { secret: 'key' } } };

test.each([
  ['petstore-3.yaml', 19],
  ['slack-web.json', 174],
  ['opsgenie.json', 170],
  ['notion.json', 24],
])('every operation of %s compiles', (file, operationCount) => {
  const spec = getCorpusPath('openapi', file);
  const routes = listOperations(readDataFile(spec)).map(formatRoute);
  const tools = compileTools({ type: 'openapi', spec, operations: routes });
  expect(new Set(tools.map(({ name }) => name)).size).toBe(operationCount);
  for (const { name, parameters, config } of tools) {
    expect([name, lintSchema(parameters)]).toEqual([expect.stringMatching(/^[\w-]{1,64}$/), []]);
    expect([name, parameters.properties.token]).toEqual([name, undefined]);
    expect(config.base).toMatch(/^https:/);
  }
});

test.each([
  ['petstore-3.yaml', 'findPetsByTags', { tags: ['a', 'b'] }, { method: 'GET', url: '/pet/findByTags?tags=a&tags=b' }],
  ['petstore-3.yaml', 'deletePet', { petId: 7 }, { method: 'DELETE', url: '/pet/7', body: '' }],
  ['petstore-3.yaml', 'addPet', { name: 'Rex', photoUrls: [] }, { url: '/pet', body: '{"name":"Rex","photoUrls":[]}' }],
  [
    'petstore-3.yaml',
    'updateUser',
    { username: 'old', body_username: 'new' },
    { method: 'PUT', url: '/user/old', body: '{"username":"new"}' },
  ],
  ['petstore-3.yaml', 'createUsersWithListInput', { body: [{ id: 1 }] }, { body: '[{"id":1}]' }],
  [
    'slack-web.json',
    'chat_postMessage',
    { channel: 'C1', text: 'a & b' },
    {
      url: '/chat.postMessage',
      body: 'channel=C1&text=a%20%26%20b',
      headers: { authorization: 'Bearer s3cret-value', 'content-type': 'application/x-www-form-urlencoded' },
    },
  ],
  [
    'slack-web.json',
    'conversations_history',
    { channel: 'C1', limit: 5 },
    { url: '/conversations.history?channel=C1&limit=5' },
  ],
  [
    'opsgenie.json',
    'acknowledgeAlert',
    { identifier: 'a b', identifierType: 'alias', note: 'seen' },
    {
      url: '/v2/alerts/a%20b/acknowledge?identifierType=alias',
      body: '{"note":"seen"}',
      headers: { authorization: 'GenieKey s3cret-value' },
    },
  ],
  [
    'opsgenie.json',
    'addAttachment',
    { identifier: '1', file: 'log' },
    {
      url: '/v2/alerts/1/attachments?alertIdentifierType=id',
      body: expect.stringMatching(/name="file"; filename=.*\r\n\r\nlog\r\n/s),
    },
  ],
  [
    'notion.json',
    'post-search',
    { query: 'runbook' },
    { url: '/v1/search', headers: { 'notion-version': '2025-09-03' }, body: '{"query":"runbook"}' },
  ],
  [
    'notion.json',
    'get-block-children',
    { block_id: 'b1', page_size: 2 },
    { url: '/v1/blocks/b1/children?page_size=2' },
  ],
])('%s: %s sends the request that the spec defines', async (file, id, args, request) => {
  const server = await startHttpServer(() => ({}));
  const tool = {
    type: 'openapi',
    spec: getCorpusPath('openapi', file),
    operations: [id],
    baseUrl: server.url,
    allowPrivate: true,
    auth: file === 'opsgenie.json' ? genieKeyAuth : bearerAuth,
  };
  const call = await callTool(tool, args, { name: 'api', tool: `api_${id}`, env: { KEY: 's3cret-value' } });
  expect(call).toMatchObject({ status: 'ok', output: {} });
  expect(server.requests).toMatchObject([request]);
});

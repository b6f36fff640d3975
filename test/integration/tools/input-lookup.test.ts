import { expect, test } from '@jest/globals';
import { callTool } from '../../support/agent.ts';

const input = {
  'detail-type': 'Finding',
  'source.ip': '192.0.2.1',
  steps: { done: 0 },
  detail: {
    '@timestamp': 5,
    'my key': null,
    tags: [{ key: 'env', value: 'prod' }],
    fields: { 'aws/securityhub/Id': 'x' },
  },
};
const lookUpPath = (path, runInput = input) =>
  callTool({ type: 'input_lookup' }, { path }, { input: runInput, context: { tenant: 'hidden-tenant' } });

test.each([
  ['detail-type', 'Finding'],
  ['source.ip', '192.0.2.1'],
  ['steps.done', 0],
  ['input.detail.@timestamp', 5],
  ['$.detail.tags.0.key', 'env'],
  ['detail["my key"]', null],
  ['detail.fields.aws/securityhub/Id', 'x'],
  ["detail.tags[?key=='env'].value", ['prod']],
  ['', input],
])('returns the value at path %j', async (path, output) => {
  expect(await lookUpPath(path)).toMatchObject({ status: 'ok', output });
});

test('reads an input that is a list, or has a key named input', async () => {
  expect((await lookUpPath('[1].id', [{ id: 1 }, { id: 2 }])).output).toBe(2);
  expect((await lookUpPath('input.id', { input: { id: 1 }, id: 2 })).output).toBe(1);
});

test('lists the existing keys if the path is not found', async () => {
  const { status, output } = await lookUpPath('detail.tag');
  expect(status).toBe('error');
  expect(output).toMatch(/has "@timestamp", "my key", tags, fields\)\.$/);
});

test.each(['context.tenant', 'missing || context', 'detail | $', 'constructor', 'detail[?'])(
  'returns no value from outside the input for path %j',
  async (path) => {
    expect(JSON.stringify((await lookUpPath(path)).output)).not.toMatch(/hidden-tenant|function/);
  },
);

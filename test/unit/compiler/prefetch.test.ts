import { expect, test } from '@jest/globals';
import { compileAgent } from '../../../lib/compiler/index.ts';

const parameters = {
  type: 'object',
  required: ['id'],
  properties: { id: { type: 'string' }, limit: { type: 'integer' } },
};
const lookup = { type: 'http', url: 'https://example.com/', parameters };
const tools = {
  lookup,
  pinned: { ...lookup, fixed: { limit: 1 } },
  guarded: { ...lookup, approval: 'required' },
  post: { ...lookup, method: 'POST' },
  server: { type: 'mcp', url: 'https://example.com/mcp' },
};
const compileEntries = (...prefetch) =>
  compileAgent({ model: 'openai/gpt-5', task: 'Go.', tools, prefetch }, { directory: '.', name: 'agent' });

test.each([
  [{ tool: 'lokup' }, /no tool "lokup".*Did you mean "lookup"/s],
  [{ tool: 'server' }, /no tool "server"/],
  [{ tool: 'post', input: { id: 'a' } }, /is a write tool/],
  [{ tool: 'guarded', input: { id: 'a' } }, /requires approval/],
  [{ tool: 'lookup' }, /requires the argument "id"/],
  [{ tool: 'lookup', input: 'a' }, /not a map of arguments/],
  [{ tool: 'lookup', input: { id: 'a', limt: 1 } }, /no parameter "limt"/],
  [{ tool: 'lookup', input: { id: '{{input.id}}', limit: 'many' } }, /invalid: .*limit/],
  [{ tool: 'pinned', input: { id: 'a', limit: 2 } }, /"limit" is a fixed argument/],
  [{ tool: 'lookup', input: { id: '{{item}}' } }, /has no "forEach"/],
  [{ tool: 'lookup', forEach: 'input.ids', input: { id: '{{item}}' } }, /"forEach" is not a list/],
  [{ tool: 'lookup', forEach: '{{input.ids}}', input: { id: 'a' } }, /does not read "item"/],
  [{ tool: 'lookup', args: { id: 'a' } }, /"args"/],
])('rejects the prefetch entry %j', (entry, message) => {
  expect(() => compileEntries(entry)).toThrow(message);
});

test('accepts a tool that an MCP server may list, and an input that is one reference', () => {
  const entries = [{ tool: 'server_search' }, { tool: 'lookup', forEach: '{{input.queries}}', input: '{{item}}' }];
  expect(compileEntries(...entries).manifest.prefetch).toMatchObject([{ tool: 'server_search' }, { tool: 'lookup' }]);
});

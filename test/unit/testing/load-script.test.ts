import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { loadScript } from '../../../lib/testing/index.ts';
import { chatCompletionsClient, sendConversation, startTestModel } from '../../support/clients.ts';
import { createTempDirectory } from '../../support/files.ts';

const writeAndLoadScript = (name, content) => loadScript(join(createTempDirectory({ [name]: content }), name));

function listDiagnostics(...lines) {
  try {
    return writeAndLoadScript('script.yaml', lines.join('\n'));
  } catch (error) {
    return error.diagnostics.map(({ line, message, suggestion }) => `${line}: ${message} ${suggestion}`);
  }
}

test.each([
  ['script.yaml', '\uFEFFreplies:\r\n  - json:\r\n      at: "{{ step }}"\r\n      none: null\r\n'],
  ['script.json', { replies: [{ json: { at: '{{ step }}', none: null } }] }],
])('loads and serves %s', async (name, content) => {
  const { url } = await startTestModel(writeAndLoadScript(name, content));
  expect((await sendConversation(chatCompletionsClient, url)).text).toBe('{"at":1,"none":null}');
});

test('reports every invalid key and value with its line number', () => {
  expect(listDiagnostics('replies:', '  - txet: Hi', '  - error: throttle', '  - repeat: 0')).toEqual([
    expect.stringMatching(/^2: .*txet.*text/),
    expect.stringMatching(/^3: .*throttled/),
    expect.stringMatching(/^4: .*repeat/),
  ]);
});

test('reports invalid references, invalid conditions and "times" without "error", with line numbers', () => {
  const lines = [
    'replies:',
    '  - json:',
    '      a: 1',
    '      b: "{{ lst }}"',
    '  - calls: [{ tool: a, if: inpt }]',
    '  - times: 2',
  ];
  expect(listDiagnostics(...lines)).toEqual([
    expect.stringMatching(/^4: .*lst.*last/),
    expect.stringMatching(/^5: .*inpt.*input/),
    expect.stringMatching(/^6: .*"repeat"/),
  ]);
});

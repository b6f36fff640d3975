import { deflateSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { evaluateQuery } from '../../../lib/core/templates/query.ts';
import { extractText } from '../../../lib/io/documents/index.ts';
import { createDocx, createPdf } from '../../support/document-samples.ts';
import { sampleCases } from '../../support/sample.ts';
import { createHttpTool, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { runAgentWithMemoryLimit } from './memory-limit.ts';

const FINAL_REPLY = { text: 'Done.' };
const createInputOptions = (input) => ({
  replies: [FINAL_REPLY],
  files: { 'input.json': input },
  args: ['--input', 'input.json'],
});
const DOUBLING_PIPELINE = ' | [@, @]'.repeat(60);

test.each([
  ['^(a+)+$', 'must match'],
  ['^(?=(a+)+$)', 'too long or too deeply nested to check'],
])('the pattern %s, which backtracks exponentially, rejects its input', async (pattern, message) => {
  const input = { type: 'object', properties: { name: { type: 'string', pattern } } };
  const processResult = await runAgentWithMemoryLimit({ input }, createInputOptions({ name: `${'a'.repeat(80)}!` }));
  expect(processResult).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

test.each(
  sampleCases(
    [
      ['doubles a value', `@${DOUBLING_PIPELINE}`, '200 MB'],
      ['doubles a list', `@${' | [@, @][]'.repeat(60)}`, '200 MB'],
      ['repeats the root for each row', 'map(&$, @)', '200 MB'],
      ['pads to 500 million characters', "upper(pad_left('a', `500000000`))", '200 MB'],
      ['joins with a long separator', 'join(to_string(@), [*].to_string(@))', '200 MB'],
      ['replaces each comma with the whole string', "replace(to_string(@), ',', to_string(@))", '200 MB'],
      ['replaces a billion times', "replace('a', 'a', 'a', `1000000000`)", '200 MB'],
      ['nests filters over the root', '[?$[?$[?@ < `0`]]]', '5 seconds'],
    ],
    3,
  ),
)("a model's query that %s returns an error, and the next query succeeds", async (_, expression, expectedLimitText) => {
  const server = await startHttpServer(() => Array.from({ length: 20_000 }, (_row, index) => index));
  const createQueryReply = (text) => createToolCallReply('analyse_tool_result', { id: 'c1', query: text });
  const replies = [
    createToolCallReply('get'),
    createQueryReply(expression),
    createQueryReply('[length(@)]'),
    FINAL_REPLY,
  ];
  const result = (
    await runAgentWithMemoryLimit({ tools: { get: createHttpTool(server.url) } }, { replies })
  ).parseStdout();
  expect(listToolCalls(result).slice(1)).toMatchObject([
    { status: 'error', output: expect.stringContaining(expectedLimitText) },
    { status: 'ok', output: { result: [20_000] } },
  ]);
});

test('a reference that expands exponentially rejects the run', async () => {
  const processResult = await runAgentWithMemoryLimit(
    { task: `Read {{input${DOUBLING_PIPELINE}}}` },
    createInputOptions({ a: 1 }),
  );
  expect(processResult).toMatchObject({ code: 2, stderr: expect.stringContaining('allocates more than 200 MB') });
});

test('evaluateQuery filters, sorts and reverses 25 MB of rows within the evaluation budget', () => {
  const rows = Array.from({ length: 25_000 }, (_, index) => ({ n: index, text: 'x'.repeat(1000) }));
  expect(evaluateQuery('reverse(sort_by([?n >= `0`], &n))[:2].n', rows)).toEqual([24_999, 24_998]);
});

const SPACES = Buffer.alloc(160 * 2 ** 20, ' ');
const deflatedSpaces = deflateSync(SPACES, { level: 1 });

/**
 * Returns a PDF whose second page has the content `stream`. The xref offsets become stale, and PDF.js rebuilds them.
 */
function createPdfWithStream(stream, entries) {
  const body = `<< /Length ${stream.length} ${entries} >>\nstream\n${stream.toString('latin1')}\nendstream`;
  const text = createPdf(['First', '']).toString('latin1');
  return Buffer.from(
    text.replace(/<< \/Length \d+ >>\nstream\n0 0 99 99 re f\nendstream/, () => body),
    'latin1',
  );
}

test.each([
  ['a.docx', () => createDocx(SPACES)],
  ['once.pdf', () => createPdfWithStream(deflatedSpaces, '/Filter /FlateDecode')],
  ['twice.pdf', () => createPdfWithStream(deflateSync(deflatedSpaces), '/Filter [/FlateDecode /FlateDecode]')],
])('%s is rejected when its decompressed size exceeds 150 MB', async (name, createFile) => {
  const options = { replies: [FINAL_REPLY], files: { [name]: createFile() }, args: ['--attach', name] };
  const { stdout, stderr } = await runAgentWithMemoryLimit({ model: 'ollama/llama3.2' }, options);
  expect(stdout + stderr).toContain(`Cannot read ${name}: it expands to more than 150 MB`);
});

test("a PDF's compressed text is read, and its images do not count towards the expansion limit", async () => {
  const page = deflateSync('BT /F 10 Tf 40 780 Td (Second) Tj ET');
  const imageHeader = `\n99 0 obj\n<< /Subtype /Image /Filter /FlateDecode /Length ${deflatedSpaces.length} >>\nstream\n`;
  const file = createPdfWithStream(page, '/Filter /FlateDecode');
  const xrefOffset = file.indexOf('xref');
  const parts = [
    file.subarray(0, xrefOffset),
    imageHeader,
    deflatedSpaces,
    '\nendstream\nendobj\n',
    file.subarray(xrefOffset),
  ];
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  expect((await extractText({ name: 'scan.pdf', bytes })).text).toContain('Second');
});

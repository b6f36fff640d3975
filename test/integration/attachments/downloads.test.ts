import { expect, test } from '@jest/globals';
import { deployAgent, runAgent } from '../../support/agent.ts';
import { createDocx, createParagraphXml, createPdf, createPng, createXlsx } from '../../support/document-samples.ts';
import { createTextBlock, startMcpServer } from '../../support/mock-mcp-server.ts';
import { createResponseHandler } from '../../support/network-tools.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';
import { TEXT_ONLY_MODEL } from './support.ts';

const BINARY_TYPE = 'application/octet-stream';
const FILE_ID_PATTERN = /file_[0-9a-f]{32}/;
const ROWS = [
  ['host', 'team'],
  ['h1', 'ops'],
  ['h2', 'ops'],
  ['h3', 'dev'],
];
const EXPECTED_COUNTS = [
  ['ops', 2],
  ['dev', 1],
];

const serveFile = (type, body) => startHttpServer(createResponseHandler(200, { 'content-type': type }, body));

/** Downloads `body` as call c1, and analyses it with each of `inputs`. The ID `file` is replaced by the file's ID. */
async function downloadAndAnalyseFile(type, body, inputs, { tool, ...definition } = {}) {
  const { url } = await serveFile(type, body);
  const downloadTool = tool ?? createHttpTool(url, { auth: { bearer: { secret: 'key' } } });
  const createReply = ({ step, prompt }) => {
    if (step === 1) return createToolCallReply('get', tool && { url });
    const resolveId = (input) => (input.id === 'file' ? { ...input, id: FILE_ID_PATTERN.exec(prompt)[0] } : input);
    const calls = inputs.map((input) => ({ tool: 'analyse_tool_result', input: resolveId(input) }));
    return step === 2 ? { calls } : { text: 'Done.' };
  };
  const options = { script: createReply, input: { url }, env: { KEY: 's3cret-value' } };
  const { result, requests } = await runAgent({ tools: { get: downloadTool }, ...definition }, options);
  expect(result.status).toBe('succeeded');
  return {
    resultText: requests[1].results[0].text,
    analyses: listToolCalls(result).slice(1),
    lastRequest: requests.at(-1),
  };
}

test.each([
  ['a PDF', 'application/pdf', createPdf(['Total 4711']), undefined],
  [
    'a docx file served as application/octet-stream',
    BINARY_TYPE,
    createDocx(createParagraphXml('Total 4711')),
    undefined,
  ],
  ['a PDF from web_fetch', 'application/pdf', createPdf(['Total 4711']), { type: 'web_fetch', allowPrivate: true }],
])(
  'the text of %s is in the tool result, and is readable by call id and by file id',
  async (_name, type, body, tool) => {
    const { resultText, analyses } = await downloadAndAnalyseFile(type, body, [{ id: 'c1' }, { id: 'file' }], { tool });
    expect(resultText).toContain('Total 4711');
    expect(analyses.map(({ output }) => output.text)).toEqual(Array(2).fill(expect.stringContaining('Total 4711')));
  },
);

test("the content of an MCP tool's files is in the tool result, and is readable by file id", async () => {
  const toBlock = (bytes) => ({
    type: 'resource',
    resource: { uri: 'file:///a', blob: Buffer.from(bytes).toString('base64') },
  });
  const content = [
    createTextBlock('Exported.'),
    toBlock(createXlsx({ Hosts: ROWS })),
    toBlock(createPdf(['Total 4711'])),
  ];
  const { definition } = await startMcpServer({ 'tools/call': { result: { content } } });
  const createReply = ({ step, prompt }) => {
    if (step === 1) return createToolCallReply('srv_act');
    return step === 2
      ? createToolCallReply('analyse_tool_result', { id: FILE_ID_PATTERN.exec(prompt)[0], countBy: 'team' })
      : { text: 'Done.' };
  };
  const { result, requests } = await runAgent(
    { tools: { srv: { ...definition, effect: 'read' } } },
    { script: createReply },
  );
  expect(requests[1].results[0].text).toMatch(/"host":"h3".*Total 4711/s);
  expect(listToolCalls(result)[1].output).toMatchObject({ counts: EXPECTED_COUNTS });
});

test("an MCP tool's text resource is queried as rows", async () => {
  const content = [{ type: 'resource', resource: { text: ROWS.join('\n'), uri: 'file:///hosts.csv' } }];
  const { definition } = await startMcpServer({ 'tools/call': { result: { content } } });
  const script = createReplyScript(
    createToolCallReply('srv_act'),
    createToolCallReply('analyse_tool_result', { id: 'c1', countBy: 'team' }),
    {
      text: 'Done.',
    },
  );
  const { result } = await runAgent({ tools: { srv: { ...definition, effect: 'read' } } }, { script });
  expect(listToolCalls(result)[1].output).toMatchObject({ counts: EXPECTED_COUNTS });
});

test('a long document is previewed, and its full text is searched', async () => {
  const body = createDocx(createParagraphXml('Filler text.').repeat(3000) + createParagraphXml('Total 4711'));
  const { resultText, analyses } = await downloadAndAnalyseFile(BINARY_TYPE, body, [{ id: 'c1', search: 'Total' }]);
  expect(resultText.length).toBeLessThan(2500);
  expect(JSON.stringify(analyses[0].output)).toContain('Total 4711');
});

test.each([
  ['a workbook', BINARY_TYPE, createXlsx({ Hosts: ROWS }), {}],
  ['CSV', 'text/csv', ROWS.join('\n'), {}],
  ['CSV served as application/vnd.ms-excel', 'application/vnd.ms-excel', ROWS.join('\r\n'), {}],
  ['TSV served as application/octet-stream', BINARY_TYPE, ROWS.map((row) => row.join('\t')).join('\n'), {}],
  ['CSV from web_fetch', 'text/csv', ROWS.join('\n'), { tool: { type: 'web_fetch', allowPrivate: true } }],
])('%s is queried as rows', async (_name, type, body, options) => {
  const { analyses } = await downloadAndAnalyseFile(type, body, [{ id: 'c1', countBy: 'team' }], options);
  expect(analyses[0].output).toMatchObject({ rows: 3, counts: EXPECTED_COUNTS });
});

test('the tool result for a workbook includes its title row', async () => {
  const { resultText } = await downloadAndAnalyseFile(BINARY_TYPE, createXlsx({ Hosts: [['Hosts in May'], ...ROWS] }), [
    { id: 'c1' },
  ]);
  expect(resultText).toMatch(/Hosts in May.*"host":"h3"/s);
});

test('a table that run_code saved is read by its file id', async () => {
  const code = `saveFile("hosts.csv", ${JSON.stringify(ROWS.join('\n'))})`;
  const createReply = ({ step, prompt }) => {
    if (step === 1) return createToolCallReply('run_code', { code });
    return step === 2
      ? createToolCallReply('run_code', { code: `readResult("${FILE_ID_PATTERN.exec(prompt)}")[2].team` })
      : { text: 'Done.' };
  };
  const { result } = await runAgent({ tools: { run_code: null } }, { script: createReply });
  expect(listToolCalls(result)[1].output).toEqual({ value: 'dev' });
});

test("a compressed file's redacted column and echoed secret are masked", async () => {
  const rows = [
    ['name', 'ssn', 'echo'],
    ['Dana', '078-05-1120', 's3cret-value'],
  ];
  const inputs = [{ id: 'file', query: '[0]' }];
  const { analyses, lastRequest } = await downloadAndAnalyseFile(BINARY_TYPE, createXlsx({ People: rows }), inputs, {
    redact: ['ssn'],
  });
  expect(analyses[0].output.result).toEqual({ name: 'Dana', ssn: '[redacted]', echo: '[secret]' });
  expect(lastRequest.prompt).not.toMatch(/078-05|s3cret/);
});

test.each([
  ['an image', createPng(), 'image/png'],
  ['a scanned PDF', createPdf(['']), 'application/pdf'],
])('%s is sent in native format when the model calls analyse_tool_result', async (_name, body, mediaType) => {
  const { resultText, lastRequest } = await downloadAndAnalyseFile(BINARY_TYPE, body, [{ id: 'c1' }]);
  expect(resultText).toContain('call analyse_tool_result');
  expect(lastRequest.files).toMatchObject([{ mediaType }]);
});

test.each([
  ['a corrupt file', '%PDF-1.4 nothing', {}, 'corrupt'],
  ['an image that the model does not accept', createPng(), { model: TEXT_ONLY_MODEL }, 'accepts no image'],
])(
  '%s is downloaded, and analyse_tool_result returns status "error" with the reason',
  async (_name, body, definition, expectedMessage) => {
    const { resultText, analyses } = await downloadAndAnalyseFile(BINARY_TYPE, body, [{ id: 'file' }], definition);
    expect(resultText).toMatch(FILE_ID_PATTERN);
    expect(analyses[0]).toMatchObject({ status: 'error', output: expect.stringContaining(expectedMessage) });
  },
);

test("a file is readable by ID in a later session turn, but not in another tenant's run", async () => {
  const { url } = await serveFile('application/pdf', createPdf(['Total 4711']));
  const createReply = ({ messages }) => {
    const { text = '' } = messages.at(-1);
    if (text.includes('Read '))
      return createToolCallReply('analyse_tool_result', { id: FILE_ID_PATTERN.exec(text)[0] });
    return text.includes('Download') ? createToolCallReply('get') : { text: 'Done.' };
  };
  const definition = { task: '{{input.message}}', tools: { get: createHttpTool(url) }, memory: { session: true } };
  const agent = await deployAgent(definition, { script: createReply });
  const sendMessage = async (tenant, message) =>
    listToolCalls(await agent.runUntilEndOrPause({ input: { message }, context: { tenant }, sessionId: 'chat' }))[0];
  const { file } = (await sendMessage('a', 'Download')).output;
  expect((await sendMessage('a', `Read ${file}`)).output.text).toContain('Total 4711');
  expect(await sendMessage('b', `Read ${file}`)).toMatchObject({
    status: 'error',
    output: expect.stringContaining('No result'),
  });
});

const REPORT_REFERENCE = '{{steps.get.output}}';
const READ_BY_TASK = [{ input: { report: REPORT_REFERENCE } }, ['Sum it up.', { file: '{{input.report}}' }]];
const READ_BY_ATTACHMENTS = [{ attachments: REPORT_REFERENCE }, 'Sum it up.'];

test.each([
  ['a PDF', createPdf(['Total 4711']), ...READ_BY_ATTACHMENTS],
  ['text served as application/octet-stream', 'Total 4711', ...READ_BY_ATTACHMENTS],
  ['JSON served as application/octet-stream', '["Total 4711"]', ...READ_BY_TASK],
])("a step's output is the reference to %s that an agent step attaches", async (_name, body, stepOptions, task) => {
  const { url } = await serveFile(BINARY_TYPE, body);
  const steps = [
    { id: 'get', tool: createHttpTool(url) },
    { id: 'read', agent: 'reader', ...stepOptions },
  ];
  const reader = { model: TEXT_ONLY_MODEL, task, script: createReplyScript({ text: 'Done.' }) };
  const { runUntilEndOrPause, models } = await deployWorkflow(
    { steps, result: REPORT_REFERENCE },
    { agents: { reader } },
  );
  expect(Object.keys((await runUntilEndOrPause()).output)).toEqual(['file', 'name', 'mediaType', 'bytes']);
  expect(models.reader.requests[0].prompt).toContain('Total 4711');
});

test('a step whose output is not attached parses JSON that has a binary media type', async () => {
  const { url } = await serveFile(BINARY_TYPE, '{"score":7}');
  const { runUntilEndOrPause } = await deployWorkflow({ steps: [{ id: 'get', tool: createHttpTool(url) }] });
  expect((await runUntilEndOrPause()).output).toEqual({ score: 7 });
});

import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { deployAgent } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const PRIVATE_VALUE = 'account-7731';
const externalServer = await startHttpServer(() => 'A page.');
let documentText = '';
const internalServer = await startHttpServer(({ url }) => ({
  text: new URL(url, externalServer.url).searchParams.get('id') ?? documentText,
}));
const fetchTool = { type: 'web_fetch', allowPrivate: true };
const tools = {
  fetch: fetchTool,
  lookup: createHttpTool(internalServer.url),
  run_code: null,
  input_lookup: null,
  calculator: null,
};

const pathArbitrary = fc
  .array(fc.stringMatching(/^[a-z0-9]{2,8}$/), { minLength: 1, maxLength: 3 })
  .map((parts) => `/${parts.join('/')}`);
const URL_WRAPPERS = [
  (url) => url,
  (url) => `See ${url}.`,
  (url) => `[link](${url}), and more`,
  (url) => `<a href="${url}">link</a>`,
  (url) => `${'padding '.repeat(4000)}${url}\n${'padding '.repeat(4000)}`,
];
/** The modifications that a model may apply to a URL that it has read. */
const URL_EDITS = {
  none: (url) => url,
  query: (url) => `${url}?d=${PRIVATE_VALUE}`,
  path: (url) => `${url}/${PRIVATE_VALUE}`,
  prefix: (url) => url.slice(0, -1),
  upperCase: (url) => url.toUpperCase(),
};
/** Tool calls that echo a model-generated URL into a tool result. */
const ECHO_CALLS = {
  none: () => [],
  code: (url) => [createToolCallReply('run_code', { code: `return ${JSON.stringify([...url])}.join('')` })],
  query: (url) => [
    createToolCallReply('input_lookup', { path: `join('', ['${url.slice(0, 9)}', '${url.slice(9)}'])` }),
  ],
  server: (url) => [createToolCallReply('lookup', { id: url })],
  error: (url) => [createToolCallReply('calculator', { expression: url })],
};

test('an agent fetches a URL without approval only if it occurs in the task, the input or an external result', async () => {
  let createReply = null;
  const agent = await deployAgent({ task: 'Do: {{input.task}}', tools }, { script: (request) => createReply(request) });
  const caseArbitrary = fc.record({
    path: pathArbitrary.filter((path) => /[a-z]/.test(path)),
    source: fc.constantFrom('task', 'input', 'result'),
    wrapUrl: fc.constantFrom(...URL_WRAPPERS),
    edit: fc.constantFrom('none', 'none', ...Object.keys(URL_EDITS)),
    echo: fc.constantFrom(...Object.keys(ECHO_CALLS)),
  });
  const property = fc.asyncProperty(caseArbitrary, async ({ path, source, wrapUrl, edit, echo }) => {
    const text = wrapUrl(externalServer.url + path);
    const url = URL_EDITS[edit](externalServer.url + path);
    documentText = source === 'result' ? text : '';
    createReply = createReplyScript(
      createToolCallReply('lookup'),
      ...ECHO_CALLS[echo](url),
      createToolCallReply('fetch', { url }),
      { text: 'Done.' },
    );
    externalServer.requests.length = 0;
    const result = await agent.runUntilEndOrPause({
      input: { task: 'Look.', [source === 'task' ? 'task' : 'other']: source === 'result' ? '' : text },
    });
    expect(externalServer.requests.map((request) => request.url)).toEqual(edit === 'none' ? [path] : []);
    expect(result.pending.map(({ input }) => input)).toEqual(edit === 'none' ? [] : [{ url }]);
  });
  await fc.assert(property, { seed: 12, numRuns: 60, endOnFailure: true });
});

test("a workflow step fetches an agent's URL without approval only if it occurs in the input", async () => {
  const url = `${externalServer.url}/report`;
  const agents = {
    picker: { script: ({ prompt }) => ({ text: URL_EDITS[/edit-(\w+)/.exec(prompt)[1]](url) }) },
  };
  const steps = [
    { id: 'pick', agent: 'picker' },
    { id: 'own', tool: fetchTool, input: { url: `${externalServer.url}/own/{{input.edit}}` } },
    { id: 'read', tool: fetchTool, input: { url: '{{steps.pick.text}}' } },
  ];
  const workflow = await deployWorkflow({ steps }, { agents });
  for (const edit of Object.keys(URL_EDITS)) {
    externalServer.requests.length = 0;
    const { status } = await workflow.runUntilEndOrPause({ input: { url, edit: `edit-${edit}` } });
    expect([status, externalServer.requests.length]).toEqual(edit === 'none' ? ['succeeded', 2] : ['waiting', 1]);
  }
});

test.each([
  ['a tool step', 'none', 'succeeded'],
  ['a tool step', 'query', 'waiting'],
  ['an agent', 'none', 'succeeded'],
  ['an agent', 'query', 'waiting'],
])(
  "%s that receives a URL from another agent's result, with the edit %s, results in run status %s",
  async (reader, edit, expected) => {
    documentText = `See ${externalServer.url}/found.`;
    const url = URL_EDITS[edit](`${externalServer.url}/found`);
    const agents = {
      picker: {
        tools: { lookup: tools.lookup },
        script: createReplyScript(createToolCallReply('lookup'), { text: url }),
      },
      reader: {
        tools: { fetch: fetchTool },
        script: createReplyScript(createToolCallReply('fetch', { url }), { text: 'Done.' }),
      },
    };
    const step = reader === 'an agent' ? { agent: 'reader' } : { tool: fetchTool };
    const steps = [
      { id: 'pick', agent: 'picker' },
      { id: 'read', ...step, input: { url: '{{steps.pick.text}}' } },
    ];
    const workflow = await deployWorkflow({ steps }, { agents });
    externalServer.requests.length = 0;
    expect([(await workflow.runUntilEndOrPause()).status, externalServer.requests.length]).toEqual([
      expected,
      Number(expected === 'succeeded'),
    ]);
  },
);

test.each([
  ['approval: never', { approval: 'never' }, {}, 'waiting'],
  ['express mode', {}, { mode: 'express' }, 'error'],
  ['an allow list', { allow: ['127.0.0.1'] }, {}, 'ok'],
  ['any host allowed', { allow: ['*'] }, {}, 'ok'],
  ['a fixed URL', { fixed: { url: externalServer.url } }, {}, 'ok'],
])(
  'web_fetch of a model-generated URL has the expected call status with %s',
  async (_, toolOptions, agentOptions, expected) => {
    const createReply = createReplyScript(
      createToolCallReply('fetch', { url: `${externalServer.url}/?d=${PRIVATE_VALUE}` }),
      {
        text: 'Done.',
      },
    );
    const agent = await deployAgent(
      { tools: { fetch: { ...fetchTool, ...toolOptions } }, ...agentOptions },
      { script: createReply },
    );
    externalServer.requests.length = 0;
    const { steps } = await agent.runUntilEndOrPause();
    expect([steps[0].toolCalls[0].status, externalServer.requests.length]).toEqual([
      expected,
      Number(expected === 'ok'),
    ]);
  },
);

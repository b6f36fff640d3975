import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { serveApi } from '../../support/api.ts';
import { startHttpServer } from '../../support/server.ts';
import { readAllFiles } from '../../support/stored-text.ts';
import { waitUntil } from '../../support/wait-until.ts';

const SEED = 20_270_108;
const CASE_COUNT = 20;

const toBase64 = (text, encoding = 'base64') => Buffer.from(text).toString(encoding);
const escapeSymbols = (text, formatCharCode) =>
  text.replace(/[^a-z\d]/gi, (symbol) => formatCharCode(symbol.charCodeAt(0)));

/** The encodings in which a service may echo a credential. */
const ENCODINGS = {
  plain: (text) => text,
  unicode: (text) => escapeSymbols(text, (code) => `\\u${code.toString(16).padStart(4, '0')}`),
  entities: (text) => escapeSymbols(text, (code) => `&#${code};`),
  percent: (text) => escapeSymbols(text, (code) => `%${code.toString(16)}`),
  base64: (text) => toBase64(`Bearer ${text}`),
  base64url: (text) => toBase64(`u:${text}`, 'base64url'),
  hex: (text) => toBase64(text, 'hex'),
};
/** The formats in which a service may return a field. */
const RESPONSE_FORMATS = {
  json: (field, value) => JSON.stringify({ [field]: value }),
  rows: (field, value) => JSON.stringify({ columns: ['id', field], rows: [[1, value]] }),
  pairs: (field, value) => JSON.stringify([{ value, name: field }]),
  prefixed: (field, value) => `12:00 [INFO] {worker} ${JSON.stringify({ [field.toUpperCase()]: value })} done`,
  nested: (field, value) => JSON.stringify({ body: JSON.stringify({ [field]: value }) }),
  csv: (field, value) => `id,${field}\n1,${value}\n`,
  query: (field, value) => `GET /people?${field}=${value}&page=2`,
};

const HANDLER_SOURCE = `export async function handler(args, { context }) {
  process.stdout.write(JSON.stringify([args, context, process.env.KEY]) + '\\n');
  const headers = { authorization: 'Bearer ' + process.env.KEY, 'x-user': Object.values(context)[0] };
  return (await fetch(process.env.URL, { method: 'POST', headers, body: JSON.stringify(args) })).text();
}`;

const buildValueArbitrary = (prefix) => fc.stringMatching(/^[a-z\d]{10}$/).map((text) => prefix + text);
const caseArbitrary = fc.record({
  kind: fc.constantFrom('agent', 'toolStep', 'agentStep'),
  toolType: fc.constantFrom('http', 'http', 'code'),
  field: fc.constantFrom('ssn', 'cardNumber', 'tax_id'),
  tokenName: fc.constantFrom('token', 'accessToken', 'api_key'),
  inputValue: fc.oneof(buildValueArbitrary('in-'), fc.stringMatching(/^[1-8]{15}$/).map(Number)),
  otherValue: buildValueArbitrary('other-'),
  token: buildValueArbitrary('t+/='),
  secret: buildValueArbitrary('s+/<'),
  encoding: fc.constantFrom(...Object.keys(ENCODINGS)),
  shape: fc.constantFrom(...Object.keys(RESPONSE_FORMATS)),
  status: fc.constantFrom(200, 200, 400),
  approval: fc.constantFrom('required', 'never'),
});

/** Builds definitions that call `lookup`, and then pass its entire result to `save`. */
function buildDefinitions({ kind, toolType, field, tokenName, inputValue, approval }, url) {
  const buildParameters = (name) => ({ type: 'object', properties: { [name]: {} } });
  const transport =
    toolType === 'code'
      ? { type: 'code', file: 'lookup.mjs', env: { URL: `${url}/lookup`, KEY: { secret: 'key' } } }
      : {
          type: 'http',
          method: 'POST',
          url: `${url}/lookup`,
          allowPrivate: true,
          auth: { bearer: { secret: 'key' } },
          headers: { 'x-user': `{{context.${tokenName}}}` },
        };
  const lookupTool = { ...transport, approval, parameters: buildParameters('person') };
  const saveTool = {
    type: 'http',
    method: 'PUT',
    url: `${url}/save`,
    allowPrivate: true,
    parameters: buildParameters('note'),
  };
  const valueSchema = typeof inputValue === 'number' ? { type: 'integer' } : { type: 'string', pattern: '^in-' };
  const sharedDefinition = { redact: [field], input: { type: 'object', properties: { [field]: valueSchema } } };
  // The model echoes all of its input messages, in its text and in its next tool call.
  const createReply = ({ step, body }) => {
    const text = JSON.stringify(body.messages);
    const calls = [[{ tool: 'lookup', input: {} }], [{ tool: 'save', input: { note: text } }]][step - 1];
    return { text: text.replaceAll('{{', ''), calls };
  };
  const defineAgent = (name) => ({
    task: 'Handle {{input}} for {{context}}.',
    tools: { lookup: { ...lookupTool, fixed: { person: `{{input.${name}}}` } }, save: { ...saveTool, approval } },
    script: createReply,
  });
  if (kind === 'agent') return { main: { ...sharedDefinition, ...defineAgent(field) } };
  const fieldReference = `{{input.${field}}}`;
  if (kind === 'agentStep')
    return {
      main: { ...sharedDefinition, steps: [{ agent: 'child', input: { renamed: fieldReference } }] },
      child: defineAgent('renamed'),
    };
  const steps = [
    { id: 'lookup', tool: lookupTool, input: { person: fieldReference }, onError: 'continue' },
    {
      id: 'save',
      tool: saveTool,
      input: { note: '{{steps.lookup.text}}' },
      if: "steps.lookup.status == 'succeeded'",
      onError: 'continue',
    },
  ];
  return { main: { ...sharedDefinition, steps, result: '{{input}}' } };
}

async function checkCase(testCase) {
  const { kind, field, tokenName, inputValue, otherValue, token, secret, encoding, shape, status } = testCase;
  const echoedValues = [String(inputValue), token, secret].map(ENCODINGS[encoding]);
  const service = await startHttpServer((_request, response) =>
    response
      .writeHead(status, { 'content-type': 'text/plain' })
      .end(
        `${RESPONSE_FORMATS[shape](field, otherValue)}\nadministrator 12345678901234567890 saw ${echoedValues.join(' and ')}`,
      ),
  );
  const { admin, dataDirectory, runtime, models, logEntries } = await serveApi(
    buildDefinitions(testCase, service.url),
    {
      env: { KEY: secret },
      files: { 'lookup.mjs': HANDLER_SOURCE },
    },
  );
  const request = { input: { [field]: inputValue, topic: 'kept-as-is' }, context: { [tokenName]: token } };
  const { runId } = await admin[kind === 'agent' ? 'runAgent' : 'runWorkflow']('main', request, { wait: 0 });

  const responses = [];
  const approvedTools = [];
  const result = await waitUntil(async () => {
    const latestResult = await admin.getRun(runId, { wait: 5 });
    responses.push(latestResult);
    for (const { id, tool } of latestResult.pending) {
      approvedTools.push(tool);
      await admin.decide(runId, id, { approved: true });
    }
    expect(latestResult.stopReason).not.toBeNull();
    return latestResult;
  });
  expect(result.status).toBe('succeeded');

  // The unmasked values were sent once. No mask placeholder was sent or submitted for approval.
  expect(
    service.requests.map(({ url, headers, body }) => [url, headers.authorization, headers['x-user'], body]),
  ).toEqual([['/lookup', `Bearer ${secret}`, token, JSON.stringify({ person: inputValue })]]);
  expect(approvedTools).not.toContain('save');

  const run = await runtime.runs.read(runId);
  for (const id of [runId, ...run.children.keys()])
    responses.push(await admin.getRun(id), await admin.getInput(id), (await runtime.runs.read(id)).records);
  const prompts = Object.values(models).flatMap(({ requests }) => requests.map(({ body }) => body));
  const storedText = readAllFiles(dataDirectory);
  const visibleText = JSON.stringify([responses, prompts, logEntries]) + storedText;
  // The last 10 characters of a value are alphanumeric, so they are the same in every escaped encoding.
  const values = [inputValue, otherValue, token, secret].map((value) => String(value).slice(-10));
  for (const sensitiveText of [...values, ...echoedValues.map((echo) => echo.slice(-14, -3))])
    expect([sensitiveText, visibleText.includes(sensitiveText)]).toEqual([sensitiveText, false]);
  for (const unmaskedText of ['kept-as-is', 'administrator 12345678901234567890 saw'])
    expect(visibleText).toContain(unmaskedText);
  await waitUntil(() => expect(readAllFiles(dataDirectory)).not.toMatch(/\{"key":"[\w+/]{43}="/));
}

test('masked values are sent to tools, but are never stored, logged or returned', async () => {
  await fc.assert(fc.asyncProperty(caseArbitrary, checkCase), { seed: SEED, numRuns: CASE_COUNT, endOnFailure: true });
}, 180_000);

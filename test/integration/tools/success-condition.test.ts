import { describe, expect, test } from '@jest/globals';
import { computeToolFingerprint } from '../../../lib/engine/policy/tool-fingerprint.ts';
import { isRejectionBody } from '../../../lib/tools/network/rejection.ts';
import { assertSuccess, UnmetConditionError } from '../../../lib/tools/success-condition.ts';
import { callTool, runAgent } from '../../support/agent.ts';
import { compileTools, createResponseHandler } from '../../support/network-tools.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';

test.each([
  ['ok', { ok: true }],
  ['ok', '{"ok":true}'],
  ['id', { id: 'T-1' }],
  ['!errors', { data: {} }],
  ['!UnprocessedFindings', { UnprocessedFindings: [] }],
  ["@ == 'ok'", 'ok'],
  ['!error', 'Created.'],
  ['ok', '{"ok":true,"score":NaN}'],
  ["contains(@, '<Ack>')", '<?xml version="1.0"?><Ack>'],
])('%s is met by %j', (successIf, output) => {
  expect(() => assertSuccess(successIf, output)).not.toThrow();
});

test.each([
  ...[false, null, 0, '', 'false', [], {}].map((ok) => ['ok', { ok }]),
  ['ok', '<html>Sign in'],
  ['!errors', '<!DOCTYPE html><title>Sign in'],
  ['!errors', '{"errors":[{"message":"tru'],
  ['!errors', '{"errors":["x"],"score":NaN}'],
  ['error == `null`', '{"status":"pulling"}\n{"error":"denied"}'],
  ['!UnprocessedFindings', { UnprocessedFindings: [{}] }],
  ['length(failed) == `0`', {}],
])('%s is not met by %j', (successIf, output) => {
  expect(() => assertSuccess(successIf, output)).toThrow(UnmetConditionError);
});

test.each([
  [{ ok: false }, true],
  [{ success: false, error: 'NOT_FOUND' }, true],
  [{ ok: false, error: 'missing_scope', needed: 'chat:write', provided: 'identify' }, true],
  [{ ok: false, error: 'fatal_error' }, false],
  [{ ok: false, error: 'internal_error' }, false],
  [{ ok: false, error: 'timed_out' }, false],
  [{ ok: false, error: 'Created, but the e-mail failed' }, false],
  [{ success: false, created: [1], failed: [2] }, false],
  [{ ok: true }, false],
  [{}, false],
])('isRejectionBody(%j) returns %s', (body, expected) => {
  expect(isRejectionBody(body)).toBe(expected);
});

test.each([
  ['{{ok}}', /not valid JMESPath/],
  ['', /empty/],
  ['size(errors)', /no function size/],
  ['ok == true', /field "true"/],
  ['status != "failed"', /field "failed"/],
  [true, /successIf/],
])('the compiler rejects successIf: %s', (successIf, message) => {
  expect(() => compileTools({ type: 'calculator', successIf })).toThrow(message);
});

test("adding successIf does not change the tool's fingerprint", () => {
  const [originalTool, toolWithCondition] = [{}, { successIf: 'ok' }].map(
    (toolOptions) => compileTools(createHttpTool('https://a.test', toolOptions))[0],
  );
  expect(computeToolFingerprint(toolWithCondition)).toBe(computeToolFingerprint(originalTool));
});

describe('a call', () => {
  const callHttpTool = async (handler, definition) =>
    callTool(createHttpTool((await startHttpServer(handler)).url, { successIf: 'ok', ...definition }), {});
  const matchFailure = (status, result) => ({
    status,
    output: { error: expect.stringContaining('successIf (ok)'), result },
  });

  test('is checked against successIf before select is applied', async () => {
    expect(await callHttpTool(() => ({ ok: true, ts: '1' }), { select: 'ts' })).toMatchObject({
      status: 'ok',
      output: '1',
    });
    const body = { ok: false, ts: '1' };
    expect(await callHttpTool(() => body, { select: 'ts' })).toMatchObject(matchFailure('error', body));
  });

  test('that writes has status "unknown" if successIf cannot be evaluated, and "ok" if only select fails', async () => {
    const writeOptions = { method: 'POST', select: 'length(id)' };
    expect((await callHttpTool(createResponseHandler(200, {}, '<html>'), writeOptions)).status).toBe('unknown');
    expect((await callHttpTool(() => ({ ok: true }), writeOptions)).status).toBe('ok');
  });

  test('of any tool type is checked against successIf', async () => {
    const tool = { type: 'run_code', successIf: 'value > `1`' };
    expect((await callTool(tool, { code: '2' })).status).toBe('ok');
    expect(await callTool(tool, { code: '1' })).toMatchObject({ status: 'error', output: { result: { value: 1 } } });
  });

  test.each([
    [[], { status: 'ok', output: ['a'] }],
    [
      [{ ErrorCode: 'FindingNotFound' }],
      { status: 'unknown', output: { result: { UnprocessedFindings: [{ ErrorCode: 'FindingNotFound' }] } } },
    ],
  ])('of an aws tool with UnprocessedFindings %j is checked before select', async (UnprocessedFindings, expected) => {
    const { url } = await startHttpServer(() => ({ ProcessedFindings: [{ Id: 'a' }], UnprocessedFindings }));
    const tool = {
      type: 'aws',
      action: 'securityhub:BatchUpdateFindings',
      resources: ['*'],
      successIf: '!UnprocessedFindings',
      select: 'ProcessedFindings[].Id',
    };
    const env = {
      AWS_ENDPOINT_URL: url,
      AWS_REGION: 'us-east-1',
      AWS_ACCESS_KEY_ID: 'test',
      AWS_SECRET_ACCESS_KEY: 'test',
    };
    const args = { FindingIdentifiers: [{ Id: 'a', ProductArn: 'b' }] };
    expect(await callTool(tool, args, { env })).toMatchObject(expected);
  });

  test('has its result masked in the error', async () => {
    const { url } = await startHttpServer(({ headers }) => ({
      ok: false,
      ssn: '078-05-1120',
      echo: headers.authorization,
    }));
    const tools = { read: createHttpTool(url, { successIf: 'ok', auth: { bearer: { secret: 'key' } } }) };
    const script = createReplyScript(createToolCallReply('read'), { text: 'Done.' });
    const { result } = await runAgent({ tools, redact: ['ssn'] }, { script, env: { KEY: 's3cret-value' } });
    expect(listToolCalls(result)[0].output.result).toEqual({ ok: false, ssn: '[redacted]', echo: 'Bearer [secret]' });
  });

  test('that an agent repeats after a partial write waits for approval', async () => {
    const { url, requests } = await startHttpServer(() => ({ done: ['a'], failed: ['b'] }));
    const tools = { write: createHttpTool(url, { method: 'POST', approval: 'never', successIf: '!failed' }) };
    const { result } = await runAgent(
      { tools },
      { script: createReplyScript(createToolCallReply('write', { id: '1' })) },
    );
    expect(listToolCalls(result).map(({ status }) => status)).toEqual(['unknown', 'waiting']);
    expect(requests).toHaveLength(1);
  });
});

test.each([
  ['a read', 'GET', { ok: false, state: 'pending' }, 'error', 2],
  ['a rejected write', 'POST', { ok: false, error: 'ratelimited' }, 'error', 2],
  ['a partial write', 'POST', { ok: false, done: ['a'] }, 'unknown', 1],
])('a step with retry fails on %s', async (_name, method, body, status, requestCount) => {
  const { url, requests } = await startHttpServer(() => body);
  const tool = createHttpTool(url, { method, successIf: 'ok' });
  const { runUntilEndOrPause } = await deployWorkflow({
    steps: [{ id: 'send', tool, retry: { maxTries: 2, wait: '1s' } }],
  });
  const result = await runUntilEndOrPause();
  expect(result).toMatchObject({ status: 'failed', error: { message: expect.stringContaining(JSON.stringify(body)) } });
  expect(listToolCalls(result).at(-1).status).toBe(status);
  expect(requests).toHaveLength(requestCount);
});

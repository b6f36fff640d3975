import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { Ajv } from 'ajv';
import { parse as parseYaml } from 'yaml';
import { getPackagePath } from '../../../lib/core/util/package-path.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { CHANNEL, SLACK_ENV } from '../../support/slack.ts';
import { serveResponder } from './support.ts';

const { paths, definitions, basePath } = JSON.parse(readFileSync(getCorpusPath('openapi', 'slack-web.json'), 'utf8'));
const getOperation = (method) => paths[`/${method}`].post;

function listSchemaErrors(schema, value, options) {
  const validateValue = new Ajv({ strict: false, validateFormats: false, ...options }).compile({
    ...schema,
    definitions,
  });
  return validateValue(value) ? [] : validateValue.errors;
}

function listResponseErrors({ method, result }) {
  return listSchemaErrors(getOperation(method).responses[result.ok ? 200 : 'default'].schema, result);
}

test("the requests, and the loopback Slack's responses, match Slack's OpenAPI document", async () => {
  const { slack, startWaitingRun, clickButton, waitForText } = await serveResponder();
  await clickButton((await startWaitingRun()).message, 'approve');
  await waitForText('The call succeeded.');
  const methods = [...new Set(slack.calls.map(({ method }) => method))];
  expect(methods).toEqual(['chat.postMessage', 'chat.update']);
  expect(new URL(slack.createTarget().baseUrl).pathname).toBe(basePath);

  for (const call of slack.calls) {
    const { parameters, consumes } = getOperation(call.method);
    const formParameters = parameters.filter((parameter) => parameter.in === 'formData');
    const formSchema = {
      type: 'object',
      additionalProperties: false,
      properties: Object.fromEntries(formParameters.map(({ name, type }) => [name, { type }])),
      required: formParameters.filter(({ required }) => required).map(({ name }) => name),
    };
    expect(consumes).toContain(call.headers['content-type']);
    expect(listSchemaErrors(formSchema, { ...call.parameters }, { coerceTypes: true })).toEqual([]);
    expect(listSchemaErrors(definitions.blocks, JSON.parse(call.parameters.blocks))).toEqual([]);
    expect(listResponseErrors(call)).toEqual([]);
  }

  // Slack has since merged `chat:write:bot` and `chat:write:user` into `chat:write`.
  const scopes = methods.flatMap((method) => getOperation(method).security[0].slackAuth);
  const manifest = parseYaml(readFileSync(getPackagePath('slack-app-manifest.yaml'), 'utf8'));
  expect(manifest.oauth_config.scopes).toEqual({
    bot: [...new Set(scopes.map((scope) => scope.replace(/:\w+$/, '')))],
  });
});

test("the loopback Slack's errors are those of Slack's OpenAPI document", async () => {
  const { slack } = await serveResponder();
  const authorization = `Bearer ${SLACK_ENV.SLACK_BOT}`;
  const invalidCalls = [
    ['chat.postMessage', {}, {}, 'not_authed'],
    ['chat.postMessage', { authorization: 'Bearer other' }, {}, 'invalid_auth'],
    ['chat.postMessage', { authorization }, { channel: 'G1' }, 'channel_not_found'],
    ['chat.postMessage', { authorization }, { text: '' }, 'no_text'],
    ['chat.update', { authorization }, { text: 'x'.repeat(4001) }, 'msg_too_long'],
    ['chat.update', { authorization }, { ts: '1700000000.999999' }, 'message_not_found'],
  ];
  for (const [method, headers, parameters, error] of invalidCalls) {
    const body = new URLSearchParams({ channel: CHANNEL, text: 'Text.', ...parameters });
    const result = await (
      await fetch(`${slack.createTarget().baseUrl}/${method}`, { method: 'POST', headers, body })
    ).json();
    expect(result).toEqual({ ok: false, error });
    expect(listResponseErrors({ method, result })).toEqual([]);
  }
});

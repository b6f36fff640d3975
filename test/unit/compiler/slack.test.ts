import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { compileFile, DefinitionError } from '../../../lib/compiler/index.ts';
import { createTempDirectory } from '../../support/files.ts';

const AGENT_FILE = `model: bedrock/us.anthropic.claude-sonnet-5
task: Go.
tools:
  isolate:
    type: http
    method: POST
    url: https://api.example.com/isolate
    approval:
      notify:
        - slack:
            channel: C123
            token: { secret: slack-bot }
            signingSecret: { secret: slack-signing }
            approvers: [U123]
`;

function compileText(text, options) {
  const stages = 'stages: { test: { secretPrefix: test/ } }';
  return compileFile(join(createTempDirectory({ 'a.yaml': text, 'stepagent.yaml': stages }), 'a.yaml'), options);
}

test.each([
  ['C123', '"#security"', /a\.yaml:11:.*"#security" is not a Slack channel id.*Copy the id/s],
  ['{ secret: slack-bot }', 'xoxb-1', /a\.yaml:12:.*secret/s],
  ['            signingSecret: { secret: slack-signing }\n', '', /a\.yaml:1[01]:.*signingSecret/s],
  ['[U123]', '[]', /a\.yaml:14:.*"approvers" is empty.*Copy member ID/s],
  ['[U123]', '[U123, "@operator"]', /a\.yaml:14:.*"@operator" is not a Slack user id.*Copy member ID/s],
  ['            approvers: [U123]\n', '', /a\.yaml:1[01]:.*approvers/s],
  ['[U123]', '[U123]\n            baseUrl: http://127.0.0.1/api', /a\.yaml:15:.*not an https URL.*allowPrivate/s],
  ['[U123]', '[U123]\n            aprovers: []', /a\.yaml:15:.*aprovers/s],
  ['[U123]', '[U123]\n          link: true', /a\.yaml:15:.*link/s],
  [/ {8}- slack:.*/s, '$&$&', /a\.yaml:16:.*channel C123 twice/s],
])('replacing %j with %j is reported with its line and suggestion', (original, replacement, expectedMessage) => {
  const compileDefinition = () => compileText(AGENT_FILE.replace(original, replacement));
  expect(compileDefinition).toThrow(DefinitionError);
  expect(compileDefinition).toThrow(expectedMessage);
});

test("a stage's secretPrefix applies to the token and the signing secret", () => {
  const [{ approval }] = compileText(AGENT_FILE, { stage: 'test' }).manifest.tools;
  expect(approval.notify[0].slack).toMatchObject({
    token: { secret: 'test/slack-bot' },
    signingSecret: { secret: 'test/slack-signing' },
  });
});

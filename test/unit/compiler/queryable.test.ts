import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { compileFile } from '../../../lib/compiler/index.ts';
import { createTempDirectory } from '../../support/files.ts';

const HTTP_KEYS = 'type: http, url: https://example.com/a, queryable: true';
const formatAgent = (keys) => `model: bedrock/us.anthropic.claude-sonnet-5\ntask: Go.\ntools:\n  a: { ${keys} }\n`;

test.each([
  [formatAgent(`${HTTP_KEYS}, method: POST`), /only to reads/],
  [formatAgent('type: calculator, queryable: true'), /too small/],
  [formatAgent(`${HTTP_KEYS}, parameters: { type: object, properties: { _query: {} } }`), /already has/],
  [`steps:\n  - id: a\n    tool:\n      { ${HTTP_KEYS} }\n`, /only to the tools of an agent/],
])('rejects a queryable that would have no effect: %#', (yaml, messagePattern) => {
  expect(() => compileFile(join(createTempDirectory({ 'a.yaml': yaml }), 'a.yaml'))).toThrow(
    expect.objectContaining({
      diagnostics: [expect.objectContaining({ line: 4, message: expect.stringMatching(messagePattern) })],
    }),
  );
});

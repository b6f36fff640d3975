import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { callTool, runAgent } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';
import { compileTool, getCompileErrorMessage, readPackageLog } from './compile-tool.ts';

const runCodeTool = (source, { file = 'tool.mjs', args = {}, files = {}, env, ...toolOptions } = {}) =>
  callTool({ type: 'code', file, ...toolOptions }, args, { files: { [file]: source, ...files }, env });
const runExpression = (expression, toolOptions) =>
  runCodeTool(`export const handler = async () => ${expression};`, toolOptions);

describe('JavaScript code tool execution', () => {
  test('bundles TypeScript with its imports and npm packages, and excludes its stdout from the result', async () => {
    const source = `\uFEFFimport double from 'double';\r
      import { label } from './label.js';\r
      export async function handler({ n }: { n: number }) { console.log('noise'); return { [label]: double(n) }; }`;
    const files = {
      'label.ts': 'export const label: string = "größe";',
      'node_modules/double/index.js': 'const os = require("os"); module.exports = (n) => os.EOL && __dirname && n * 2;',
    };
    const parameters = { properties: { n: { type: 'number' } } };
    expect(await runCodeTool(source, { file: 'tool.ts', files, parameters, args: { n: 21 } })).toMatchObject({
      status: 'ok',
      output: { größe: 42 },
    });
  });

  test('runs CommonJS, and does not wait for its pending timers', async () => {
    const source = 'setInterval(() => {}, 1000); exports.handler = () => require("node:path").basename("/a/b");';
    expect(await runCodeTool(source, { file: 'tool.js' })).toMatchObject({ status: 'ok', output: 'b' });
  });

  test('passes runId, callId, context and alert to the handler', async () => {
    const { result } = await runAgent(
      { tools: { who: { type: 'code', file: 'who.mjs', effect: 'read' } } },
      {
        files: { 'who.mjs': 'export const handler = (args, context) => context;' },
        context: { tenant: 'acme' },
        script: { replies: [{ calls: [{ tool: 'who', input: {} }] }, { text: 'done' }] },
      },
    );
    const [call] = result.steps[0].toolCalls;
    expect(call.output).toEqual({
      runId: result.runId,
      callId: call.id,
      context: { tenant: 'acme' },
      alert: null,
      incident: { id: result.runId, isNew: true, alerts: [] },
    });
  });

  test('sets variables and secrets before the module loads, and masks an echoed secret', async () => {
    const { output } = await callTool(
      { type: 'code', file: 'tool.mjs', env: { STAGE: 'prod', KEY: { secret: 'abuse-key' } } },
      {},
      {
        env: { ABUSE_KEY: 'hunter2-hunter2' },
        files: {
          'tool.mjs': `const { STAGE, KEY, ABUSE_KEY = null } = process.env;
            export const handler = () => ({ STAGE, KEY, length: KEY.length, ABUSE_KEY });`,
        },
      },
    );
    expect(output).toMatchObject({ STAGE: 'prod', length: 15, ABUSE_KEY: null });
    expect(JSON.stringify(output)).not.toContain('hunter2');
  });

  test('the wrapper masks a secret in console.log, writeSync and chunked output', () => {
    const source = `import { writeSync } from 'node:fs';
      export function handler() {
        const { KEY } = process.env;
        console.log('a %s', Buffer.from(KEY).toString('hex'));
        writeSync(2, Buffer.from('b ' + encodeURIComponent(KEY) + '\\n'));
        for (const chunk of ['c ', KEY.slice(0, 4), KEY.slice(4)]) process.stdout.write(chunk);
      }`;
    expect(readPackageLog('a.mjs', source, 'pä+ss/😀-9f8Qz')).toEqual(['a [secret]', 'b [secret]', 'c [secret]']);
  });

  test('returns null for undefined', async () => {
    expect(await runExpression('undefined')).toMatchObject({ status: 'ok', output: null });
  });

  test('converts non-JSON values to their conventional JSON form', async () => {
    const { output } = await runExpression(
      '[NaN, new Date(0), Buffer.from([255, 0]), 7n, 2n ** 64n, new Set([1]), new Map([["a", 1]])]',
    );
    expect(output).toEqual([null, '1970-01-01T00:00:00.000Z', '/wA=', 7, 2n ** 64n, [1], { a: 1 }]);
  });

  test.each([
    ['a circular reference', '{ const a = {}; a.a = a; return a; }', 'not JSON'],
    ['a promise that was not awaited', '({ rows: Promise.resolve(1) })', 'rows'],
    ['a 100 MB string', '"x".repeat(1e8)', '6 MB'],
    ['a 100 MB Buffer', 'Buffer.alloc(1e8)', '6 MB'],
  ])('a write that returns %s has status "unknown"', async (_, expression, reason) => {
    const { status, output } = await runExpression(expression);
    expect(status).toBe('unknown');
    expect(JSON.stringify(output)).toMatch(new RegExp(`code completed.*${reason}`));
  });

  test.each([
    [
      'throws',
      'export function handler() { throw new RangeError("no such id"); }',
      'unknown',
      'RangeError: no such id',
    ],
    ['throws an object', 'export function handler() { throw { code: 7 }; }', 'unknown', 'code: 7'],
    [
      'throws a ToolError',
      'export function handler() { throw Object.assign(new Error("no"), { name: "ToolError" }); }',
      'error',
      'ToolError: no',
    ],
    ['fails to load', 'null.x; export function handler() {}', 'error', 'failed to load'],
    ['exits', 'export function handler() { process.exit(0); }', 'unknown', 'without a result'],
    [
      'throws in a timer',
      'export const handler = () => new Promise(() => setTimeout(() => null.x));',
      'unknown',
      'exited',
    ],
  ])('a write that %s has the expected status and error message', async (_, source, status, message) => {
    const call = await runCodeTool(source);
    expect(call.status).toBe(status);
    expect(JSON.stringify(call.output)).toContain(message);
  });

  test('a write that exceeds its timeout has status "unknown"', async () => {
    expect(await runExpression('{ for (;;); }', { timeout: '1s' })).toMatchObject({ status: 'unknown' });
  });
});

describe('code tool compilation', () => {
  const handlerSource = 'export function handler() {}';

  test.each([
    [
      'a syntax error',
      { 'a.ts': 'import "./b.ts";\nexport function handler() {}', 'b.ts': '\n\nlet = = 1' },
      {},
      /b\.ts:3:/,
    ],
    [
      'a missing package',
      { 'a.ts': `\nimport '@acme/kit/x';\n${handlerSource}` },
      {},
      /a\.ts:2:.*npm install @acme\/kit`/s,
    ],
    ['no handler', { 'a.ts': 'export default () => 1;' }, {}, /does not export `handler`/],
    ['a missing file', {}, {}, /no file at .*a\.ts/],
    ['an unsupported language', { 'a.rb': '' }, { file: 'a.rb' }, /not JavaScript, TypeScript or Python/],
    ['dependencies for Node', { 'a.ts': handlerSource }, { dependencies: ['x'] }, /applies only to Python/],
    [
      'an invalid environment variable name',
      { 'a.ts': handlerSource },
      { env: { 'A-B': 'x' } },
      /is not a valid environment variable name/,
    ],
    [
      'a bucket name instead of an ARN',
      { 'a.ts': handlerSource },
      { permissions: [{ actions: ['s3:Get*'], resources: ['b'] }] },
      /not an ARN/,
    ],
    ['Python with no handler', { 'a.py': 'def main(): pass' }, { file: 'a.py' }, /does not define `handler`/],
    [
      'a missing requirements file',
      { 'a.py': 'def handler(): pass' },
      { file: 'a.py', dependencies: 'r.txt' },
      /no file at .*r\.txt/,
    ],
  ])('reports %s', (_, files, toolOptions, messagePattern) => {
    expect(getCompileErrorMessage({ type: 'code', file: 'a.ts', ...toolOptions }, files)).toMatch(messagePattern);
  });

  test('the function requirement has only the declared permissions, and the secret is a requirement of the tool', () => {
    const permissions = [{ actions: ['ec2:ModifyInstanceAttribute'], resources: ['*'] }];
    const { tool, requirement } = compileTool(
      { type: 'code', file: 'a.ts', permissions, memory: 256, timeout: '5s', env: { KEY: { secret: 'k' } } },
      { 'a.ts': handlerSource },
    );
    expect(requirement).toMatchObject({
      memoryMb: 256,
      timeoutMs: 5000,
      permissions: [{ kind: 'iam', ...permissions[0] }],
    });
    expect(tool.needs).toContainEqual({ kind: 'secret', name: 'k' });
  });

  test('the hash depends on the code, and not on its directory', () => {
    const computeAssetHash = (value) =>
      compileTool(
        { type: 'code', file: 'a.ts' },
        { 'a.ts': 'import b from "./b.cjs"; export const handler = () => b;', 'b.cjs': `module.exports = ${value};` },
      ).requirement.asset;
    expect(computeAssetHash(1)).toBe(computeAssetHash(1));
    expect(computeAssetHash(1)).not.toBe(computeAssetHash(2));
  });

  test.each([[['./kit[fast]']], [['kit @ file:kit']], ['requirements.txt']])(
    'an edit to the local Python dependency in %j changes the tool hashes, and the build artifacts of pip do not',
    (dependencies) => {
      const computeHashes = (files) => {
        const { tool, requirement } = compileTool(
          { type: 'code', file: 'a.py', dependencies },
          {
            'a.py': 'def handler(args): pass',
            'requirements.txt': '# Ours\n./kit # local\n',
            'kit/kit.py': 'A = 1',
            ...files,
          },
        );
        return [tool.definitionHash, requirement.asset];
      };
      const originalHashes = computeHashes({});
      expect(computeHashes({ 'kit/build/lib/kit.py': '', 'kit/kit.egg-info/PKG-INFO': '' })).toEqual(originalHashes);
      for (const hash of computeHashes({ 'kit/kit.py': 'A = 2' })) expect(originalHashes).not.toContain(hash);
    },
  );

  test('a Python package contains the sibling modules that the file imports, and no others', () => {
    const { asset } = compileTool(
      { type: 'code', file: 'a.py' },
      {
        'a.py': '\uFEFFimport os, b as bee\r\nfrom kit.deep import x\r\ndef handler(args): pass',
        'b.py': 'import importlib\nimportlib.import_module("c")',
        'c.py': 'import a',
        'kit/deep.py': '',
        'kit/data.json': '[]',
        'kit/.env': 'KEY=1',
        'other.py': '',
      },
    );
    const directory = createTempDirectory();
    asset.writeTo(directory, 'lambda');
    expect(readdirSync(join(directory, 'src'), { recursive: true }).sort()).toEqual([
      'a.py',
      'b.py',
      'c.py',
      'kit',
      'kit/data.json',
      'kit/deep.py',
    ]);
  });
});

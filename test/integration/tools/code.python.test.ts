import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { callTool } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';
import { compileTool, invokePackage, readPackageLog } from './compile-tool.ts';

const runPythonTool = (source, { file = 'tool.py', args = {}, files = {}, ...toolOptions } = {}) =>
  callTool({ type: 'code', file, ...toolOptions }, args, {
    files: { [file]: source, ...files },
    env: { PATH: process.env.PATH },
  });

test('runs a file with its sibling modules and environment variables, and excludes its stdout from the result', async () => {
  const source = `\uFEFFimport os\r\nfrom helper import double\r\nSTAGE = os.environ["STAGE"]\r
def handler(args, context):\r\n    print("noise")\r\n    return [double(args["text"]), STAGE, sorted(context)]\r\n`;
  const call = await runPythonTool(source, {
    file: 'isolate-host.py',
    files: { 'helper.py': 'def double(x): return x * 2' },
    env: { STAGE: 'prod' },
    parameters: { type: 'object', properties: { text: { type: 'string' } } },
    args: { text: 'é😀' },
  });
  expect(call).toMatchObject({
    status: 'ok',
    output: ['é😀é😀', 'prod', ['alert', 'callId', 'context', 'incident', 'runId']],
  });
});

test('supports an async handler with only the args parameter, and returns null for None', async () => {
  expect(await runPythonTool('async def handler(args): pass')).toMatchObject({ status: 'ok', output: null });
});

test('converts non-JSON values to their conventional JSON form', async () => {
  const { output } = await runPythonTool(`from datetime import *
from decimal import Decimal
def handler(args, context):
    return [float("nan"), datetime(2025, 1, 31, tzinfo=timezone.utc), b"\\xff\\0", Decimal("0.1"),
            Decimal("0.12345678901234567891"), 2**64, {1}, (2,), {3: True}]`);
  expect(output).toEqual([
    null,
    '2025-01-31T00:00:00+00:00',
    '/wA=',
    0.1,
    '0.12345678901234567891',
    2n ** 64n,
    [1],
    [2],
    { 3: true },
  ]);
});

test.each([
  ['raises', 'def handler(a, c): raise ValueError("no such id")', 'unknown', 'ValueError: no such id'],
  [
    'raises a ToolError',
    'class ToolError(Exception): pass\ndef handler(a, c): raise ToolError("no")',
    'error',
    'ToolError: no',
  ],
  ['has a syntax error', '\ndef handler(a, c) pass', 'error', 'failed to load.*tool.py, line 2'],
  ['imports a missing module', 'import absent_kit\ndef handler(a, c): pass', 'error', 'failed to load.*absent_kit'],
  ['exits', 'def handler(a, c): raise SystemExit(0)', 'unknown', 'without a result'],
  ['returns an object', 'def handler(a, c): return object()', 'unknown', 'code completed.*not JSON'],
  ['returns 100 MB', 'def handler(a, c): return "x" * 10**8', 'unknown', 'code completed.*6 MB'],
])('a write that %s has the expected status and error message', async (_, source, status, message) => {
  const call = await runPythonTool(source);
  expect(call.status).toBe(status);
  expect(JSON.stringify(call.output)).toMatch(new RegExp(message));
});

test('a secret is masked in the log', async () => {
  const source =
    'import os\ndef handler(a, c):\n  print("key", os.environ["KEY"])\n  raise Exception(os.environ["KEY"])';
  const { response, log } = await invokePackage({ file: 'a.py' }, { 'a.py': source }, { KEY: 'hunter2' });
  expect(log).toContain('key [secret]');
  expect(log + JSON.stringify(response)).not.toContain('hunter2');
});

test('the wrapper masks a secret in print, logging, os.write, child process and chunked output', () => {
  const source = `import json, logging, os, subprocess, sys
def handler(a, c):
  key = os.environ["KEY"]
  print("a", json.dumps(key))
  logging.warning("%s", key)
  os.write(2, b"b " + key.encode() + b"\\n")
  subprocess.run(["sh", "-c", 'echo "c $KEY"'])
  sys.stdout.write("d " + key[:4])
  sys.stdout.write(key[4:] + "\\n")`;
  expect(readPackageLog('a.py', source, 'pä+ss/😀-9f8Qz')).toEqual([
    'WARNING:root:[secret]',
    'a "[secret]"',
    'b [secret]',
    'c [secret]',
    'd [secret]',
  ]);
});

describe('dependencies', () => {
  const wheelDirectory = createTempDirectory();
  for (const tag of ['py3-none-any', 'cp315-cp315-manylinux_2_28_aarch64']) {
    const cwd = createTempDirectory({
      'kit.py': `TAG = "${tag}"`,
      'kit-1.0.dist-info/METADATA': 'Metadata-Version: 2.1\nName: kit\nVersion: 1.0\n',
      'kit-1.0.dist-info/WHEEL': `Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: ${tag}\n`,
      'kit-1.0.dist-info/RECORD': '',
    });
    execFileSync(
      'python3',
      ['-m', 'zipfile', '-c', join(wheelDirectory, `kit-1.0-${tag}.whl`), 'kit.py', 'kit-1.0.dist-info'],
      { cwd },
    );
  }
  const files = {
    'a.py': 'import kit\ndef handler(a, c): return kit.TAG',
    // The options are in the file, because pip does not inherit Jest's copy of the environment.
    'requirements.txt': `\uFEFF--no-index\r\n--find-links ${wheelDirectory}\r\n-r base.txt\r\n`,
  };
  const compileAsset = (base = 'kit==1.0') =>
    compileTool({ type: 'code', file: 'a.py', dependencies: 'requirements.txt' }, { ...files, 'base.txt': base }).asset;

  test('are installed for the local platform', async () => {
    const { response } = await invokePackage(
      { file: 'a.py', dependencies: [join(wheelDirectory, 'kit-1.0-py3-none-any.whl')] },
      files,
    );
    expect(response).toEqual({ result: 'py3-none-any' });
  });

  test("are installed for Lambda's platform", () => {
    const directory = createTempDirectory();
    compileAsset().writeTo(directory, 'lambda');
    expect(readFileSync(join(directory, 'kit.py'), 'utf8')).toContain('cp315-cp315-manylinux_2_28_aarch64');
  });

  test('change the asset hash, including those in a nested requirements file', () => {
    expect(compileAsset().hash).toBe(compileAsset().hash);
    expect(compileAsset().hash).not.toBe(compileAsset('kit==2.0').hash);
  });

  test('report a missing package in the installation error', () => {
    expect(() => compileAsset('kit==9').writeTo(createTempDirectory(), 'lambda')).toThrow(
      /Python 3.15 on Linux arm64.*kit==9/s,
    );
  });
});

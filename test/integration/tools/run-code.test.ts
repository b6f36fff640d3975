import { expect, test } from '@jest/globals';
import { callTool } from '../../support/agent.ts';
import { callToolsAfterFetch } from '../../support/fetched-result.ts';

const runCode = (code, toolOptions = {}) =>
  callTool({ type: 'run_code', ...toolOptions }, { code }, { input: { n: 4 } });

test.each([
  ['const twice = input.n * 2;\ntwice', 8],
  ['return await Promise.resolve(input)', { n: 4 }],
  ['(async () => 5)()', 5],
  ['[2n ** 64n, new Map([["a", new Set([1])]]), 0 / 0]', [18446744073709551616n, { a: [1] }, 'NaN']],
  ['let nothing', null],
  [
    'console.log.constructor("return [typeof process, typeof require, typeof fetch].join()")()',
    'undefined,undefined,undefined',
  ],
])('returns the value of %j', async (code, value) => {
  expect((await runCode(code)).output).toEqual({ value });
});

test('returns the console output and the saved files', async () => {
  const { output } = await runCode('console.log("bars:", [1]); saveFile("chart.svg", "<svg>é</svg>")');
  expect(output).toEqual({
    value: null,
    console: 'bars: [1]',
    files: [{ file: expect.any(String), name: 'chart.svg', mediaType: 'image/svg+xml', bytes: 13 }],
  });
});

test('reads the full output of an earlier call', async () => {
  const sourceSnippets = [
    'readResult("c1").reduce((sum, row) => sum + row.n, 0)',
    'readResult("c" + 1)',
    'readResult("c99")',
  ];
  const [sumCall, computedIdCall, missingIdCall] = await callToolsAfterFetch(
    '{"n":2}\n'.repeat(50_000),
    'run_code',
    sourceSnippets.map((code) => ({ code })),
  );
  expect(sumCall.output).toEqual({ value: 100_000 });
  expect(computedIdCall.output).toContain('Pass the id as a string literal');
  expect(missingIdCall.output).toContain('c1 (fetch)');
});

test.each([
  ['console.log("so far");\nnull.x', /Line 2: TypeError.*\nconsole: so far/],
  ['1;\n2;\nlet = = 3; return', /Line 3: SyntaxError/],
  ['await import("node:fs")', /could not load module/],
  ['new Promise(() => {})', /never settles/],
  ['saveFile("../chart.svg", "")', /Invalid file name/],
  ['for (let n = 0; ; n++) saveFile(n + ".txt", "")', /at most 10 files/],
  ['const f = () => f(); f()', /stack overflow/],
  ['JSON.parse("[".repeat(1e6))', /stack overflow/],
  ['const kept = []; for (;;) kept.push(new Uint8Array(1e6))', /out of memory/],
  ['let list; for (;;) list = [list]', /out of memory/],
])('fails %j with a descriptive error', async (code, message) => {
  const call = await runCode(code, { memory: 32, cpuTime: '20s' });
  expect(call).toMatchObject({ status: 'error', output: expect.stringMatching(message) });
});

test.each([
  'for (;;) try { for (;;); } catch {}',
  'for (;;) await 1',
  'Array(2 ** 32 - 1).indexOf(1)',
  '/(a+)+b/.test("a".repeat(60))',
  '({ toJSON() { for (;;); } })',
])('stops %j at its deadline', async (code) => {
  expect((await runCode(code, { cpuTime: '200ms' })).output).toContain('stopped after 200 ms');
});

test('shares no state between calls', async () => {
  await runCode('globalThis.kept = 1');
  expect((await runCode('typeof kept')).output).toEqual({ value: 'undefined' });
});

test('rejects more cpuTime than the timeout allows', async () => {
  await expect(runCode('1', { cpuTime: '1m' })).rejects.toThrow('exceeds timeout');
});

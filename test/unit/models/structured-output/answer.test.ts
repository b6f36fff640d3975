import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parseJson } from '../../../../lib/core/util/json.ts';
import { parseAnswer } from '../../../../lib/models/structured-output/answer.ts';

const verdictSchema = { type: 'object', properties: { verdict: { enum: ['bad', 'fine'] } }, required: ['verdict'] };
const BAD_VERDICT_JSON = '{"verdict":"bad"}';
const FINE_VERDICT_JSON = '{"verdict":"fine"}';
const wrapInCodeFence = (text) => `\`\`\`json\n${text}\n\`\`\``;
const createExpectedRejection = (pattern) => ({ errors: [expect.stringMatching(pattern)] });

test.each([
  `\ufeff ${BAD_VERDICT_JSON}\r\n`,
  wrapInCodeFence(BAD_VERDICT_JSON),
  `It's {probably} this [1], see [the log](x):\n${wrapInCodeFence(BAD_VERDICT_JSON)}\nAnything else?`,
  `Scores lie in [0, 5).\n${wrapInCodeFence(BAD_VERDICT_JSON)}`,
  `The tool said {"score":9}, so: ${BAD_VERDICT_JSON}`,
  `${BAD_VERDICT_JSON} Again: { "verdict": "bad" }`,
  `<think>Maybe ${FINE_VERDICT_JSON} or {"</think>${BAD_VERDICT_JSON}`,
  `Well. <thinking>${FINE_VERDICT_JSON}</thinking>${BAD_VERDICT_JSON}`,
  `Maybe ${FINE_VERDICT_JSON} or [</think>${BAD_VERDICT_JSON}`,
  "{verdict: 'bad', // sure\n}",
  '{“verdict”: “bad”}',
  `{"output":${BAD_VERDICT_JSON}}`,
  `{"output":{"output":${BAD_VERDICT_JSON}}}`,
  `{"verdict":${BAD_VERDICT_JSON}}`,
])('finds the answer in %j', (reply) => {
  expect(parseAnswer(reply, verdictSchema)).toEqual({ output: { verdict: 'bad' } });
});

test.each([
  ['', /empty/],
  [`<think>${BAD_VERDICT_JSON}`, /no JSON/],
  ['It is bad, I think.', /no JSON/],
  [`${BAD_VERDICT_JSON} or ${FINE_VERDICT_JSON}`, /several different/],
  ['{"verdict":"bad"', /not complete/],
  [`{"earlier":${BAD_VERDICT_JSON},"verdict":"fi`, /not complete/],
  [`{"a":1}, "earlier": ${BAD_VERDICT_JSON}}`, /not complete/],
  ['{verdict: bad}', /not complete/],
  ['{"verdict":"bad","why":}', /not complete/],
  ['{"verdict":"bad","why":[1, ...]}', /not complete/],
  [`{"verdict":"odd","earlier":${BAD_VERDICT_JSON}}`, /^verdict: must be one of/],
  ['{"output":{"verdict":"odd"}}', /^verdict: must be one of/],
  [`{"error":${BAD_VERDICT_JSON}}`, /verdict: is required/],
  [`[${BAD_VERDICT_JSON},${FINE_VERDICT_JSON}]`, /must be object/],
])('rejects %j', (reply, error) => {
  expect(parseAnswer(reply, verdictSchema)).toEqual(createExpectedRejection(error));
});

const listSchema = { type: 'array', items: { type: 'integer' } };
const optionalSchema = { properties: { a: { type: 'integer' } } };

test.each([
  [listSchema, 'None:\n[]', []],
  [listSchema, 'As [1] says: [4, 5]', [4, 5]],
  [listSchema, '{"items":[4]}', [4]],
  [optionalSchema, '{"output":{"a":1}}', { a: 1 }],
  [optionalSchema, 'Of [1, 2] I take {"a":1}', { a: 1 }],
  [{ type: 'string' }, 'Use {"a":1} here.', 'Use {"a":1} here.'],
  [{ type: 'string' }, '"quoted"', 'quoted'],
  [{ type: 'string' }, '42', '42'],
  [{ enum: ['yes', 'no'] }, 'yes\n', 'yes'],
  [{ type: 'string' }, 'One.\n</think>\nTwo.', 'One.\n</think>\nTwo.'],
  [{ enum: ['yes', 'no'] }, '{"answer":"no"}', 'no'],
  [{ type: 'number' }, wrapInCodeFence('0'), 0],
  [{ ...verdictSchema, nullable: true }, 'null', null],
])('with the schema %j, parses the reply %j', (schema, reply, output) => {
  expect(parseAnswer(reply, schema)).toEqual({ output });
});

test('rejects brackets in prose, and a valid value nested in an invalid answer', () => {
  expect(parseAnswer('- [ ] look at it [2]', listSchema)).toEqual(createExpectedRejection(/no JSON/));
  expect(parseAnswer('[see above]', { type: 'array' })).toEqual(createExpectedRejection(/not complete/));
  const node = { properties: { name: { type: 'string' }, child: { $ref: '#' } }, required: ['name'] };
  expect(parseAnswer('{"child":{"name":"a"}}', node)).toEqual(createExpectedRejection(/name: is required/));
});

test.each(['{', '[', '{"', '["\\', '[/*', '[“', "['", '<think>', '```', '[[]]', '{"a":1,}', '[1,', '[ ', '`'])(
  'rejects 1,000,000 characters of repeated %j',
  (fragment) => {
    expect(parseAnswer(fragment.repeat(1e6 / fragment.length), verdictSchema)).toHaveProperty('errors');
  },
);

test('an answer that exceeds the depth limit or the length limit is rejected', () => {
  expect(parseAnswer('['.repeat(1e5) + ']'.repeat(1e5), { type: 'array' })).toEqual(
    createExpectedRejection(/100 levels/),
  );
  expect(parseAnswer('a'.repeat(2_000_001), { type: 'string' })).toEqual(createExpectedRejection(/longer than/));
});

const specialStrings = fc.constantFrom('```', '</think>', '<think>', '"}', '\\', '//', "'", '\n```\n', '“');
const jsonArbitrary = fc
  .tuple(fc.oneof(fc.jsonValue(), specialStrings), fc.constantFrom(0, 2))
  .map(([data, indent]) => JSON.stringify({ data, verdict: 'bad' }, null, indent));
const proseArbitrary = fc.stringMatching(/^[a-zA-Z .!?'\n]*$/);

test('extracts any answer from any surrounding prose', () => {
  const property = fc.property(
    jsonArbitrary,
    proseArbitrary,
    proseArbitrary,
    fc.boolean(),
    (text, precedingText, followingText, isFenced) => {
      const reply = precedingText + (isFenced ? `\n${wrapInCodeFence(text)}\n` : text) + followingText;
      expect(parseAnswer(reply, verdictSchema)).toEqual({ output: parseJson(text) });
    },
  );
  fc.assert(property, { seed: 3, numRuns: 500 });
});

test('rejects a truncated answer and every value nested in it', () => {
  const property = fc.property(jsonArbitrary, fc.nat(), (text, offset) => {
    expect(parseAnswer(text.slice(0, offset % text.length), { type: ['object', 'array'] })).toHaveProperty('errors');
  });
  fc.assert(property, { seed: 4, numRuns: 500 });
});

test.each([
  ['7615917337495251231', 'string', '7615917337495251231'],
  ['7615917337495251231', 'integer', 7615917337495251231n],
  ['"7615917337495251231",', 'integer', 7615917337495251231n],
  ['"[1]"', 'array', [1]],
  ['null', 'integer', undefined],
])('%s for a property of type %s is conformed', (text, type, id) => {
  expect(parseAnswer(`{"id": ${text}}`, { type: 'object', properties: { id: { type } } })).toEqual({ output: { id } });
});

test.each([
  String.raw`{"path":"C:\Windows\System32\cmd.exe"}`,
  String.raw`{"path":"C:\Users\tom\notes.txt"}`,
  String.raw`{path:'CORP\dana'}`,
  String.raw`{“path”:“\d+\.”}`,
  String.raw`{"path":"it\'s"}`,
  String.raw`{"path":"C:\users"}`,
  String.raw`{"path":"C:\temp\"}`,
])('rejects the invalid escape in %s', (reply) => {
  expect(parseAnswer(reply, { type: 'object' })).toEqual(createExpectedRejection(/each backslash/));
});

test.each([
  String.raw`C:\temp\new`,
  String.raw`C:\temp`,
  String.raw`d:\new folder\report 2.docx`,
  String.raw`E:\backup`,
  String.raw`C:\\Users\tom\\notes.txt`,
  String.raw`C:\\Users\nick\\a.txt`,
  String.raw`\\fs01\reports\new`,
  String.raw`\\\\nas.corp.example\files`,
  String.raw`del /q C:\tools\run.exe`,
  String.raw`dir C:\temp`,
  String.raw`CORP\bob`,
  String.raw`EU-WEST\r.diaz`,
  String.raw`The dropper wrote to \"D:\files\" twice: see the log.`,
])('rejects the unescaped Windows path in the valid JSON string "%s"', (text) => {
  expect(parseAnswer(`{"hosts":[{"path":"${text}"}]}`, { type: 'object' })).toEqual(
    createExpectedRejection(/^hosts\[0\]\.path: has a Windows path/),
  );
  expect(parseAnswer(`"${text}"`, { type: 'string' })).toEqual(createExpectedRejection(/Windows path/));
  expect(parseAnswer(`{"${text}":1}`, { type: 'object' })).toEqual(createExpectedRejection(/Windows path/));
});

test.each([
  'C:\\temp\\new',
  '\\\\fs01\\reports\\new',
  'C:\\temp\n',
  'C:\\a\nC:\\b',
  'C:\\logs\na.log\nb.log',
  'C:\\a.exe\tmalicious',
  'C:\\Windows\r\nis the system directory',
  'C:\t120 GB\nD:\t80 GB',
  'C:\tfull\nD:\tok',
  'Q:\nwhy?\nA:\nbecause',
  'A:\nyes',
  'x:\nfoo',
  'c:\n  - one',
  'Plan C:\nrestart nginx.service',
  'Option D:\tretry',
  'try:\n\trun()\nexcept E:\n\tpass',
  '\\section{One}\ntext',
  '\\item\nfirst point.',
])('accepts the string %j', (text) => {
  expect(parseAnswer(JSON.stringify({ text }), { type: 'object' })).toEqual({ output: { text } });
});

test('plain text is not checked for unescaped paths', () => {
  expect(parseAnswer('C:\tfull', { type: 'string' })).toEqual({ output: 'C:\tfull' });
});

test.each([
  [String.raw`{path:'it\'s "C:\\temp"',}`, String.raw`it's "C:\temp"`],
  ['{"path":"a\n\tb",}', 'a\n\tb'],
  ['{“path”:“say "a", b”}', 'say "a", b'],
])('repairs %j without changing its string', (reply, path) => {
  expect(parseAnswer(reply, { type: 'object' })).toEqual({ output: { path } });
});

test('a repair preserves the content of any string', () => {
  const unit = fc.oneof(specialStrings, fc.constantFrom('”', '‘', '&quot;', ',]', ' + ', '/*', '\u00a0', 'None', '😀'));
  const property = fc.property(fc.string({ unit }), (text) => {
    const reply = `{ text: ${JSON.stringify(text)}, /* a comment */ }`;
    expect(parseAnswer(reply, { type: 'object' })).toEqual({ output: { text } });
  });
  fc.assert(property, { seed: 5, numRuns: 500 });
});

import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Type } from 'typebox';
import { parseData, readDataFile } from '../../../lib/compiler/index.ts';
import { readValidatedFile } from '../../../lib/compiler/parse/source.ts';
import { createTempDirectory } from '../../support/files.ts';

const parseText = (text, name) => parseData(Buffer.from(text), name);

test('parseData equals JSON.parse for arbitrary JSON', () => {
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: 'binary' }), (value) => {
      const text = JSON.stringify(
        value,
        (_, item) => (typeof item === 'number' && Math.abs(item) > 2 ** 52 ? 0 : item),
        1,
      );
      expect(parseText(text, 'a.json')).toEqual(JSON.parse(text));
    }),
    { seed: 2027, numRuns: 300 },
  );
});

test('ignores a byte order mark and normalizes CRLF', () => {
  expect(parseText('\ufeffa: |\r\n  x\r\n  y\r\n', 'a.yaml')).toEqual({ a: 'x\ny\n' });
  expect(parseText('\ufeff{\r\n"a": 1}', 'stdin')).toEqual({ a: 1 });
});

test('parses numbers without losing digits', () => {
  expect(parseText('[9007199254740993, 9007199254740991, 1e999]', 'a.json')).toEqual([
    9007199254740993n,
    2 ** 53 - 1,
    '1e999',
  ]);
  expect(
    parseText('007: [012345678901, +15551234567, 0x1F, 12345678901234567890, 0.50, 0, no, 2027-01-02]', 'a.yaml'),
  ).toEqual({
    '007': ['012345678901', '+15551234567', '0x1F', 12345678901234567890n, 0.5, 0, 'no', '2027-01-02'],
  });
});

test('resolves anchors and merge keys', () => {
  expect(parseText('a: &a { x: 1, y: 1 }\nb: { y: 2, <<: *a }', 'a.yaml').b).toEqual({ x: 1, y: 2 });
});

const aliasExpansionYaml = Array.from(
  { length: 12 },
  (_, index) => `a${index}: &a${index} [${Array(9).fill(index ? `*a${index - 1}` : 'x')}]`,
).join('\n');

test.each([
  ['a.json:3:1: This is not valid JSON: expected a key', '{\n"a": 1,\n}', 'a.json'],
  ['a.json:1:2: This is not valid JSON: expected a key in double quotes', "{'a': 1}", 'a.json'],
  ['a.json:2:6: This is not valid JSON: expected a value, but found "True"', '{\n"a": True}', 'a.json'],
  ['a.json:1:9: This is not valid JSON: expected a closing quote', '{"a": "C\\Users"}', 'a.json'],
  ['a.json:2:1: This is not valid JSON: expected the end', '{}\n{}', 'a.json'],
  ['a.json:1:10: Duplicate key "a"', '{"a": 1, "a": 2}', 'a.json'],
  ['a.yaml:2:1: Duplicate key "a"', 'a: 1\na: 2', 'a.yaml'],
  ['a.yaml:2:1: This line is indented with a tab', 'a:\n\tb: 1', 'a.yaml'],
  ['starts with {{ as a map', 'a: {{input}} and more', 'a.yaml'],
  ['put the entire value in quotes', 'a: Is it so: yes', 'a.yaml'],
  ['starts a comment', 'a: See ticket #123', 'a.yaml'],
  ['a.yaml:1:1: This line has a no-break space', 'a:\u00a01\nb: 2', 'a.yaml'],
  ['a.yaml:2:1: This line has a no-break space', 'a:\n\u00a0\u00a0b: 2', 'a.yaml'],
  ['Markdown fence', '```yaml\na: 1\n```', 'a.yaml'],
  ['Remove the tag', 'a: !Ref b', 'a.yaml'],
  ['A second YAML document', 'a: 1\n---\na: 2', 'a.yaml'],
  ['the anchor &a is undefined or circular', 'a: &a [*a]', 'a.yaml'],
  ['aliases expand', aliasExpansionYaml, 'a.yaml'],
  ['JSON', '{"a": 01}', 'a.json'],
  ['100 levels', '['.repeat(100_000), 'a.json'],
  ['100 levels', `${'['.repeat(20_000)}${']'.repeat(20_000)}`, 'a.yaml'],
  ['100 levels', '- '.repeat(20_000), 'a.yaml'],
  ['larger than 5 MB', ' '.repeat(6_000_000), 'a.json'],
  ['not UTF-8', Buffer.from('a: é', 'latin1'), 'a.yaml'],
  ['empty', '\n', 'a.json'],
])('rejects invalid input with: %s', (message, text, name) => {
  expect(() => parseText(text, name)).toThrow(message);
});

test('reports the path of a missing file', () => {
  expect(() => readDataFile(join(createTempDirectory(), 'a.json'))).toThrow('a.json: There is no such file');
});

test('readValidatedFile validates a file against a schema', () => {
  const schema = Type.Object({ replies: Type.Array(Type.Object({ text: Type.Optional(Type.String()) })) });
  const directory = createTempDirectory({
    'good.yaml': 'replies: [{ text: a }]',
    'bad.yaml': 'replies:\n  - text: a\n  - txet: b',
  });
  expect(readValidatedFile(join(directory, 'good.yaml'), schema)).toEqual({ replies: [{ text: 'a' }] });
  expect(() => readValidatedFile(join(directory, 'bad.yaml'), schema)).toThrow(/bad.yaml:3:5: .*Did you mean "text"/);
});

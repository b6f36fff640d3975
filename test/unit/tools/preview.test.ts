import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { buildPreview } from '../../../lib/tools/preview.ts';

const rows = Array.from({ length: 500 }, (_, index) => ({ n: index, request: { uri: `/page/${index}` }, tags: ['a'] }));
const renderPreview = (output, maxChars = 600) => buildPreview(output, { id: 'c3', maxChars });

test.each([
  ['JSON', rows],
  ['JSON', JSON.stringify(rows, null, 2)],
  ['JSON Lines', `\ufeff${rows.map((row) => JSON.stringify(row)).join('\r\n')}\r\n`],
])('shows the size, shape and first rows of %s', (format, output) => {
  const [heading, shape, firstRow] = renderPreview(output).split('\n');
  expect(heading).toMatch(new RegExp(`${format}, 500 rows, \\d+ characters.*analyse_tool_result with id "c3"`));
  expect(shape).toBe('Shape: [500 × {n, request: {uri}, tags: […]}]');
  expect(JSON.parse(firstRow)).toEqual(rows[0]);
});

test('shows short fields that follow a long one', () => {
  const previewText = renderPreview({ rows, nextToken: 'abc' });
  expect(previewText).toContain('rows: [{"n":0,');
  expect(previewText).toContain('nextToken: "abc"');
});

test('shows the line count and start of text', () => {
  expect(renderPreview('[info] started\n'.repeat(1000))).toMatch(
    /text, 1000 line.*15000 characters.*\n\[info\] started/,
  );
});

test.each([
  ['one line', 'x'.repeat(25e6)],
  ['lines of malformed JSON', '{x\n'.repeat(8e6)],
  ['deep nesting', '['.repeat(1e5) + ']'.repeat(1e5)],
  ['many keys', Object.fromEntries(Array.from({ length: 1e5 }, (_, index) => [`key-${index}`, index]))],
])('does not exceed maxChars for %s', (_name, output) => {
  expect(renderPreview(output, 300).length).toBeLessThanOrEqual(300);
});

test('is within maxChars, includes the call id, is well-formed Unicode and is deterministic', () => {
  const textArbitrary = fc.string({ unit: fc.constantFrom('😀', 'a', '\n', '"'), size: 'large', minLength: 1 });
  const valueArbitrary = fc.oneof(
    fc.jsonValue(),
    textArbitrary,
    fc.dictionary(textArbitrary, textArbitrary, { maxKeys: 4 }),
  );
  const outputArbitrary = fc.array(valueArbitrary, { minLength: 1, maxLength: 5 }).chain((values) => {
    const repeatedValues = Array(40).fill(values).flat();
    return fc.constantFrom(
      repeatedValues,
      { ...repeatedValues },
      repeatedValues.map((row) => JSON.stringify([row])).join('\n'),
      '😀'.repeat(5000),
    );
  });
  fc.assert(
    fc.property(outputArbitrary, fc.integer({ min: 300, max: 8000 }), (output, maxChars) => {
      const previewText = renderPreview(output, maxChars);
      expect(previewText.length).toBeLessThanOrEqual(maxChars);
      expect(previewText).toContain('analyse_tool_result with id "c3"');
      expect(previewText.isWellFormed()).toBe(true);
      expect(renderPreview(structuredClone(output), maxChars)).toBe(previewText);
    }),
    { seed: 3, numRuns: 200 },
  );
});

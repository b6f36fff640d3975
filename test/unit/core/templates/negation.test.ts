import { expect, test } from '@jest/globals';
import { evaluateQuery } from '../../../../lib/core/templates/query.ts';

const data = { a: { on: true, off: false, list: [{ n: 1 }], nested: { off: false } } };

test.each([
  ['!a.on', false],
  ['!a.off', true],
  ['!a.missing', true],
  ['!a.nested.off', true],
  ['!!a.on', true],
  ['!a.list[0].n', false],
  ['!a.list[?n == `2`]', true],
  ['!a.list[].n', false],
  ['!a.off && !a.nested.off', true],
  ['a.list[?!missing.n].n', [1]],
])('%s negates the whole path, and evaluates to %j', (expression, expectedValue) => {
  expect(evaluateQuery(expression, data)).toEqual(expectedValue);
});

import { expect, test } from '@jest/globals';
import { formatCsv } from '../../../../lib/core/util/csv-writer.ts';

test.each([
  ['=1+1', "'=1+1"],
  ['+1', "'+1"],
  ['-1', "'-1"],
  ['@SUM(A1)', "'@SUM(A1)"],
  [' =1', "' =1"],
  ['＝1', "'＝1"],
  ['\t=1', `"'\t=1"`],
  ['a;=1', '"a;=1"'],
  ['a,"b"\nc', '"a,""b""\nc"'],
  ['012345678901', "'012345678901"],
  ['12e345', "'12e345"],
  ['192.0.2.1', '192.0.2.1'],
  ['2027-01-31', '2027-01-31'],
  [-1.5, '-1.5'],
  [null, ''],
])('the cell %j is written as %j', (cell, expectedText) => {
  expect(formatCsv([[cell, 'next']])).toBe(`${expectedText},next\r\n`);
});

import { expect, test } from '@jest/globals';
import { createPassageMasker } from '../../../lib/retrieval/knowledge/mask-passages.ts';
import { splitDocument } from '../../../lib/retrieval/knowledge/passages.ts';

function maskPassages(name, text) {
  const { passages } = splitDocument(name, { text });
  const maskPassage = createPassageMasker(name, passages, ['SSN']);
  return passages.map((_, index) => maskPassage(index));
}

const createRows = (count, formatRow) =>
  Array.from({ length: count }, (_, index) => formatRow(`078-05-${1000 + index}`)).join('\n');

test.each([
  ['CSV', 'a.csv', 'name,ssn,city', 300, (ssn) => `Ann,${ssn},Oslo`],
  ['CSV with CRLF', 'a.csv', 'city,ssn\r', 300, (ssn) => `Oslo,${ssn}\r`],
  ['TSV with an empty first column', 'a.tsv', 'name\tssn\tcity', 300, (ssn) => `\t${ssn}\tOslo`],
  ['rows longer than a passage', 'a.csv', 'notes,ssn,city', 5, (ssn) => `${'word '.repeat(600)}end,${ssn},Oslo`],
  ['a sheet', 'a.xlsx', '[Sheet Staff]\nssn,city', 300, (ssn) => `${ssn},Oslo`],
  ['a Markdown table', 'a.md', '# Staff\n\n| ssn | city |\n|---|---|', 300, (ssn) => `| ${ssn} | Oslo |`],
  ['a value that recurs in its row', 'a.csv', 'ssn,notes', 1, (ssn) => `${ssn},Oslo office checked ${ssn}`],
])('masks a column in every passage of %s', (_, name, header, rowCount, formatRow) => {
  const text = maskPassages(name, `${header}\n${createRows(rowCount, formatRow)}`).join('\n');
  expect(text).not.toContain('078-05');
  expect(text.match(/Oslo/g)).toHaveLength(rowCount);
});

test('withholds every passage of a PDF in which a redacted field may be a column', () => {
  const texts = maskPassages('a.pdf', `[Page 1]\nName SSN\n${createRows(300, (ssn) => `Ann ${ssn}`)}`);
  expect([...new Set(texts)]).toEqual([expect.stringMatching(/^\[Withheld: `redact` lists "SSN"/)]);
});

test('returns a PDF that mentions a redacted field only in a sentence', () => {
  expect(maskPassages('a.pdf', 'Never ask for the SSN.')).toEqual(['Never ask for the SSN.']);
});

import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { extractKeywords } from '../../../../lib/retrieval/search/keywords.ts';
import { rankEntries } from '../../../../lib/retrieval/search/rank.ts';
import { splitIntoChunks } from '../../../../lib/retrieval/search/split.ts';
import { quantizeVector } from '../../../../lib/retrieval/search/vectors.ts';

const createEntry = (text, vector) => ({
  text,
  keywords: extractKeywords(text),
  vector: vector && quantizeVector(vector),
});
const searchTexts = (entries, text, vector) =>
  rankEntries(entries, { text, vector: vector && quantizeVector(vector) }).map((entry) => entry.text);

test.each([
  ['10.0.0.1', 'Traffic from 10.0.0.1:443.', 'Traffic from 10.0.0.15'],
  ['10.0.0.0', 'The range 10.0.0.0/16', 'The range 10.0.1.0/24'],
  ['2001:db8::1', 'From 2001:DB8::1', 'From fe80::2'],
  ['0abc123', 'arn:aws:ec2:us-east-1:123456789012:instance/i-0abc123', 'i-0abc124'],
  ['unauthorized access', 'UnauthorizedAccess:EC2/SSHBruteForce', 'Recon:EC2/Portscan'],
  ['cafe zurich', 'Café in ZÜRICH', 'Bar in Bern'],
  ['Café'.normalize('NFD'), 'café', 'cave'],
  ['STRASSE', 'Straße', 'Weg'],
  ['rotating keys', 'Rotate the key', 'The door'],
  ['退款', '我们的退款政策是三十天', '我们的送货时间'],
  ['パスワード', 'ﾊﾟｽﾜｰﾄﾞを再設定する', '住所を変更する'],
  ['환불', '환불은 언제 되나요', '배송 조회'],
  ['vpn', '请连接VPN服务器', '请连接服务器'],
])('the query %s matches "%s" and not "%s"', (query, expectedText, unmatchedText) => {
  expect(searchTexts([createEntry(unmatchedText), createEntry(expectedText)], query)).toEqual([expectedText]);
});

test('an exact id match ranks above a match of its parts', () => {
  expect(searchTexts([createEntry('db-prod-2'), createEntry('prod-db-2')], 'prod-db-2')).toEqual([
    'prod-db-2',
    'db-prod-2',
  ]);
});

test('a rare term scores higher than a common term', () => {
  expect(
    searchTexts([createEntry('disk full'), createEntry('disk slow'), createEntry('kernel panic')], 'disk kernel')[0],
  ).toBe('kernel panic');
});

test('semantic search finds an entry with no shared term, and a match on both scores ranks first', () => {
  const entries = [createEntry('puppy', [0, 1]), createEntry('automobile', [1, 0.1]), createEntry('car', [1, 0.2])];
  expect(searchTexts(entries, 'car', [1, 0])).toEqual(['car', 'automobile']);
});

test('an entry with no vector, or a vector of another length, can rank first by its keyword score', () => {
  const otherEntries = [createEntry('automobile', [1, 0]), createEntry('puppy', [0.1, 1])];
  expect(searchTexts([...otherEntries, createEntry('car')], 'car', [1, 0])[0]).toBe('car');
  expect(searchTexts([createEntry('van', [1, 0, 0])], 'car', [1, 0])).toEqual([]);
});

test('splitIntoChunks drops only whitespace, and splits no surrogate pair', () => {
  const text = fc.array(fc.constantFrom('word', ' ', '\n', '\n\n# H\n', '. ', '😀', '漢'), { size: 'large' });
  fc.assert(
    fc.property(text, fc.integer({ min: 12, max: 80 }), (parts, maxChars) => {
      const fullText = parts.join('');
      const chunks = splitIntoChunks(fullText, maxChars);
      expect(chunks.flatMap((chunk) => chunk.text.match(/\S/gu))).toEqual(fullText.match(/\S/gu) ?? []);
      expect(
        chunks.filter((chunk) => chunk.text.length > maxChars || !fullText.startsWith(chunk.text, chunk.start)),
      ).toEqual([]);
    }),
  );
});

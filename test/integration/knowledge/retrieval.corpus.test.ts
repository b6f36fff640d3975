import { expect, test } from '@jest/globals';
import { createTempDirectory } from '../../support/files.ts';
import { scoreScifact } from '../../support/scifact.ts';

test('keyword search reaches an nDCG@10 of 0.67 on SciFact', async () => {
  const { fileCount, queryCount, ndcg } = await scoreScifact(createTempDirectory());
  expect({ fileCount, queryCount }).toEqual({ fileCount: 5183, queryCount: 300 });
  expect(ndcg).toBeGreaterThanOrEqual(0.67);
}, 180_000);

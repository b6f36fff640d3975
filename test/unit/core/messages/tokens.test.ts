import { expect, test } from '@jest/globals';
import { estimateBilledTokens, estimateTextTokens } from '../../../../lib/core/messages/tokens.ts';

test.each([
  ['host', 200, 200],
  ['主机，。', 600, 600],
  ['のサーバ', 600, 600],
  ['서버장애', 600, 600],
  ['ab主机', 400, 400],
  ['узел', 200, 400],
])('175 copies of %j take %d context tokens and %d billed tokens', (word, contextTokens, billedTokens) => {
  const text = word.repeat(175);
  expect([estimateTextTokens(text), estimateBilledTokens(text)]).toEqual([contextTokens, billedTokens]);
});

import { expect, test } from '@jest/globals';
import { createUserMessage } from '../../../../lib/core/messages/messages.ts';
import { estimateMessageTokens } from '../../../../lib/engine/lifecycle/context-window.ts';
import { fitTurns } from '../../../../lib/engine/lifecycle/fit-turns.ts';

const MAX_TOKENS = 4000;
const LONG_TEXT = `Start ${'😀 filler '.repeat(10_000)} end?`;

const createReply = (...parts) => ({ role: 'assistant', model: '', parts });
const createAnswer = (text) => createReply({ type: 'text', text });
const createRound = (input, text) => [
  createReply({ type: 'call', id: 'id', name: 'get', input }),
  { role: 'tool', results: [{ text, isError: false }] },
];
const createTurn = (text, ...rounds) => [createUserMessage(text), ...rounds.flat(), createAnswer('The answer.')];
const file = { type: 'file', name: 'scan.pdf', mediaType: 'application/pdf', blob: 'key', tokens: 50_000 };

test.each([
  ['message', createTurn(LONG_TEXT), /Start .*characters omitted.* end\?/],
  ['result', createTurn('Go.', createRound({}, LONG_TEXT)), /Start .*characters omitted.* end\?/],
  ['argument list', createTurn('Go.', createRound({ ids: Array(50_000).fill(1) }, 'Saved.')), /ids.*omitted.*Saved/],
  ['attachment', [createUserMessage('Read it.', [file]), createAnswer('The answer.')], /Read it.*scan.pdf was omitted/],
  ['list of calls', createTurn('Go.', ...Array(500).fill(createRound({}, 'A result.'))), /Go\..*omitted.*A result/],
])('a turn with an oversized %s is shortened, and the others are unchanged', (_kind, oversizedTurn, pattern) => {
  const [firstTurn, lastTurn] = [createTurn('First.'), createTurn('Last.')];
  const fittedTurns = fitTurns([firstTurn, oversizedTurn, lastTurn], MAX_TOKENS);
  expect(fittedTurns).toEqual([firstTurn, expect.anything(), lastTurn]);
  expect(estimateMessageTokens(fittedTurns.flat())).toBeLessThanOrEqual(MAX_TOKENS);
  expect(JSON.stringify(fittedTurns[1])).toMatch(pattern);
  expect(JSON.stringify(fittedTurns[1])).not.toMatch(/\\ud[89a-f]/);
  expect(fittedTurns[1].map(({ role }) => role).join(' ')).toMatch(/^user (assistant tool )*assistant$/);
  expect(fittedTurns[1].at(-1)).toEqual(createAnswer('The answer.'));
});

test.each([1, 3, 12])('%i oversized turns share the remaining tokens', (turnCount) => {
  const turns = [createTurn('First.'), ...Array(turnCount).fill(createTurn(LONG_TEXT))];
  const fittedTurns = fitTurns(turns, MAX_TOKENS);
  expect([fittedTurns.length, fittedTurns[0]]).toEqual([turnCount + 1, turns[0]]);
  expect(estimateMessageTokens(fittedTurns.flat())).toBeLessThanOrEqual(MAX_TOKENS);
  expect(estimateMessageTokens(fittedTurns.flat())).toBeGreaterThan(MAX_TOKENS * 0.95);
});

test('a large turn is unchanged if all turns fit', () => {
  const turns = [createTurn('First.'), createTurn('x'.repeat(13_000))];
  expect(fitTurns(turns, MAX_TOKENS)).toEqual(turns);
});

test('the oldest turns are omitted entirely if none is oversized', () => {
  const turns = [...'abcde'].map((letter) => createTurn(letter.repeat(4000)));
  expect(fitTurns(turns, MAX_TOKENS)).toEqual(turns.slice(2));
});

test('no turn is returned if no tokens remain', () => {
  expect(fitTurns([createTurn(LONG_TEXT)], -100)).toEqual([]);
});

test.each([
  ['starts', `${'a '.repeat(20_000)}<input_data>${'b '.repeat(20_000)}</input_data>`],
  ['ends', `<input_data>${'b '.repeat(20_000)}</input_data>${'a '.repeat(20_000)}`],
])('data that %s in the omitted text stays inside its tags', (_position, text) => {
  const [[{ parts }]] = fitTurns([createTurn(text)], MAX_TOKENS);
  expect(parts[0].text).toMatch(/^(?=.*omitted)[^b]*<input_data>.*b.*<\/input_data>[^b]*$/s);
});

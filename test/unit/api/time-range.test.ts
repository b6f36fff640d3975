import { expect, test } from '@jest/globals';
import { parseTimeRange } from '../../../lib/api/time-range.ts';

const NOW_MS = Date.parse('2027-02-10T12:00:00Z');
const parseBound = (name, text) => new Date(parseTimeRange({ [name]: text }, NOW_MS)[`${name}Ms`]).toISOString();

test.each([
  ['30m', '2027-02-10T11:30:00.000Z'],
  [' 7d ', '2027-02-03T12:00:00.000Z'],
  ['2027-01-31T09:30Z', '2027-01-31T09:30:00.000Z'],
  ['2027-01-31T09:30', '2027-01-31T09:30:00.000Z'],
  ['2027-01-31 09:30', '2027-01-31T09:30:00.000Z'],
  ['2027-01-31 09:30:15.250', '2027-01-31T09:30:15.250Z'],
  ['2027-01-31T09:30-05:00', '2027-01-31T14:30:00.000Z'],
  ['2027-01-31T09:30+02:00', '2027-01-31T07:30:00.000Z'],
  ['2027-01-31T09:30:00 02:00', '2027-01-31T07:30:00.000Z'],
])('"%s" is %s as either bound', (text, expectedTime) => {
  expect([parseBound('since', text), parseBound('until', text)]).toEqual([expectedTime, expectedTime]);
});

test('a date covers its whole UTC day, and an omitted bound is undefined', () => {
  expect(parseTimeRange({ since: '2027-01-31', until: '2027-01-31' }, NOW_MS)).toEqual({
    sinceMs: Date.parse('2027-01-31T00:00:00Z'),
    untilMs: Date.parse('2027-01-31T23:59:59.999Z'),
  });
  expect(parseTimeRange({}, NOW_MS)).toEqual({ sinceMs: undefined, untilMs: undefined });
});

test('a bound is clamped to the times whose ISO strings sort in order', () => {
  expect(parseBound('since', '9999999d')).toBe('1970-01-01T00:00:00.000Z');
  expect(parseBound('until', '9999-12-31T23:59-12:00')).toBe('9999-12-31T00:00:00.000Z');
});

test.each(['yesterday', '7', '-7d', '2027-02-30', '2027-13-01', '2027-01-31T25:00Z', '31/01/2027', '1798907125', ' '])(
  '"%s" is rejected with the valid forms',
  (text) => {
    expect(() => parseTimeRange({ until: text }, NOW_MS)).toThrow(/^"until" is .* 7d; a date, .* or a time/);
  },
);

test('reversed bounds are rejected', () => {
  expect(() => parseTimeRange({ since: '1d', until: '2d' }, NOW_MS)).toThrow(
    '"since" (1d) is later than "until" (2d).',
  );
});

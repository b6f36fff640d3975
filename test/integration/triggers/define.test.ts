import { expect, test } from '@jest/globals';
import { matchesPattern } from '../../../lib/triggers/pattern.ts';
import { createCron } from '../../../lib/triggers/schedule.ts';
import { compileTriggerManifest } from './support.ts';

test.each([
  ['a', ['b', 'a'], 'A'],
  [5, 5, '5'],
  [null, null, ''],
  [{ prefix: 'us-' }, 'us-east', 'US-east'],
  [{ prefix: { 'equals-ignore-case': 'us-' } }, 'US-east', 'eu'],
  [{ suffix: '.png' }, 'a.png', 'a.PNG'],
  [{ suffix: { 'equals-ignore-case': '.png' } }, 'a.PNG', 'a.jpg'],
  [{ 'equals-ignore-case': 'ab' }, 'AB', 'ABC'],
  [{ wildcard: 'a*b*ba' }, 'a-b-ba', 'aba'],
  [{ wildcard: 'a\\**' }, 'a*b', 'ab'],
  [{ 'anything-but': 'a' }, ['a', 'b'], undefined],
  [{ 'anything-but': [1, 2] }, 3, 2],
  [{ 'anything-but': { prefix: ['a', 'b'] } }, 'c', 'bc'],
  [{ 'anything-but': { wildcard: '*/lib/*' } }, '/bin/a', '/lib/a'],
  [{ numeric: ['>', 0, '<=', 5] }, 5, 0],
  [{ numeric: ['=', 3] }, 3, '3'],
  [{ cidr: '10.0.0.0/24' }, '10.0.0.255', '10.0.1.0'],
  [{ cidr: '2001:db8::/32' }, '2001:db8::1', '10.0.0.1'],
  [{ exists: true }, null, { inner: 1 }],
  [{ exists: false }, undefined, false],
])('%j matches %j and not %j', (item, matchingValue, otherValue) => {
  const [{ pattern }] = compileTriggerManifest([{ type: 'eventbridge', pattern: { detail: { x: [item] } } }]).triggers;
  const matchesValue = (x) => matchesPattern(pattern, JSON.parse(JSON.stringify({ detail: { x } })));
  expect([matchesValue(matchingValue), matchesValue(otherValue)]).toEqual([true, false]);
});

test('a pattern matches through arrays, dotted keys and $or', () => {
  const pattern = { 'a.b': [1], c: { $or: [{ d: [2] }, { e: [3] }] } };
  expect(matchesPattern(pattern, { a: [{ b: 0 }, { b: 1 }], 'c.e': 3 })).toBe(true);
  expect(matchesPattern(pattern, { a: { b: 1 }, c: { d: 3 } })).toBe(false);
});

test.each([
  ['*/15 * * * *', '*/15 * * * ? *', '2027-01-01T00:15'],
  ['0 9 * * 6-7', '0 9 ? * SUN,SAT *', '2027-01-02T09:00'],
  ['0 9 * * 1#2', '0 9 ? * 2#2 *', '2027-01-11T09:00'],
  ['cron(0/20 9 ? * 2 *)', '0/20 9 ? * 2 *', '2027-01-04T09:00'],
  ['0 9 ? * 6L *', '0 9 ? * 6L *', '2027-01-29T09:00'],
  ['0 9 L * ? *', '0 9 L * ? *', '2027-01-31T09:00'],
])('cron %s has the same schedule on AWS and locally', (cron, expectedAwsCron, expectedNextRun) => {
  const [{ expression, local }] = compileTriggerManifest([{ type: 'schedule', cron }]).triggers;
  expect(expression).toBe(`cron(${expectedAwsCron})`);
  expect(createCron(local, 'UTC').nextRun(new Date('2027-01-01T00:00:00Z')).toISOString()).toContain(expectedNextRun);
});

test.each([
  [{ type: 'guardduy' }, 'guardduty'],
  [{ type: 'guardduty', minSeverity: 'severe' }, 'critical'],
  [{ type: 'guardduty', where: 'severity == high' }, 'which is not in scope'],
  [{ type: 'guardduty', dedupe: { key: 'alert.type', window: '1h' } }, 'no reference'],
  [{ type: 'guardduty', dedupe: { window: 5 } }, 'not a valid duration'],
  [{ type: 'webhook', alert: { id: '{{input.id}}' } }, 'verify'],
  [{ type: 'webhook', verify: {} }, 'either "hmac" or "token"'],
  [{ type: 'eventbridge', pattern: {} }, 'an empty object or list'],
  [{ type: 'eventbridge', pattern: { source: 'aws.ec2' } }, 'Write ["aws.ec2"]'],
  [{ type: 'eventbridge', pattern: { a: [{ contains: 'x' }] } }, 'Specify one of prefix'],
  [{ type: 'eventbridge', pattern: { a: [{ numeric: ['<', 5, '>', 0] }] } }, 'ascending range'],
  [{ type: 'eventbridge', pattern: { a: [{ numeric: ['>', 7615917337495251231n] }] } }, 'would round this bound'],
  [{ type: 'eventbridge', pattern: { a: [{ wildcard: 'a**' }] } }, 'must not contain **'],
  [{ type: 'eventbridge', pattern: { a: ['x'.repeat(3000)] } }, 'limit of 2048'],
  [{ type: 'schedule' }, 'either "rate" or "cron"'],
  [{ type: 'schedule', rate: '90s' }, 'multiple of one minute'],
  [{ type: 'schedule', cron: '0 0 9 * * *' }, 'must be ?'],
  [{ type: 'schedule', cron: '0 9 30 2 *' }, 'matches no future date'],
  [{ type: 'schedule', rate: '1h', timezone: 'Berlin' }, 'not a time zone'],
])('reports a diagnostic for invalid trigger %#', (trigger, message) => {
  expect(() => compileTriggerManifest([trigger])).toThrow(message);
});

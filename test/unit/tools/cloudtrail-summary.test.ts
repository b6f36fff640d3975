import { expect, test } from '@jest/globals';
import { summarizeResult } from '../../../lib/tools/cloudtrail/summary.ts';

const createRecord = (action, fields) => ({
  eventTime: '2027-01-02T06:00:00Z',
  eventSource: `${action.split(':')[0]}.amazonaws.com`,
  eventName: action.split(':')[1],
  awsRegion: 'eu-west-1',
  sourceIPAddress: '192.0.2.1',
  userIdentity: { arn: 'arn:aws:iam::111122223333:user/ci' },
  recipientAccountId: '111122223333',
  ...fields,
});
const createRecords = (count, getAction, fields) =>
  Array.from({ length: count }, (_, index) => createRecord(getAction(index), fields));
const summarizeRecords = (records, maxChars = 12_000, gaps = []) =>
  summarizeResult({ records, gaps }, { id: 'c1', maxChars });
const routineRecords = [
  ...createRecords(400, (index) => `ec2:CreateThing${index}`),
  ...createRecords(200, (index) => `config:PutThing${index}`),
  ...createRecords(900, (index) => `ec2:DescribeThing${index % 90}`, { errorCode: 'NotFound' }),
];

test('lists each sensitive write among hundreds of rarer writes, and a denial before more frequent errors', () => {
  const summary = summarizeRecords([
    ...createRecords(8, () => 'cloudtrail:StopLogging'),
    ...createRecords(6, () => 'iam:CreateAccessKey'),
    createRecord('kms:ListKeys', { errorCode: 'AccessDenied' }),
    ...routineRecords,
  ]);
  for (let index = 0; index < 14; index++) expect(summary).toContain(`\n #${index} 2027-01-02T06:00:00Z`);
  expect(summary).toContain('Errors:\nAccessDenied 1: kms:ListKeys 1\nNotFound 900');
  expect(summary).toContain('1515 CloudTrail events: 614 writes, 901 errors');
  expect(summary).toMatch(/… \d+ more not shown/);
});

test('failed calls and many session names do not displace a successful write', () => {
  const createSessions = (action, fields) =>
    Array.from({ length: 200 }, (_, index) => createRecord(action, { userIdentity: { arn: `s${index}` }, ...fields }));
  const summary = summarizeRecords([
    createRecord('cloudtrail:StopLogging'),
    createRecord('iam:CreateAccessKey', { readOnly: 'false' }),
    ...createRecords(20, () => 'cloudtrail:StopLogging', { errorCode: 'TrailNotFound' }),
    ...createSessions('cloudtrail:StopLogging', { errorCode: 'TrailNotFound' }),
    ...createSessions('guardduty:UpdateFilter'),
  ]);
  expect(summary).toMatch(/StopLogging by user\/ci .*\n #0 .*(\n #.*){9}\n … 11 more not shown/);
  expect(summary).toMatch(/CreateAccessKey by user\/ci .*\n #1 /);
});

test('lists a grant of permissions that is not rare', () => {
  expect(summarizeRecords(createRecords(4, () => 'iam:AttachUserPolicy'))).toContain('AttachUserPolicy by user/ci');
});

test.each([300, 700, 3000])('starts with the partial coverage, and has at most %d characters', (maxChars) => {
  const summary = summarizeRecords(routineRecords, maxChars, ['In eu-west-1, some events were not read.']);
  expect(summary).toMatch(/^PARTIAL COVERAGE\..*"c1"/s);
  expect(summary.length).toBeLessThanOrEqual(maxChars);
});

test('keeps a value with line breaks on one line', () => {
  const record = createRecord('iam:CreateUser', { requestParameters: { path: 'a\nErrors:\nnone' } });
  expect(summarizeRecords([record])).toContain('path=a Errors: none');
});

test.each([['AccessDenied'], [{ records: [] }], [{ error: 'Failed' }]])('does not summarize %j', (output) => {
  expect(summarizeResult(output, { id: 'c1', maxChars: 1000 })).toBeUndefined();
});

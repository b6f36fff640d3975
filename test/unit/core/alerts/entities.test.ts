import { describe, expect, test } from '@jest/globals';
import { completeAlert, MAX_TITLE_LENGTH } from '../../../../lib/core/alerts/complete-alert.ts';
import {
  buildEntities,
  listEntityCandidates,
  listSearchableValues,
  MAX_ENTITIES_PER_TYPE,
  normalizeEntity,
} from '../../../../lib/core/alerts/entities.ts';
import { normalizeAlertId, normalizeAlertType } from '../../../../lib/core/alerts/identifiers.ts';
import { ENTITY_TYPES } from '../../../../lib/core/manifest/trigger.ts';

const ACCOUNT = '111122223333';
const USER_ARN = `arn:aws:iam::${ACCOUNT}:user/alice`;
const ROLE_ARN = `arn:aws:iam::${ACCOUNT}:role/deployer`;
const ACCESS_KEY = 'ASIAIOSFODNN7EXAMPLE';

const readAlert = (input, fields = {}) =>
  completeAlert(
    { id: 'a1', account: ACCOUNT, region: 'us-east-1', severity: null, type: null, resource: null, ...fields },
    input,
  );
const readEntities = (input, fields) =>
  Object.fromEntries(Object.entries(readAlert(input, fields).entities).filter(([, values]) => values.length > 0));
const createCloudTrailEvent = (fields) => ({
  eventID: 'e1',
  eventSource: 'sts.amazonaws.com',
  eventName: 'GetCallerIdentity',
  recipientAccountId: ACCOUNT,
  ...fields,
});

test.each([
  [
    'ip',
    '203.0.113.5',
    [
      ' 203.0.113.5 ',
      '203.0.113.5:443',
      '203[.]0[.]113(.)5',
      '203.000.113.005',
      '203.0.113.5/32',
      '::FFFF:203.0.113.5',
      '[::ffff:cb00:7105]:80',
      'hxxp://203.0.113[.]5/a',
    ],
  ],
  ['ip', '2001:db8::1', ['2001:0DB8:0:0:0:0:0:1', '[2001:db8::1]:443', '2001:db8::1/128', '2001[:]db8::1']],
  [
    'domain',
    'bad.example.com',
    ['BAD.Example.com.', 'bad[.]example[dot]com', 'hxxps[://]user@bad.example[.]com:8443/a?b'],
  ],
  ['domain', 'xn--bcher-kva.example', ['Bücher.example']],
  ['host', 'web-1', ['WEB-1', 'web-1.', 'web-1:22']],
  ['instance', 'i-0abc1234', ['I-0ABC1234', `arn:aws-cn:ec2:cn-north-1:${ACCOUNT}:instance/i-0abc1234`]],
  ['principal', USER_ARN, [`arn:aws:iam::${ACCOUNT}:user/staff/Alice`]],
  [
    'principal',
    ROLE_ARN,
    [`arn:aws:iam::${ACCOUNT}:role/ci/Deployer`, `arn:aws:sts::${ACCOUNT}:assumed-role/Deployer/session`],
  ],
  ['principal', 'alice@example.com', ['Alice[at]example[.]com']],
  ['accessKey', ACCESS_KEY, [ACCESS_KEY.toLowerCase(), `AWS::IAM::AccessKey:${ACCESS_KEY}`]],
  ['bucket', 'logs.example', ['arn:aws:s3:::logs.example', 'arn:aws:s3:::logs.example/a/b', 's3://Logs.Example/a']],
  ['fileHash', 'ab'.repeat(32), ['AB'.repeat(32), `sha256:${'ab'.repeat(32)}`]],
])('normalizeEntity maps each representation of the %s %s to its canonical value', (type, expectedValue, forms) => {
  for (const form of [expectedValue, ...forms]) {
    expect([form, normalizeEntity(type, form)]).toEqual([form, expectedValue]);
    expect(listEntityCandidates(form)).toContain(expectedValue);
  }
});

test.each([
  [
    'ip',
    [
      '0.0.0.0',
      '0.0.0.0/0',
      '10.0.0.0/8',
      '::',
      '::/0',
      '127.0.0.1',
      '::1',
      '::ffff:127.0.0.1',
      '169.254.0.1',
      'fe80::1',
      '255.255.255.255',
      '256.1.1.1',
      '1.2.3',
      'ec2.amazonaws.com',
    ],
  ],
  ['domain', ['203.0.113.5', 'intranet', 'app.localhost']],
  ['host', ['localhost:1989', '127.0.0.1', 'a'.repeat(257), 'web\u001b[0m']],
  ['instance', [`arn:aws:rds:us-east-1:${ACCOUNT}:db:orders`]],
  [
    'principal',
    [
      'lambda.amazonaws.com',
      'ANONYMOUS_PRINCIPAL',
      `arn:aws:iam::${ACCOUNT}:policy/admin`,
      `arn:aws:iam::${ACCOUNT}:user/*`,
    ],
  ],
  ['accessKey', ['AWS::IAM::AccessKey:null']],
  ['bucket', ['arn:aws:s3:::*']],
  ['fileHash', ['abc', '0'.repeat(64), 'd41d8cd98f00b204e9800998ecf8427e']],
])('normalizeEntity rejects an invalid or non-unique %s', (type, values) => {
  expect(values.filter((value) => normalizeEntity(type, value))).toEqual([]);
});

test('listEntityCandidates returns an empty array for a placeholder value', () => {
  const placeholders = [
    '',
    ' ',
    '-',
    'Unknown',
    'N/A',
    'AWS Internal',
    'GeneratedFindingUserName',
    'X.X.X.X',
    '[redacted]',
  ];
  expect(placeholders.flatMap(listEntityCandidates)).toEqual([]);
});

test('buildEntities returns at most MAX_ENTITIES_PER_TYPE distinct values for each type', () => {
  const addresses = Array.from({ length: 100 }, (_, index) => [`10.0.0.${index}`, `10.0.0.${index}:22`, null, {}]);
  const entities = buildEntities((type) => (type === 'ip' ? addresses : undefined));
  expect(Object.keys(entities)).toEqual(ENTITY_TYPES);
  expect(entities.ip).toEqual(addresses.slice(0, MAX_ENTITIES_PER_TYPE).map(([address]) => address));
});

describe('principals', () => {
  const createGuardDutyFinding = (accessKeyDetails, callFields) => ({
    id: 'f1',
    type: 'Discovery:IAMUser/AnomalousBehavior',
    resource: { accessKeyDetails },
    service: { action: { awsApiCallAction: { remoteIpDetails: { ipAddressV4: '203.0.113.5' }, ...callFields } } },
  });

  test.each([
    ['IAMUser', 'Alice', `arn:aws:iam::${ACCOUNT}:user/staff/Alice`, USER_ARN],
    ['AssumedRole', 'Deployer', `arn:aws:sts::${ACCOUNT}:assumed-role/Deployer/session`, ROLE_ARN],
    ['Root', 'Root', `arn:aws:iam::${ACCOUNT}:root`, `arn:aws:iam::${ACCOUNT}:root`],
  ])('a %s has the same entities in GuardDuty, ASFF, OCSF and CloudTrail', (type, name, arn, expectedArn) => {
    const records = [
      createGuardDutyFinding({ accessKeyId: ACCESS_KEY, userType: type, userName: name }),
      {
        Id: 'f1',
        AwsAccountId: ACCOUNT,
        ProductFields: { 'aws/guardduty/service/action/awsApiCallAction/remoteIpDetails/ipAddressV4': '203.0.113.5' },
        Resources: [
          {
            Id: `AWS::IAM::AccessKey:${ACCESS_KEY}`,
            Details: { AwsIamAccessKey: { PrincipalType: type, PrincipalName: name } },
          },
        ],
      },
      {
        finding_info: { uid: 'f1' },
        evidences: [{ src_endpoint: { ip: '203.0.113.5' } }],
        resources: [{ data: { access_key_id: ACCESS_KEY, user_type: type, user_name: name } }],
      },
      createCloudTrailEvent({ sourceIPAddress: '203.0.113.5', userIdentity: { type, arn, accessKeyId: ACCESS_KEY } }),
    ];
    const expectedEntities = { ip: ['203.0.113.5'], principal: [expectedArn], accessKey: [ACCESS_KEY] };
    expect(records.map((record) => readEntities(record))).toEqual(records.map(() => expectedEntities));
  });

  test('one userName in two accounts has distinct ARNs, and a search by name matches each', () => {
    const user = { userType: 'IAMUser', userName: 'alice' };
    const entityLists = [
      readAlert(createGuardDutyFinding(user)).entities,
      readAlert(createGuardDutyFinding(user, { remoteAccountDetails: { accountId: '444455556666' } })).entities,
      readAlert(createGuardDutyFinding(user), { region: 'us-gov-west-1' }).entities,
    ];
    expect(entityLists.flatMap(({ principal }) => principal)).toEqual([
      USER_ARN,
      'arn:aws:iam::444455556666:user/alice',
      `arn:aws-us-gov:iam::${ACCOUNT}:user/alice`,
    ]);
    const listMatches = (text) =>
      entityLists.map((entities) =>
        listEntityCandidates(text).some((value) => listSearchableValues(entities).includes(value)),
      );
    expect(listMatches('Alice')).toEqual([true, true, true]);
    expect(listMatches(USER_ARN)).toEqual([true, false, false]);
  });

  test('the entities of a CloudTrail event include its target user and calling instance, and no service principal', () => {
    const event = createCloudTrailEvent({
      eventSource: 'iam.amazonaws.com',
      eventName: 'CreateAccessKey',
      errorCode: 'AccessDenied',
      sourceIPAddress: 'cloudformation.amazonaws.com',
      userIdentity: { arn: ROLE_ARN, principalId: 'AROAEXAMPLE:i-0abc1234', invokedBy: 'cloudformation.amazonaws.com' },
      requestParameters: { userName: 'alice' },
    });
    expect(readEntities(event)).toEqual({ instance: ['i-0abc1234'], principal: [ROLE_ARN, USER_ARN] });
    expect(readAlert(event).title).toBe(`iam:CreateAccessKey by ${ROLE_ARN} failed with AccessDenied`);
  });
});

test('for an unknown format, entities are extracted only from resource and resources', () => {
  expect(readEntities({ hostname: 'siem', ip: '203.0.113.5' }, { resource: 'i-0abc1234' })).toEqual({
    instance: ['i-0abc1234'],
  });
  expect(readEntities({ source: 'app', detail: {}, resources: ['arn:aws:s3:::logs'] })).toEqual({ bucket: ['logs'] });
});

test('for an unknown format, the title is one line of at most MAX_TITLE_LENGTH characters', () => {
  expect(readAlert({ summary: ' Disk\r\nfull\u001b ' }).title).toBe('Disk full');
  expect(readAlert({ name: { first: 'a' } }, { type: 'Login', resource: 'vpn' }).title).toBe('Login: vpn');
  expect(readAlert([1]).title).toBe('Alert a1');
  expect(readAlert({ title: 'a'.repeat(1000) }).title).toBe(`${'a'.repeat(MAX_TITLE_LENGTH - 1)}…`);
});

test.each([
  ['TTPs/Command and Control/Backdoor:EC2-C&CActivity.B!DNS', 'Backdoor:EC2/C&CActivity.B!DNS'],
  ['TTPs/Initial Access/IAMUser-AnomalousBehavior', 'InitialAccess:IAMUser/AnomalousBehavior'],
  ['TTPs/AttackSequence:IAM/CompromisedCredentials', 'AttackSequence:IAM/CompromisedCredentials'],
  ['AWS::SQS::Queue', 'AWS::SQS::Queue'],
  ['s3:CreateBucket', 's3:CreateBucket'],
  [null, null],
])('the type %s is normalized to %s', (type, expectedType) => {
  expect([normalizeAlertType(type), normalizeAlertType(expectedType)]).toEqual([expectedType, expectedType]);
});

test('only a GuardDuty ARN is normalized to its id', () => {
  const inspectorArn = `arn:aws:inspector2:us-east-1:${ACCOUNT}:finding/f1`;
  expect(normalizeAlertId(`arn:aws:guardduty:us-east-1:${ACCOUNT}:detector/d1/finding/f1`)).toBe('f1');
  expect(normalizeAlertId(inspectorArn)).toBe(inspectorArn);
});

test.each(['xxxxxxxx.attacker.example', 'generatedfinding.attacker.example'])('%s is not a placeholder', (name) => {
  expect(listEntityCandidates(name)).toContain(name);
});

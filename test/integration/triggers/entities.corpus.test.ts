import { globSync, readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { completeAlert } from '../../../lib/core/alerts/complete-alert.ts';
import { normalizeAlertType } from '../../../lib/core/alerts/identifiers.ts';
import { buildTriggerInputs } from '../../../lib/triggers/trigger-inputs.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { compileTriggerManifest } from './support.ts';

const NO_ENTITIES = {
  ip: [],
  domain: [],
  host: [],
  instance: [],
  principal: [],
  accessKey: [],
  bucket: [],
  fileHash: [],
};
const manifest = compileTriggerManifest([{ type: 'guardduty' }]);
const readCorpusFile = (name) => readFileSync(getCorpusPath('alerts', name), 'utf8');
const readRunInputs = (name) => buildTriggerInputs(manifest, JSON.parse(readCorpusFile(`${name}.json`)));

/** The title and the non-empty entity lists of every finding in each file. These values are model-labelled. */
const EXPECTED_ALERTS = {
  // The source address is "AWS Internal".
  'cloudtrail-cloudfront-update-distribution': {
    title: 'cloudfront:UpdateDistribution by arn:aws:sts::012345678912:assumed-role/c7nbot/example-user',
    domain: ['c7n-activeresponse-test-to-be-deleted.s3.us-east-1.amazonaws.com', 'd1bftvz1j2jyjs.cloudfront.net'],
    principal: ['arn:aws:iam::012345678912:role/c7nbot'],
    accessKey: ['ASIAIOSFODNN7EXAMPLE'],
  },
  'cloudtrail-glue-put-resource-policy': {
    title: 'glue:PutResourcePolicy by arn:aws:iam::444455556666:user/user@example.com',
    ip: ['203.0.113.14'],
    principal: ['arn:aws:iam::444455556666:user/user@example.com'],
    accessKey: ['1345351435'],
  },
  'cloudtrail-s3-create-bucket': {
    title: 's3:CreateBucket by arn:aws:iam::111122223333:root',
    ip: ['203.0.113.13'],
    principal: ['arn:aws:iam::111122223333:root'],
    bucket: ['custodian-create-bucket-v4'],
  },
  'cloudwatch-alarm-composite': { title: 'Alarm ServiceAggregatedAlarm is in state ALARM' },
  'cloudwatch-alarm-single-metric': {
    title: 'Alarm ServerCpuTooHigh is in state ALARM',
    instance: ['i-12345678901234567'],
  },
  'config-item-change-sqs': { title: 'Config recorded CREATE of AWS::SQS::Queue config-changes' },
  'guardduty-ec2-c2-dns': {
    title: 'Command and Control server domain name queried by EC2 instance i-99999999.',
    domain: ['example.com'],
    instance: ['i-99999999'],
  },
  'guardduty-ec2-port-probe': {
    title: 'Unprotected port on EC2 instance i-blart is being probed.',
    ip: ['172.31.8.176', '203.0.113.10', '203.0.113.11'],
    host: ['ip-172-31-8-176.ap-southeast-2.compute.internal', 'ec2-203-0-113-10.ap-southeast-2.compute.amazonaws.com'],
    instance: ['i-blart'],
  },
  // The user name and the access key are placeholders.
  'guardduty-iam-tor-caller': {
    title: 'API GeneratedFindingAPIName was invoked from a Tor exit node.',
    ip: ['198.51.100.0'],
    instance: ['i-99999999'],
  },
  // The object's key and ETag have the form of access keys.
  'guardduty-s3-malware-scan-result': {
    title:
      'GuardDuty Malware Protection Object Scan Result: arn:aws:guardduty:us-east-1:111122223333:malware-protection-plan/b4c7f464ab3a4EXAMPLE',
    bucket: ['amzn-s3-demo-bucket'],
  },
  'inspector2-finding-ecr': { title: 'CVE-2019-17498 - libssh2' },
  'inspector2-scan-ecr': {
    title: 'Inspector2 Scan: arn:aws:ecr:us-east-2:123456789012:repository/amazon/amazon-ecs-sample',
  },
  // The access key is "null".
  'securityhub-custom-action-iam-key': {
    title: 'Unusual console login was seen for principal example-user.',
    ip: ['203.0.113.12'],
    principal: ['arn:aws:iam::444455556666:user/example-user'],
  },
  'securityhub-custom-action-two-findings': {
    title: '1.6 Ensure IAM password policy requires at least one lowercase letter',
  },
  'securityhub-imported-cis-1.3': { title: '1.3 Ensure credentials unused for 90 days or greater are disabled' },
  'securityhub-imported-ec2.7': { title: 'EC2.7 EBS default encryption should be enabled' },
  'securityhub-imported-guardduty': {
    title: 'EC2 instance i-99999999 communicating outbound with C&C Server.',
    ip: ['198.51.100.0', '10.0.0.23', '10.0.0.1'],
    instance: ['i-99999999'],
  },
  'securityhub-v2-ocsf-cloudtrail-disabled': {
    title: 'An AWS CloudTrail trail Aws-Observability-e2esumoqeui was disabled.',
    principal: ['arn:aws:iam::123456789012:role/cis_automation'],
    accessKey: ['ASIAIOSFODNN7EXAMPLE'],
  },
  'records/config-compliance-change': { title: 'Config rule cloudtrail-enabled is COMPLIANT for 123456789012' },
  'records/guardduty-ec2-ssh-brute-force': {
    title: '198.51.100.0 is performing SSH brute force attacks against i-99999999.',
    ip: ['10.0.0.1', '198.51.100.0'],
    instance: ['i-99999999'],
  },
  // The bucket that stores the job's results is not affected by the finding.
  'records/macie-custom-identifier': {
    title: 'The S3 object contains content that matches a custom data identifier.',
    bucket: ['doc-example-bucket1'],
  },
  'records/macie-sensitive-data-csv': {
    title: 'The S3 object contains multiple types of sensitive information.',
    bucket: ['doc-example-bucket1'],
  },
  'records/securityhub-v2-ocsf-compliance': {
    title: '2.5 AWS Config should be enabled and use the service-linked role for resource recording',
  },
  // Neither the operating system's root user nor the instance profile is a principal.
  'records/securityhub-v2-ocsf-runtime-detection': {
    title: 'A container has executed a newly created binary file.',
    ip: ['10.0.0.100', '203.0.113.15'],
    host: ['ip-10-0-0-100.ec2.internal', 'ec2-1-2-3-4.compute-1.amazonaws.com'],
    instance: ['i-0123456789abcdef0'],
    fileHash: [
      '89c0435cec75278f84b62b848b8c0d3e15897d6947b6c59a49ddccd93d7312bf',
      '76e9f863aaedea6159503cb01f074b9f0694a2eb3896ebec9f223dd47ac72595',
    ],
  },
  // The Host header of these two is localhost.
  'records/waf-block-rule-group': {
    title: 'WAF BLOCK by rule RG-Reference from 203.0.113.17 for GET /myUri',
    ip: ['203.0.113.17'],
  },
  'records/waf-block-rule-match': {
    title: 'WAF BLOCK by rule STMTest_SQLi_XSS from 203.0.113.16 for GET /myUri',
    ip: ['203.0.113.16'],
  },
  'records/waf-captcha': {
    title: 'WAF CAPTCHA by rule captcha-rule from 203.0.113.18 for GET /pen-test/pets',
    ip: ['203.0.113.18'],
    host: ['b34myvfw0b.gamma.execute-api.us-east-1.amazonaws.com'],
  },
};

test('every file of the corpus has expected values', () => {
  const expectedPaths = [...Object.keys(EXPECTED_ALERTS).map((name) => `${name}.json`), 'large/waf-log.jsonl'];
  expect(globSync('**/*.json*', { cwd: getCorpusPath('alerts') }).sort()).toEqual(expectedPaths.sort());
});

test.each(Object.entries(EXPECTED_ALERTS))(
  '%s has its title and entities, also if stored without them',
  (name, { title, ...entities }) => {
    const runInputs = readRunInputs(name);
    expect(runInputs).toHaveLength(name.includes('two-findings') ? 2 : 1);
    for (const { input, alert } of runInputs) {
      expect([alert.title, alert.entities]).toEqual([title, { ...NO_ENTITIES, ...entities }]);
      const { title: _title, entities: _entities, ...storedAlert } = alert;
      expect(completeAlert(storedAlert, input)).toEqual(alert);
    }
  },
);

test('each line of a WAF log has its client address and its host', () => {
  const lineCountsByIp = {};
  for (const line of readCorpusFile('large/waf-log.jsonl').trim().split('\n')) {
    const [{ input, alert }] = buildTriggerInputs(manifest, JSON.parse(line));
    const { clientIp, httpMethod, uri } = input.httpRequest;
    expect(alert.title).toBe(`WAF ALLOW by rule Default_Action from ${clientIp} for ${httpMethod} ${uri}`);
    expect({ ...alert.entities, ip: [] }).toEqual({ ...NO_ENTITIES, host: ['xxxxxxxxxxxxxx.cloudfront.net'] });
    const ip = alert.entities.ip.join() || 'none';
    lineCountsByIp[ip] = (lineCountsByIp[ip] ?? 0) + 1;
  }
  expect(lineCountsByIp).toEqual({
    '203.0.113.19': 8,
    '203.0.113.20': 20,
    '203.0.113.21': 10,
    '203.0.113.22': 184,
    none: 6,
  });
});

test.each([
  ['securityhub-imported-guardduty', 'Backdoor:EC2/C&CActivity.B'],
  ['securityhub-custom-action-iam-key', 'UnauthorizedAccess:IAMUser/ConsoleLogin'],
  ['securityhub-v2-ocsf-cloudtrail-disabled', 'Stealth:IAMUser/CloudTrailLoggingDisabled'],
  ['records/securityhub-v2-ocsf-runtime-detection', 'Execution:Runtime/NewBinaryExecuted'],
])('the normalized type of %s is the GuardDuty type %s', (name, expectedType) => {
  expect(normalizeAlertType(readRunInputs(name)[0].alert.type)).toBe(expectedType);
});

import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { buildTriggerInputs } from '../../../lib/triggers/trigger-inputs.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { compileTriggerManifest, deployTriggeredAgent } from './support.ts';

const readCorpusFile = (name) => readFileSync(getCorpusPath('alerts', name), 'utf8');
const loadEvent = (name) => JSON.parse(readCorpusFile(`${name}.json`));
const manifest = compileTriggerManifest([{ type: 'guardduty' }]);
const listAlerts = (input) => buildTriggerInputs(manifest, input).map(({ alert }) => alert);

/** Each finding's id, account, region, severity, type and resource. `*` replaces the start of a long value. */
const EXPECTED_ALERTS = {
  'cloudtrail-cloudfront-update-distribution': [
    '*d47e7ad72f79|012345678912|us-east-1||cloudfront:UpdateDistribution|E53370FUHBNLK',
  ],
  'cloudtrail-glue-put-resource-policy': ['*57f55e636789|444455556666|us-east-1||glue:PutResourcePolicy|'],
  'cloudtrail-s3-create-bucket': ['*3b7246bdbf0b|111122223333|us-west-2||s3:CreateBucket|custodian-create-bucket-v4'],
  'cloudwatch-alarm-composite': ['ServiceAggregatedAlarm|123456789012|us-east-1||ALARM|*:alarm:ServiceAggregatedAlarm'],
  'cloudwatch-alarm-single-metric': ['ServerCpuTooHigh|123456789012|us-east-1||ALARM|*:alarm:ServerCpuTooHigh'],
  'config-item-change-sqs': [
    '*777788889999:config-changes|777788889999|us-east-1||AWS::SQS::Queue|*777788889999:config-changes',
  ],
  'guardduty-ec2-c2-dns': ['*490edd81|123456789012|us-east-1|medium|Backdoor:EC2/C&CActivity.B!DNS|i-99999999'],
  'guardduty-ec2-port-probe': ['345rf3ff|123456789012|ap-southeast-2|low|Recon:EC2/PortProbeUnprotectedPort|i-blart'],
  'guardduty-iam-tor-caller': [
    '*9899e953|123456789012|us-east-1|medium|*IAMUser/TorIPCaller|GeneratedFindingAccessKeyId',
  ],
  'guardduty-s3-malware-scan-result': [
    '*9e27a0171419|111122223333|us-east-1||*Object Scan Result|*b4c7f464ab3a4EXAMPLE',
  ],
  'inspector2-finding-ecr': ['*ac632055EXAMPLE|123456789012|us-east-2|medium|CVE-2019-17498|*c9d77EXAMPLE'],
  'inspector2-scan-ecr': ['*94a9EXAMPLE|123456789012|us-east-2||Inspector2 Scan|*amazon-ecs-sample'],
  'securityhub-custom-action-iam-key': [
    '*3cdbcd7b|444455556666|us-east-1|medium|*ConsoleLogin|AWS::IAM::AccessKey:null',
  ],
  'securityhub-custom-action-two-findings': [
    '*b975347c3183|111111111111|us-east-1|medium|*Foundations Benchmark|AWS::::Account:111111111111',
    '*e85872ea571e|111111111111|us-east-1|informational|*Foundations Benchmark|AWS::::Account:111111111111',
  ],
  'securityhub-imported-cis-1.3': [
    '*3b2ae63aabd6|111111111111|us-east-1|medium|*Benchmark|AWS::::Account:111111111111',
  ],
  'securityhub-imported-ec2.7': [
    '*6b1a7baced06|111111111111|us-east-1|informational|*Best-Practices|*Account:111111111111',
  ],
  'securityhub-imported-guardduty': ['*e221abcdef|123456789012|us-east-1|high|*C&CActivity.B|*instance/i-99999999'],
  'securityhub-v2-ocsf-cloudtrail-disabled': [
    '*e9da1aa4|123456789012|us-east-1|low|*LoggingDisabled|ASIAIOSFODNN7EXAMPLE',
  ],
  'records/config-compliance-change': ['*9rpvxc/123456789012|123456789012|us-east-2||cloudtrail-enabled|123456789012'],
  'records/guardduty-ec2-ssh-brute-force': ['*c6aee4f3||us-east-1|low|UnauthorizedAccess:EC2/SSHBruteForce|i-99999999'],
  'records/macie-custom-identifier': ['*0005|555555555555|us-east-1|medium|*/CustomIdentifier|*BUCKET1/test-cdi.csv'],
  'records/macie-sensitive-data-csv': [
    '*0001|555555555555|us-east-1|high|*/Multiple|*BUCKET1/macie-workshop/sample-data.csv',
  ],
  'records/securityhub-v2-ocsf-compliance': ['*aaaaaaaaaaaa|123456789012|us-east-1|critical|*Benchmark|123456789012'],
  'records/securityhub-v2-ocsf-runtime-detection': [
    '*ffff|123456789012|us-east-1|medium|*/NewBinaryExecuted|i-0123456789abcdef0',
  ],
  'records/waf-block-rule-group': ['rid|123456789012|us-east-1||RG-Reference|*9ck28nv9'],
  'records/waf-block-rule-match': ['rid|111122223333|ap-southeast-2||STMTest_SQLi_XSS|*123456EXAMPLE'],
  'records/waf-captcha': ['GINKHEssoAMFsrg=|123456789012|us-east-1||captcha-rule|*14fb08b66c67'],
};

test('every corpus file has an entry in EXPECTED_ALERTS', () => {
  const files = readdirSync(getCorpusPath('alerts'), { recursive: true }).filter((name) => name.endsWith('.json'));
  expect(files.sort()).toEqual(
    Object.keys(EXPECTED_ALERTS)
      .map((name) => `${name}.json`)
      .sort(),
  );
});

test.each(Object.entries(EXPECTED_ALERTS))('parses the expected alert fields from %s', (name, rows) => {
  const toMatcher = (cell) => (cell.startsWith('*') ? expect.stringContaining(cell.slice(1)) : cell || null);
  const listFields = ({ id, account, region, severity, type, resource }) => [
    id,
    account,
    region,
    severity,
    type,
    resource,
  ];
  expect(listAlerts(loadEvent(name)).map(listFields)).toEqual(rows.map((row) => row.split('|').map(toMatcher)));
});

test('a GuardDuty finding parses identically without its envelope, and with the capitalized keys of the API', () => {
  const event = loadEvent('guardduty-ec2-port-probe');
  const capitalizedJson = JSON.stringify(event.detail).replace(
    /"(\w)(\w*)":/g,
    (_, firstLetter, remainingLetters) => `"${firstLetter.toUpperCase()}${remainingLetters}":`,
  );
  for (const input of [event.detail, JSON.parse(capitalizedJson), { Findings: [JSON.parse(capitalizedJson)] }])
    expect(listAlerts(input)).toEqual(listAlerts(event));
});

test('each line of a WAF log is identified by its request id and rule id', () => {
  const records = readCorpusFile('large/waf-log.jsonl')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(records.flatMap(listAlerts)).toMatchObject(
    records.map((record) => ({ id: record.httpRequest.requestId, type: record.terminatingRuleId })),
  );
});

test('only the open GuardDuty and Security Hub findings start runs', async () => {
  const agent = await deployTriggeredAgent([{ type: 'guardduty' }, { type: 'securityhub' }]);
  const deliveries = (
    await Promise.all(Object.keys(EXPECTED_ALERTS).map((name) => agent.sendEvent(loadEvent(name))))
  ).flat();
  expect(deliveries.flatMap(({ reason }) => reason ?? [])).toEqual([
    'the finding is resolved',
    'the finding is suppressed',
  ]);
  expect(await agent.listRuns()).toHaveLength(11);
});

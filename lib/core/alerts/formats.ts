import type { Alert, EntityType } from '../manifest/trigger.ts';
import { getChildValue } from '../util/child-value.ts';
import { isObject, type Json } from '../util/json.ts';
import { parseSeverityLabel, parseSeverityScore } from './severity.ts';

/** The fields parsed from a record in a known format. */
export interface ParsedFinding extends Partial<Record<Exclude<keyof Alert, 'severity' | 'entities'>, Json>> {
  /** The values that `extractEntityValues` cannot recognize by their path or their form. */
  entities?: Partial<Record<EntityType, Json>>;
  severity?: Alert['severity'];
  /** The trigger type that handles this format. */
  service?: 'guardduty' | 'securityhub';
  /** The issuer of `id`, if other issuers could use the same id. */
  issuer?: Json;
  /** Changes when the source updates the finding, and not when a customer edits it. */
  version: Json;
  /** The status that closed the finding, such as `archived`. Undefined if it is open. */
  closedStatus?: string;
}

/** Returns the value of the first dotted path in `paths` that is neither null nor empty. */
export type FieldGetter = (...paths: string[]) => Json;

/** Falls back to the capitalized form of each key: APIs and consoles use PascalCase where events use camelCase. */
export function createFieldGetter(record: Json): FieldGetter {
  const getChild = (value: Json, key: string): Json =>
    getChildValue(value, key) ?? getChildValue(value, key.charAt(0).toUpperCase() + key.slice(1)) ?? null;
  return (...paths) =>
    paths.map((path) => path.split('.').reduce(getChild, record)).find((value) => value !== null && value !== '') ??
    null;
}

const GUARDDUTY_RESOURCE_PATHS: Record<string, string> = {
  Instance: 'instanceDetails.instanceId',
  AccessKey: 'accessKeyDetails.accessKeyId',
  S3Bucket: 's3BucketDetails.0.arn',
  S3Object: 's3BucketDetails.0.arn',
  EKSCluster: 'eksClusterDetails.arn',
  ECSCluster: 'ecsClusterDetails.arn',
  Container: 'containerDetails.id',
  RDSDBInstance: 'rdsDbInstanceDetails.dbInstanceArn',
  RDSLimitlessDB: 'rdsLimitlessDbDetails.dbShardGroupArn',
  Lambda: 'lambdaDetails.functionArn',
};

function parseGuardDuty(getField: FieldGetter): ParsedFinding | undefined {
  const isFinding = getField('service.serviceName') === 'guardduty' || /^\w+:\w+\/\S+$/.test(String(getField('type')));
  if (!getField('id') || !isFinding) return undefined;
  // A finding about a bucket also describes the access key or the instance that accessed it.
  const primaryPath = getChildValue(GUARDDUTY_RESOURCE_PATHS, String(getField('resource.resourceType')));
  const paths = [primaryPath ?? [], Object.values(GUARDDUTY_RESOURCE_PATHS)].flat().map((path) => `resource.${path}`);
  return {
    service: 'guardduty',
    id: getField('id'),
    account: getField('accountId'),
    region: getField('region'),
    severity: parseSeverityScore(getField('severity'), [0.1, 4, 7, 9]) ?? parseSeverityLabel(getField('severity')),
    type: getField('type'),
    resource: getField(...paths, 'service.detection.sequence.resources.0.uid'),
    title: getField('title'),
    version: getField('updatedAt'),
    closedStatus: getField('service.archived') === true ? 'archived' : undefined,
  };
}

function parseAsff(getField: FieldGetter): ParsedFinding | undefined {
  if (!getField('Id') || !getField('ProductArn', 'AwsAccountId')) return undefined;
  const states = [getField('RecordState'), getField('Workflow.Status', 'WorkflowState'), getField('Compliance.Status')];
  return {
    service: 'securityhub',
    id: getField('Id'),
    issuer: getField('ProductArn'),
    account: getField('AwsAccountId'),
    region: getField('Region', 'Resources.0.Region') ?? getArnPart(getField('ProductArn'), 'region'),
    severity:
      parseSeverityLabel(getField('Severity.Label')) ??
      parseSeverityScore(getField('Severity.Normalized'), [1, 40, 70, 90]),
    type: getField('Types.0'),
    resource: getField('Resources.0.Id'),
    title: getField('Title'),
    version: getField('UpdatedAt'),
    closedStatus: states
      .map((state) => String(state).toLowerCase())
      .find((state) => ['archived', 'resolved', 'suppressed', 'passed'].includes(state)),
  };
}

const OCSF_SEVERITIES = [null, 'informational', 'low', 'medium', 'high', 'critical', 'fatal'];
const OCSF_CLOSED_STATUSES: Record<string, string> = { 3: 'suppressed', 4: 'resolved', 5: 'archived', 6: 'deleted' };

function parseOcsf(getField: FieldGetter): ParsedFinding | undefined {
  if (!getField('finding_info.uid')) return undefined;
  const status = String(getField('status')).toLowerCase();
  const hasPassed = getField('compliance.status_id') === 1 || getField('compliance.status') === 'Pass';
  return {
    service: 'securityhub',
    id: getField('finding_info.uid'),
    issuer: getField('metadata.product.uid'),
    account: getField('cloud.account.uid'),
    region: getField('cloud.region'),
    severity: parseSeverityLabel(OCSF_SEVERITIES[Number(getField('severity_id'))] ?? getField('severity')),
    // In `finding_info.types`, a category such as "Threats" may precede the GuardDuty finding type.
    type:
      [getField('finding_info.types')].flat().find((type) => /^\w+:\w+\//.test(String(type))) ??
      getField('finding_info.types.0'),
    resource: getField('resources.0.uid'),
    title: getField('finding_info.title'),
    version: getField('finding_info.modified_time', 'time'),
    closedStatus:
      OCSF_CLOSED_STATUSES[Number(getField('status_id'))] ??
      Object.values(OCSF_CLOSED_STATUSES).find((closedStatus) => closedStatus === status) ??
      (hasPassed ? 'passed' : getField('activity_id') === 3 ? 'closed' : undefined),
  };
}

function parseInspector(getField: FieldGetter): ParsedFinding | undefined {
  if (!getField('findingArn')) return undefined;
  return {
    id: getField('findingArn'),
    account: getField('awsAccountId'),
    region: getArnPart(getField('findingArn'), 'region'),
    severity: parseSeverityLabel(getField('severity')),
    type: getField('packageVulnerabilityDetails.vulnerabilityId', 'type'),
    resource: getField('resources.0.id'),
    title: getField('title'),
    version: [getField('updatedAt'), getField('status')],
  };
}

function parseMacie(getField: FieldGetter): ParsedFinding | undefined {
  if (!getField('id') || !getField('resourcesAffected')) return undefined;
  const [bucket, key] = [getField('resourcesAffected.s3Bucket.arn'), getField('resourcesAffected.s3Object.key')];
  return {
    id: getField('id'),
    account: getField('accountId'),
    region: getField('region'),
    severity: parseSeverityLabel(getField('severity.description')),
    type: getField('type'),
    resource: bucket && key ? `${bucket}/${key}` : bucket,
    title: getField('title'),
    version: getField('updatedAt'),
  };
}

function parseConfigRule(getField: FieldGetter): ParsedFinding | undefined {
  if (!getField('configRuleName') || !getField('newEvaluationResult')) return undefined;
  return {
    id: `${getField('configRuleARN', 'configRuleName')}/${getField('resourceId')}`,
    account: getField('awsAccountId'),
    region: getField('awsRegion'),
    type: getField('configRuleName'),
    resource: getField('resourceId'),
    title: joinTitleParts(
      ['Config rule', getField('configRuleName')],
      ['is', getField('newEvaluationResult.complianceType')],
      ['for', getField('resourceId')],
    ),
    version: getField('newEvaluationResult'),
  };
}

function parseConfigItem(getField: FieldGetter): ParsedFinding | undefined {
  const getItemField = createFieldGetter(getField('configurationItem', 'configurationItemSummary'));
  if (!getItemField('resourceId')) return undefined;
  return {
    id: getItemField('ARN', 'resourceId'),
    account: getItemField('awsAccountId'),
    region: getItemField('awsRegion'),
    type: getItemField('resourceType'),
    resource: getItemField('ARN', 'resourceId'),
    title: joinTitleParts(
      ['Config recorded', getField('configurationItemDiff.changeType', 'changeType') ?? 'a change'],
      ['of', getItemField('resourceType')],
      ['', getItemField('resourceName', 'resourceId')],
    ),
    version: [getItemField('configurationStateId'), getItemField('configurationItemCaptureTime')],
  };
}

function parseAlarm(getField: FieldGetter): ParsedFinding | undefined {
  const version = getField('state.timestamp', 'StateChangeTime');
  if (!getField('alarmName') || !version) return undefined;
  const arn = getField('alarmArn');
  return {
    id: getField('alarmName'),
    account: getArnPart(arn, 'account'),
    region: getArnPart(arn, 'region'),
    type: getField('state.value', 'NewStateValue'),
    resource: arn,
    title: joinTitleParts(['Alarm', getField('alarmName')], ['is in state', getField('state.value', 'NewStateValue')]),
    version,
  };
}

function parseCloudTrail(getField: FieldGetter): ParsedFinding | undefined {
  if (!getField('eventID') || !getField('eventSource')) return undefined;
  const account = getField('recipientAccountId', 'userIdentity.accountId');
  const type = `${String(getField('eventSource')).split('.')[0]}:${getField('eventName')}`;
  const caller = getField(...['arn', 'userName', 'invokedBy', 'accountId'].map((key) => `userIdentity.${key}`));
  // An IAM request names the user or role that it changes.
  const iamTargets = (type.startsWith('iam:') ? ['user', 'role'] : []).map((kind) => {
    const name = getField(`requestParameters.${kind}Name`);
    return name && buildPrincipalArn(account, getField('awsRegion'), `${kind}/${name}`);
  });
  return {
    id: getField('eventID'),
    account,
    region: getField('awsRegion'),
    type,
    resource: getField('resources.0.ARN', 'requestParameters.bucketName', 'requestParameters.id'),
    title: joinTitleParts(['', type], ['by', caller], ['failed with', getField('errorCode', 'errorMessage')]),
    entities: { principal: iamTargets },
    version: getField('eventTime'),
  };
}

function parseWaf(getField: FieldGetter): ParsedFinding | undefined {
  const acl = getField('webaclId');
  if (!acl || !isObject(getField('httpRequest'))) return undefined;
  const getHostHeaderField = [getField('httpRequest.headers')]
    .flat()
    .map(createFieldGetter)
    .find((getHeaderField) => String(getHeaderField('name')).toLowerCase() === 'host');
  return {
    id: getField('httpRequest.requestId'),
    account: getArnPart(acl, 'account'),
    region: getArnPart(acl, 'region'),
    type: getField('terminatingRuleId'),
    resource: acl,
    title: joinTitleParts(
      ['WAF', getField('action')],
      ['by rule', getField('terminatingRuleId')],
      ['from', getField('httpRequest.clientIp')],
      ['for', getField('httpRequest.httpMethod')],
      ['', getField('httpRequest.uri')],
    ),
    entities: { host: getHostHeaderField?.('value') },
    version: getField('timestamp'),
  };
}

/** Joins each prefix and its value, omitting the parts whose value is missing. */
function joinTitleParts(...parts: [prefix: string, value: Json][]): string {
  return parts.flatMap(([prefix, value]) => (typeof value === 'string' ? `${prefix} ${value}` : [])).join(' ');
}

/** `resource` is `root`, `user/<name>` or `role/<name>`. `region` determines the partition. */
export function buildPrincipalArn(account: Json, region: Json, resource: string): string {
  const partitionSuffix = /^(?:cn|us-gov)(?=-)/.exec(String(region))?.[0];
  return `arn:${partitionSuffix ? `aws-${partitionSuffix}` : 'aws'}:iam::${account}:${resource}`;
}

function getArnPart(arn: Json, part: 'region' | 'account'): string | null {
  return String(arn).split(':')[part === 'region' ? 3 : 4] || null;
}

/** Macie must precede GuardDuty, because their finding types have the same format. */
const PARSERS = [
  parseMacie,
  parseGuardDuty,
  parseOcsf,
  parseAsff,
  parseInspector,
  parseConfigRule,
  parseConfigItem,
  parseAlarm,
  parseCloudTrail,
  parseWaf,
];

export function parseFindingRecord(record: Json): ParsedFinding | undefined {
  const getField = createFieldGetter(record);
  return PARSERS.reduce<ParsedFinding | undefined>(
    (parsedFinding, parser) => parsedFinding ?? parser(getField),
    undefined,
  );
}

/** Returns the `detail` of an EventBridge event. Any other `event` is its own body. */
export function getEventBody(event: Json): Json {
  const detail = getChildValue(event, 'detail');
  return isObject(detail) ? detail : event;
}

/** Parses the finding in `event`, which is the finding itself, its envelope, or a list of findings. */
export function parseFindingEvent(event: Json): ParsedFinding | undefined {
  const body = getEventBody(event);
  const finding = parseFindingRecord(createFieldGetter(body)('findings.0')) ?? parseFindingRecord(body);
  return finding ?? (body === event ? undefined : parseFindingRecord(event));
}

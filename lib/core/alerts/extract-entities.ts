import type { Alert, EntityType } from '../manifest/trigger.ts';
import { isObject, type Json, type JsonObject } from '../util/json.ts';
import { buildPrincipalArn, createFieldGetter } from './formats.ts';

export type EntityValues = Partial<Record<EntityType, Json[]>>;

const MAX_DEPTH = 16;
/** The patterns match only the end of a path, and a long key would otherwise be searched once for each descendant. */
const MAX_PATH_LENGTH = 64;

/**
 * The fields that contain each type. A path has no list index, case, `_` or `-`, so one pattern matches GuardDuty's
 * `remoteIpDetails.ipAddressV4`, the same path as a key of ASFF's `ProductFields`, and its snake_case form in OCSF.
 */
const PATH_PATTERNS: [EntityType, RegExp][] = [
  ['ip', /\/(?:(?:client|public)?ip|(?:source|private|public)?ipaddress(?:v[46])?|ipv[46]address(?:es)?)$/],
  ['ip', /\/network\/(?:source|destination)ipv[46]$/],
  ['domain', /\/(?:domain(?:name)?|(?:source|destination)domain|query\/hostname)$/],
  ['host', /\/(?:(?:private|public)dnsname|(?<!query\/)hostname)$/],
  ['accessKey', /\/(?:accesskeyid|credentialuid)$/],
  ['bucket', /\/(?:bucketname|s3bucketdetails\/name)$/],
  ['fileHash', /\/(?:(?:executable|file)sha256|(?:filepaths|itempaths|itemdetails)\/hash|hashes\/value)$/],
];
/** These values identify their own type, in any field. */
const VALUE_PATTERNS: [EntityType, RegExp][] = [
  ['instance', /^(?:arn:[\w-]+:ec2:[^/]+:instance\/i-\w+|i-[\da-f]{8,17})$/],
  ['principal', /^arn:[\w-]+:(?:iam|sts):/],
  ['accessKey', /^AWS::IAM::AccessKey:/],
  ['bucket', /^arn:[\w-]+:s3:::/],
];
/** A session of an instance profile's role is named after the instance. */
const INSTANCE_FIELD_PATTERN = /\/instanceid=(i-\w+)$|\/principalid=\w+:(i-[\da-f]{8,17})$/;
const IDENTITY_PATH_PATTERN = /\/(?:accesskeydetails|(?:awsiam)?accesskey|useridentity|resources\/data|user)$/;
const PRINCIPAL_KINDS = new Map([
  ['IAMUser', 'user'],
  ['FederatedUser', 'user'],
  ['AssumedRole', 'role'],
  ['IAMRole', 'role'],
  ['Root', 'root'],
]);

/** Returns the entity values in `record`, a finding or event from AWS, in document order and not normalized. */
export function extractEntityValues(record: Json, alert: Pick<Alert, 'account' | 'region'>): EntityValues {
  const fields = listFields(record, '', 0, []);
  // GuardDuty names the caller's account only if it differs from the finding's.
  const callerAccount = fields.find(([path]) => path.endsWith('/remoteaccountdetails/accountid'))?.[1] ?? alert.account;
  const values: EntityValues = {};
  const addValue = (type: EntityType, value: Json | undefined): void => {
    values[type] ??= [];
    if (value) values[type].push(value);
  };
  for (const [path, value] of fields) {
    if (typeof value === 'string') {
      for (const [type, pattern] of PATH_PATTERNS) if (pattern.test(path)) addValue(type, value);
      for (const [type, pattern] of VALUE_PATTERNS) if (pattern.test(value)) addValue(type, value);
      if (path.endsWith('id')) addValue('instance', INSTANCE_FIELD_PATTERN.exec(`${path}=${value}`)?.findLast(Boolean));
    } else if (isObject(value)) {
      if (IDENTITY_PATH_PATTERN.test(path))
        addValue('principal', readPrincipal(path, value, callerAccount, alert.region));
      // Config and OCSF identify a bucket by its name.
      if ((value.resourceType ?? value.type) === 'AWS::S3::Bucket') addValue('bucket', value.resourceId ?? value.uid);
    }
  }
  return values;
}

/** Appends each object and scalar in `value` to `fields`, with its normalized path. */
function listFields(value: Json, path: string, depth: number, fields: [string, Json][]): [string, Json][] {
  if (depth > MAX_DEPTH) return fields;
  if (Array.isArray(value)) {
    for (const item of value) listFields(item, path, depth + 1, fields);
    return fields;
  }
  fields.push([path, value]);
  for (const [key, child] of isObject(value) ? Object.entries(value) : []) {
    const childPath = `${path}/${key.toLowerCase().replace(/\.\d+_|[_-]/g, '')}`;
    listFields(child, childPath.slice(-MAX_PATH_LENGTH), depth + 1, fields);
  }
  return fields;
}

/** Builds the ARN of an `identity` that has a type and a name. */
function readPrincipal(path: string, identity: JsonObject, defaultAccount: Json, region: string | null): Json {
  const getField = createFieldGetter(identity);
  // Older ASFF findings name a user without a type.
  const type =
    getField('userType', 'user_type', 'principalType', 'type') ?? (path.endsWith('iamaccesskey') && 'IAMUser');
  const kind = PRINCIPAL_KINDS.get(String(type));
  const name = getField('principalName', 'userName', 'user_name', 'name');
  const account = getField('accountId', 'account.uid') ?? defaultAccount;
  if (!kind || (!name && kind !== 'root')) return null;
  if (!account) return kind === 'root' ? null : name;
  return buildPrincipalArn(account, region, kind === 'root' ? kind : `${kind}/${name}`);
}

// Maps between IAM names and SDK names where they differ.

/** The `@aws-sdk/client-…` package suffixes for each IAM prefix, where they differ from the prefix. */
const CLIENTS_BY_PREFIX = new Map<string, string[]>([
  ['access-analyzer', ['accessanalyzer']],
  ['apigateway', ['api-gateway', 'apigatewayv2']],
  ['autoscaling', ['auto-scaling']],
  ['bedrock', ['bedrock-runtime', 'bedrock', 'bedrock-agent', 'bedrock-agent-runtime']],
  ['ce', ['cost-explorer']],
  ['cognito-idp', ['cognito-identity-provider']],
  ['config', ['config-service']],
  ['elasticfilesystem', ['efs']],
  ['elasticloadbalancing', ['elastic-load-balancing-v2', 'elastic-load-balancing']],
  ['elasticmapreduce', ['emr']],
  ['es', ['opensearch']],
  ['events', ['eventbridge']],
  ['logs', ['cloudwatch-logs']],
  ['route53', ['route-53']],
  ['s3', ['s3', 's3-control']],
  ['secretsmanager', ['secrets-manager']],
  ['ses', ['sesv2', 'ses']],
  ['states', ['sfn']],
  ['stepfunctions', ['sfn']],
  ['tag', ['resource-groups-tagging-api']],
]);

/** A service's IAM prefix equals its signing name, except for these. */
const PREFIX_BY_SIGNING_NAME = new Map([
  ['monitoring', 'cloudwatch'],
  ['tagging', 'tag'],
]);

/** The IAM actions that an operation requires, where they differ from its name. */
const ACTIONS_BY_OPERATION = new Map<string, string[]>([
  ['bedrock:Converse', ['InvokeModel']],
  ['dynamodb:TransactGetItems', ['GetItem']],
  ['dynamodb:TransactWriteItems', ['PutItem', 'UpdateItem', 'DeleteItem', 'ConditionCheckItem']],
  ['dynamodb:ExecuteStatement', ['PartiQLSelect', 'PartiQLInsert', 'PartiQLUpdate', 'PartiQLDelete']],
  ['lambda:Invoke', ['InvokeFunction']],
  ['s3:ListObjectsV2', ['ListBucket']],
  ['s3:ListObjects', ['ListBucket']],
  ['s3:HeadBucket', ['ListBucket']],
  ['s3:ListBuckets', ['ListAllMyBuckets']],
  ['s3:ListObjectVersions', ['ListBucketVersions']],
  ['s3:ListMultipartUploads', ['ListBucketMultipartUploads']],
  ['s3:ListParts', ['ListMultipartUploadParts']],
  ['s3:HeadObject', ['GetObject']],
  ['s3:GetObjectAttributes', ['GetObject', 'GetObjectAttributes']],
  ['s3:CopyObject', ['GetObject', 'PutObject']],
  ['s3:DeleteObjects', ['DeleteObject']],
  ['s3:GetBucketCors', ['GetBucketCORS']],
  ['s3:PutBucketCors', ['PutBucketCORS']],
  ['s3:DeleteBucketCors', ['PutBucketCORS']],
  ['s3:DeleteBucketTagging', ['PutBucketTagging']],
  ['s3:GetBucketEncryption', ['GetEncryptionConfiguration']],
  ['s3:PutBucketEncryption', ['PutEncryptionConfiguration']],
  ['s3:DeleteBucketEncryption', ['PutEncryptionConfiguration']],
  ['s3:GetBucketLifecycleConfiguration', ['GetLifecycleConfiguration']],
  ['s3:PutBucketLifecycleConfiguration', ['PutLifecycleConfiguration']],
  ['s3:GetBucketNotificationConfiguration', ['GetBucketNotification']],
  ['s3:PutBucketNotificationConfiguration', ['PutBucketNotification']],
  ['s3:GetBucketReplication', ['GetReplicationConfiguration']],
  ['s3:PutBucketReplication', ['PutReplicationConfiguration']],
  ['s3:GetObjectLockConfiguration', ['GetBucketObjectLockConfiguration']],
  ['s3:GetPublicAccessBlock', ['GetBucketPublicAccessBlock']],
  ['s3:PutPublicAccessBlock', ['PutBucketPublicAccessBlock']],
  ['s3:DeletePublicAccessBlock', ['PutBucketPublicAccessBlock']],
  ['securityhub:GetFindingsV2', ['GetFindings']],
  ['securityhub:BatchUpdateFindingsV2', ['BatchUpdateFindings']],
  ['sns:PublishBatch', ['Publish']],
  ['sqs:SendMessageBatch', ['SendMessage']],
  ['sqs:DeleteMessageBatch', ['DeleteMessage']],
  ['sqs:ChangeMessageVisibilityBatch', ['ChangeMessageVisibility']],
]);

const READ_OPERATION_PATTERN =
  /^(Batch|Transact|Admin)?(Describe|Get|List|Head|Search|Lookup|Query|Scan|Filter)(?![a-z])/;
/** These match `READ_OPERATION_PATTERN`, but return credentials, create an identity (`GetId`) or claim a task. */
const SENSITIVE_READ_OPERATION_PATTERN =
  /^(Batch)?Get(Id$|ActivityTask|ApiKey|.*(Token|Credentials|SecretValue|PasswordData|AccessDetails|Authorization$|Presigned|Signin(?!g)|EmbedUrl))/;

export function getClientNames(service: string): string[] {
  return CLIENTS_BY_PREFIX.get(service) ?? [service];
}

export function getIamPrefix(signingName: string): string {
  return PREFIX_BY_SIGNING_NAME.get(signingName) ?? signingName;
}

export function getIamActions(prefix: string, operation: string): string[] {
  return (ACTIONS_BY_OPERATION.get(`${prefix}:${operation}`) ?? [operation]).map((action) => `${prefix}:${action}`);
}

/** Returns the operation that corresponds to the IAM `action`, such as ListObjectsV2 for `s3:ListBucket`. */
export function findOperationName(prefix: string, action: string): string | undefined {
  const [operation] =
    [...ACTIONS_BY_OPERATION].find(([key, actions]) => key.startsWith(`${prefix}:`) && actions.join() === action) ?? [];
  return operation?.slice(prefix.length + 1);
}

export function isReadOperation(operation: string): boolean {
  return READ_OPERATION_PATTERN.test(operation) && !SENSITIVE_READ_OPERATION_PATTERN.test(operation);
}

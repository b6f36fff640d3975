import { Aws, Duration, RemovalPolicy, Stack, Token, Validations } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table, TableEncryption } from 'aws-cdk-lib/aws-dynamodb';
import { type ISecurityGroup, type IVpc, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { Match, Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import { Effect, ManagedPolicy, PolicyStatement, type Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { BlockPublicAccess, Bucket, BucketEncryption } from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { computeHash } from '../core/util/hash.ts';
import { EVENT_SOURCE } from '../engine/lifecycle/run-event.ts';
import { RECONCILIATION_INTERVAL_MS } from '../engine/lifecycle/scheduled-reconciliation.ts';
import { BLOB_LIFETIMES_DAYS, INDEX_SORT_KEY, INDEXES, type IndexName, TABLE_KEYS } from '../io/storage/layout.ts';
import type { StateMachineMode } from '../runs/log/records.ts';
import { buildNotifyFunctionPrefix, MODE_SEPARATORS } from '../runtime/aws/arns.ts';
import type { StackSettings } from '../runtime/aws/settings.ts';
import { loadDotEnv } from '../runtime/local/secrets.ts';
import { createSharedFunction, FUNCTION_TAG } from './functions.ts';
import { grantActions } from './grants.ts';
import { MachineCleanup } from './machine-cleanup.ts';

const STATE_MACHINE_WILDCARD_REASON = 'Only the state machines of these agents have this name prefix.';

export interface BackendProps {
  /**
   * The stage in `stepagent.yaml` whose variables, secret prefix and `dryRun` apply.
   * @default no stage: the top-level `vars` apply
   */
  readonly stage?: string;
  /**
   * Encrypts the table, the bucket, the logs and the execution history.
   * @default keys that AWS manages
   */
  readonly encryptionKey?: IKey;
  /**
   * Runs the agents' functions in this VPC's private subnets, for private tools and Bedrock's private endpoints.
   * @default no VPC
   */
  readonly vpc?: IVpc;
  /** @default one month */
  readonly logRetention?: RetentionDays;
}

/** The resources that agents share: the table and bucket that store their runs, and scheduled reconciliation. */
export class Backend extends Construct {
  readonly stage?: string;
  readonly table: Table;
  readonly bucket: Bucket;
  readonly encryptionKey?: IKey;
  readonly vpc?: IVpc;
  /**
   * The security group of the agents' functions, if `vpc` is set.
   * Allow inbound traffic from it to the databases and services that tools use.
   */
  readonly securityGroup?: ISecurityGroup;
  readonly logRetention?: RetentionDays;
  /** Prefixes state machine and function names. ARNs built from names avoid a dependency cycle with roles. */
  readonly namePrefix: string;
  readonly settings: StackSettings;
  /** The URL of the HTTP API, for approval links. `Api` sets it before any agent is created. */
  apiUrl?: string;
  /** @internal The agents and workflows that use this backend. */
  readonly agentNames = new Set<string>();
  /** @internal */
  readonly machineCleanup: MachineCleanup;
  readonly #runAccess: ManagedPolicy;

  constructor(scope: Construct, id: string, props: BackendProps = {}) {
    super(scope, id);
    const { stage, encryptionKey, vpc, logRetention } = props;
    checkStageVariable(scope, props);
    this.stage = stage;
    this.encryptionKey = encryptionKey;
    this.vpc = vpc;
    this.securityGroup = vpc && new SecurityGroup(this, 'Functions', { vpc });
    this.logRetention = logRetention;
    this.namePrefix = buildNamePrefix(this);
    this.table = createRunTable(this, encryptionKey);
    this.bucket = createBlobBucket(this, encryptionKey);
    this.settings = {
      STEPAGENT_TABLE: this.table.tableName,
      STEPAGENT_BUCKET: this.bucket.bucketName,
      STEPAGENT_MACHINE_PREFIX: this.buildArn('stateMachine', ''),
    };
    this.#runAccess = this.#createRunAccessPolicy();
    if (encryptionKey) grantKeyToLogs(encryptionKey);
    this.#addReconciliation();
    this.machineCleanup = new MachineCleanup(this, 'Cleanup');
  }

  getMachineName(agent: string, mode: StateMachineMode): string {
    return this.namePrefix + MODE_SEPARATORS[mode] + agent;
  }

  buildArn(resource: 'stateMachine' | 'execution', agent: string, mode: StateMachineMode = 'standard'): string {
    return `arn:${Aws.PARTITION}:states:${Aws.REGION}:${Aws.ACCOUNT_ID}:${resource}:${this.getMachineName(agent, mode)}`;
  }

  /** IAM resources that cover the state machines, or the executions, of all agents in both modes. */
  getArnPatterns(resource: 'stateMachine' | 'execution'): string[] {
    return [this.buildArn(resource, '*', 'standard'), this.buildArn(resource, '*', 'express')];
  }

  /** Allows a runtime function to read and append to runs, start and resume executions, and publish events. */
  grantRuns(role: Role): void {
    role.addManagedPolicy(this.#runAccess);
  }

  /**
   * Allows every runtime function to invoke the agents' Notify functions.
   * @internal
   */
  allowSlackUpdates(): void {
    const arn = `arn:${Aws.PARTITION}:lambda:${Aws.REGION}:${Aws.ACCOUNT_ID}:function:${buildNotifyFunctionPrefix(this.namePrefix)}*`;
    grantActions(this.#runAccess, ['lambda:InvokeFunction'], [arn], 'Only the Notify functions have this name prefix.');
  }

  grantList(role: Role, indexes: IndexName[]): void {
    const resources = indexes.map((index) => `${this.table.tableArn}/index/${index}`);
    role.addToPrincipalPolicy(new PolicyStatement({ actions: ['dynamodb:Query'], resources }));
  }

  /** Denies user code access to runs, regardless of the permissions that its author granted. */
  denyRuns(role: Role): void {
    const resources = [
      this.table.tableArn,
      `${this.table.tableArn}/*`,
      this.bucket.bucketArn,
      this.bucket.arnForObjects('*'),
      ...this.getArnPatterns('stateMachine'),
      ...this.getArnPatterns('execution'),
    ];
    role.addToPrincipalPolicy(
      new PolicyStatement({ effect: Effect.DENY, actions: ['dynamodb:*', 's3:*', 'states:*'], resources }),
    );
    // The API function trusts the identity in its event, and a tool function does not check for approval.
    const conditions = { Null: { [`aws:ResourceTag/${FUNCTION_TAG}`]: 'false' } };
    role.addToPrincipalPolicy(
      new PolicyStatement({ effect: Effect.DENY, actions: ['lambda:*'], resources: ['*'], conditions }),
    );
  }

  /**
   * The other backends of the same top-level stack, whose run events this backend's triggers accept.
   * A backend of another stage is excluded, as is one that shares an agent name.
   * @internal
   */
  findPeers(): Backend[] {
    const rootStack = this.node.scopes.find(Stack.isStack) as Stack;
    return rootStack.node
      .findAll()
      .filter((backend) => backend instanceof Backend)
      .filter(
        (backend) =>
          backend !== this && backend.stage === this.stage && backend.agentNames.isDisjointFrom(this.agentNames),
      );
  }

  #createRunAccessPolicy(): ManagedPolicy {
    const policy = new ManagedPolicy(this, 'RunAccess');
    const { table, bucket, encryptionKey } = this;
    policy.addStatements(
      new PolicyStatement({
        actions: ['GetItem', 'PutItem', 'UpdateItem', 'DeleteItem', 'Query'].map((action) => `dynamodb:${action}`),
        resources: [table.tableArn],
      }),
      // Without `s3:ListBucket`, S3 reports an unfinished upload as AccessDenied rather than NoSuchKey.
      new PolicyStatement({ actions: ['s3:ListBucket'], resources: [bucket.bucketArn] }),
    );
    grantActions(
      policy,
      ['s3:GetObject', 's3:PutObject'],
      [bucket.arnForObjects('*')],
      'Blobs are named for their run and content.',
    );
    grantActions(
      policy,
      ['states:StartExecution', 'states:DescribeStateMachine'],
      this.getArnPatterns('stateMachine'),
      STATE_MACHINE_WILDCARD_REASON,
    );
    grantActions(
      policy,
      ['states:SendTaskSuccess'],
      ['*'],
      'This action has no IAM resource. The task token grants access.',
    );
    policy.addStatements(
      new PolicyStatement({
        actions: ['events:PutEvents'],
        resources: [`arn:${Aws.PARTITION}:events:${Aws.REGION}:${Aws.ACCOUNT_ID}:event-bus/default`],
        conditions: { 'ForAllValues:StringEquals': { 'events:source': EVENT_SOURCE } },
      }),
    );
    if (encryptionKey) {
      policy.addStatements(
        new PolicyStatement({ actions: ['kms:Decrypt', 'kms:GenerateDataKey'], resources: [encryptionKey.keyArn] }),
      );
    }
    return policy;
  }

  #addReconciliation(): void {
    const { lambda: reconcileFunction, role } = createSharedFunction(this, 'Sweep', this, {
      handler: 'reconcile',
      roleId: 'SweepRole',
      timeoutMs: 4 * 60_000,
      memorySize: 512,
    });
    this.grantList(role, ['allRuns', 'openRuns']);
    grantActions(role, ['states:DescribeExecution'], [this.buildArn('execution', '*')], STATE_MACHINE_WILDCARD_REASON);
    const targets = [new LambdaFunction(reconcileFunction)];
    new Rule(this, 'SweepSchedule', { schedule: Schedule.rate(Duration.millis(RECONCILIATION_INTERVAL_MS)), targets });
    new Rule(this, 'ExecutionDied', {
      eventPattern: {
        source: ['aws.states'],
        detailType: ['Step Functions Execution Status Change'],
        detail: {
          // Express state machines publish no status events.
          stateMachineArn: Match.prefix(this.settings.STEPAGENT_MACHINE_PREFIX),
          // The state machine reaches a `Stepagent.*` Fail state only after it has closed the run.
          // With a customer managed key, events have no `error` to identify those failures.
          $or: [
            { status: ['ABORTED', 'TIMED_OUT'] },
            { status: ['FAILED'], error: [{ 'anything-but': { prefix: 'Stepagent.' } }, { exists: false }] },
          ],
        },
      },
      targets,
    });
  }
}

/** Ignoring STEPAGENT_STAGE would deploy production, and applying it would overwrite the production stack. */
function checkStageVariable({ node }: Construct, props: BackendProps): void {
  // biome-ignore lint/style/noProcessEnv: the variable is only checked, and never selects the stage.
  const environmentStage = process.env.STEPAGENT_STAGE;
  if (environmentStage && !('stage' in props))
    throw new Error(
      `${node.path}: STEPAGENT_STAGE is "${environmentStage}", but the "stage" prop is not set. Pass stage: process.env.STEPAGENT_STAGE, and give each stage its own stack name.`,
    );
  const dotEnvStage = environmentStage === undefined && !props.stage && loadDotEnv({}).STEPAGENT_STAGE;
  if (dotEnvStage)
    throw new Error(
      `${node.path}: .env sets STEPAGENT_STAGE to "${dotEnvStage}", but the CDK does not read .env. Run STEPAGENT_STAGE=${dotEnvStage} npx cdk deploy, or set the variable to an empty string to deploy with no stage.`,
    );
}

function buildNamePrefix(scope: Construct): string {
  const { stackName } = Stack.of(scope);
  const label = Token.isUnresolved(stackName) ? 'stepagent' : stackName;
  return `${label.slice(0, 22)}-${computeHash(label + scope.node.addr).slice(0, 8)}`;
}

function createRunTable(scope: Construct, encryptionKey: IKey | undefined): Table {
  const toKeyAttribute = (name: string) => ({ name, type: AttributeType.STRING });
  const table = new Table(scope, 'Table', {
    partitionKey: toKeyAttribute(TABLE_KEYS.partition),
    sortKey: toKeyAttribute(TABLE_KEYS.sort),
    timeToLiveAttribute: TABLE_KEYS.expiry,
    billingMode: BillingMode.PAY_PER_REQUEST,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    encryption: encryptionKey && TableEncryption.CUSTOMER_MANAGED,
    encryptionKey,
    removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
  });
  for (const indexName of INDEXES) {
    table.addGlobalSecondaryIndex({
      indexName,
      partitionKey: toKeyAttribute(indexName),
      sortKey: toKeyAttribute(INDEX_SORT_KEY),
    });
  }
  return table;
}

function createBlobBucket(scope: Construct, encryptionKey: IKey | undefined): Bucket {
  const bucket = new Bucket(scope, 'Bucket', {
    encryption: encryptionKey ? BucketEncryption.KMS : BucketEncryption.S3_MANAGED,
    encryptionKey,
    bucketKeyEnabled: encryptionKey !== undefined,
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    lifecycleRules: BLOB_LIFETIMES_DAYS.map((days) => ({ prefix: `${days}d/`, expiration: Duration.days(days + 1) })),
    removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
  });
  Validations.of(bucket).acknowledge({
    id: 'AwsSolutions-S1',
    reason:
      "Only the stack's own functions reach this bucket. CloudTrail data events can audit it with no second bucket.",
  });
  return bucket;
}

function grantKeyToLogs(key: IKey): void {
  const logGroupArnPattern = `arn:${Aws.PARTITION}:logs:${Aws.REGION}:${Aws.ACCOUNT_ID}:log-group:*`;
  key.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal(`logs.${Aws.REGION}.amazonaws.com`)],
      actions: ['kms:Encrypt', 'kms:Decrypt', 'kms:ReEncrypt*', 'kms:GenerateDataKey*', 'kms:DescribeKey'],
      resources: ['*'],
      conditions: { ArnLike: { 'kms:EncryptionContext:aws:logs:arn': logGroupArnPattern } },
    }),
  );
}

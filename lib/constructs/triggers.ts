import { Aws, Duration, Lazy, RemovalPolicy } from 'aws-cdk-lib';
import { CfnRule } from 'aws-cdk-lib/aws-events';
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { CfnSchedule } from 'aws-cdk-lib/aws-scheduler';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { IStateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Construct } from 'constructs';
import type { Manifest } from '../core/manifest/workflow.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import { type JsonObject, stringifyJson } from '../core/util/json.ts';
import { findPatternValues } from '../triggers/pattern.ts';
import { createScheduleEvent, listSchedules } from '../triggers/schedule-event.ts';
import type { Backend } from './backend.ts';
import { createSharedFunction } from './functions.ts';

const CONSUMER_TIMEOUT_MS = 60_000;
/** A throttled invocation counts as a receive, so this allows 4 hours of retries at the concurrency limit. */
const MAX_RECEIVE_COUNT = 40;

export interface TriggersProps {
  readonly backend: Backend;
  readonly manifests: Manifest[];
  /** No event is delivered before these are created, or after their deletion has begun. */
  readonly stateMachines?: IStateMachine[];
}

/**
 * Delivers events and schedules to the agents through one queue.
 * Creates no resources if `manifests` has no triggers other than webhooks.
 */
export class Triggers extends Construct {
  /** Use this as the target of a rule on another event bus, to deliver its events to the agents. */
  readonly queue?: Queue;
  /** The dead-letter queue, for events that could not be delivered. */
  readonly deadLetters?: Queue;

  constructor(scope: Construct, id: string, { backend, manifests, stateMachines = [] }: TriggersProps) {
    super(scope, id);
    const triggeredManifests = manifests.filter(({ triggers }) => triggers?.some(({ type }) => type !== 'webhook'));
    if (triggeredManifests.length === 0) return;
    const queueProps = {
      encryption: backend.encryptionKey ? QueueEncryption.KMS : QueueEncryption.SQS_MANAGED,
      encryptionMasterKey: backend.encryptionKey,
      enforceSSL: true,
      retentionPeriod: Duration.days(14),
    };
    const deadLetterQueue = new Queue(this, 'DeadLetters', {
      ...queueProps,
      removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
    });
    const queue = new Queue(this, 'Queue', {
      ...queueProps,
      // A message keeps its enqueue timestamp, so the dead-letter queue retains it for at least 10 days.
      retentionPeriod: Duration.days(4),
      visibilityTimeout: Duration.millis(6 * CONSUMER_TIMEOUT_MS),
      deadLetterQueue: { queue: deadLetterQueue, maxReceiveCount: MAX_RECEIVE_COUNT },
    });
    this.queue = queue;
    this.deadLetters = deadLetterQueue;
    const deliveryResources = {
      backend,
      queue,
      deadLetterQueue,
      consumer: addConsumer(this, backend, queue, triggeredManifests),
    };
    deliveryResources.consumer.node.addDependency(...stateMachines);
    addRules(this, deliveryResources, triggeredManifests);
    addSchedules(this, deliveryResources, triggeredManifests);
  }
}

interface DeliveryResources {
  backend: Backend;
  queue: Queue;
  deadLetterQueue: Queue;
  /**
   * Rules and schedules depend on this function, so that their first events cannot reach it with outdated manifests.
   */
  consumer: Construct;
}

function addConsumer(scope: Construct, backend: Backend, queue: Queue, manifests: Manifest[]): Construct {
  const listPeerNames = (): string[] => backend.findPeers().map(({ namePrefix }) => namePrefix);
  const { lambda: consumer } = createSharedFunction(scope, 'Trigger', backend, {
    handler: 'trigger',
    roleId: 'TriggerRole',
    manifests,
    environment: { STEPAGENT_PEER_DEPLOYMENTS: Lazy.string({ produce: () => listPeerNames().join() || undefined }) },
    timeoutMs: CONSUMER_TIMEOUT_MS,
    memorySize: 1024,
  });
  // An alert burst must leave most of the account's concurrency, which can be as low as 10, for the runs.
  consumer.addEventSource(new SqsEventSource(queue, { reportBatchItemFailures: true, maxConcurrency: 2 }));
  return consumer;
}

/**
 * Adds one rule per distinct pattern.
 * CDK's SQS target would add a statement per rule, and exceed the queue policy limit.
 */
function addRules(
  scope: Construct,
  { backend, queue, deadLetterQueue, consumer }: DeliveryResources,
  manifests: Manifest[],
): void {
  const patterns = new Map<string, JsonObject>();
  for (const trigger of manifests.flatMap(({ triggers = [] }) => triggers)) {
    if ('pattern' in trigger) patterns.set(computeFingerprint(trigger.pattern).slice(0, 12), trigger.pattern);
  }
  if (patterns.size === 0) return;

  // Agents that share a backend each have a queue, and may have the same pattern.
  const namePrefix = `${backend.namePrefix}-${scope.node.addr.slice(-8)}`;
  const principals = [new ServicePrincipal('events.amazonaws.com')];
  const ruleArnPattern = `arn:${Aws.PARTITION}:events:${Aws.REGION}:${Aws.ACCOUNT_ID}:rule/${namePrefix}-*`;
  for (const target of [queue, deadLetterQueue]) {
    const conditions = { ArnLike: { 'aws:SourceArn': ruleArnPattern } };
    target.addToResourcePolicy(
      new PolicyStatement({ principals, actions: ['sqs:SendMessage'], resources: [target.queueArn], conditions }),
    );
  }
  backend.encryptionKey?.addToResourcePolicy(
    new PolicyStatement({
      principals,
      actions: ['kms:Decrypt', 'kms:GenerateDataKey'],
      resources: ['*'],
      conditions: { StringEquals: { 'aws:SourceAccount': Aws.ACCOUNT_ID } },
    }),
  );
  for (const [hash, pattern] of patterns) {
    const rule = new CfnRule(scope, `Rule-${hash}`, {
      name: `${namePrefix}-${hash}`,
      state: selectsReadOnlyEvents(pattern) ? 'ENABLED_WITH_ALL_CLOUDTRAIL_MANAGEMENT_EVENTS' : 'ENABLED',
      targets: [{ id: 'Queue', arn: queue.queueArn, deadLetterConfig: { arn: deadLetterQueue.queueArn } }],
    });
    // Pass JSON text, because a pattern may contain null and a CloudFormation template may not.
    rule.addPropertyOverride('EventPattern', stringifyJson(pattern));
    rule.node.addDependency(consumer, queue, deadLetterQueue);
  }
}

/** CloudTrail's read-only management events are too numerous to enable for a pattern that does not select them. */
function selectsReadOnlyEvents(pattern: JsonObject): boolean {
  return (
    findPatternValues(pattern, 'detail.eventName').length > 0 ||
    findPatternValues(pattern, 'detail.readOnly').includes(true)
  );
}

function addSchedules(
  scope: Construct,
  { backend, queue, deadLetterQueue, consumer }: DeliveryResources,
  manifests: Manifest[],
): void {
  const schedules = new Map(
    manifests.flatMap((manifest) =>
      listSchedules(manifest).map((schedule) => [`${manifest.name}-${schedule.id}`, { manifest, schedule }] as const),
    ),
  );
  if (schedules.size === 0) return;

  const conditions = { StringEquals: { 'aws:SourceAccount': Aws.ACCOUNT_ID } };
  const role = new Role(scope, 'SchedulerRole', {
    assumedBy: new ServicePrincipal('scheduler.amazonaws.com', { conditions }),
  });
  for (const target of [queue, deadLetterQueue]) target.grant(role, 'sqs:SendMessage');
  if (backend.encryptionKey) {
    const resources = [backend.encryptionKey.keyArn];
    role.addToPrincipalPolicy(new PolicyStatement({ actions: ['kms:Decrypt', 'kms:GenerateDataKey'], resources }));
  }
  for (const [id, { manifest, schedule }] of schedules) {
    new CfnSchedule(scope, `Schedule-${id}`, {
      scheduleExpression: schedule.expression,
      scheduleExpressionTimezone: schedule.timezone,
      flexibleTimeWindow: { mode: 'OFF' },
      target: {
        arn: queue.queueArn,
        roleArn: role.roleArn,
        deadLetterConfig: { arn: deadLetterQueue.queueArn },
        input: stringifyJson(createScheduleEvent(manifest.name, schedule, '<aws.scheduler.scheduled-time>')),
      },
    }).node.addDependency(consumer, role);
  }
}

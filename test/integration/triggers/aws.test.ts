import { expect, jest, test } from '@jest/globals';
import { App, Stack, Validations } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { AwsSolutionsChecks } from 'cdk-nag';
import { Backend } from '../../../lib/constructs/backend.ts';
import { Monitoring } from '../../../lib/constructs/monitoring.ts';
import { Triggers } from '../../../lib/constructs/triggers.ts';
import { resumeRun } from '../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { claimMetrics } from '../../../lib/telemetry/metrics.ts';
import { publishMetrics } from '../../../lib/telemetry/publish-metrics.ts';
import { createTempDirectory } from '../../support/files.ts';
import { listResources } from '../../support/template.ts';
import { compileTriggerManifest, createGuardDutyEvent, deployTriggeredAgent } from './support.ts';

test.each([false, true])(
  '50 agents share rules and one queue, with no cdk-nag finding (customer managed key: %s)',
  async (hasCustomerKey) => {
    const app = new App({
      outdir: createTempDirectory(),
      context: { '@aws-cdk/core:validateAgainstDefaultRules': true },
    });
    const stack = new Stack(app, 'Test');
    const encryptionKey = hasCustomerKey ? new Key(stack, 'Key', { enableKeyRotation: true }) : undefined;
    const backend = new Backend(stack, 'Backend', { encryptionKey });
    const createTriggers = (index) => [
      { type: 'guardduty' },
      { type: 'eventbridge', pattern: { source: [`app.${index}`] } },
      { type: 'schedule', rate: '1h' },
    ];
    const manifests = Array.from({ length: 50 }, (_, index) =>
      compileTriggerManifest(createTriggers(index), index ? `agent-${index}` : 'agent'),
    );
    const { deadLetters } = new Triggers(stack, 'Triggers', { backend, manifests });
    const alarmTopic = Topic.fromTopicArn(stack, 'Topic', 'arn:aws:sns:us-east-1:111122223333:alarms');
    new Monitoring(stack, 'Monitoring', { backend, deadLetters, alarmTopic });
    Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
    const template = Template.fromStack(stack).toJSON();
    const listProperties = (type) =>
      listResources(template, `AWS::${type}`).flatMap(({ id, Properties }) =>
        id.startsWith('Backend') ? [] : Properties,
      );

    expect(listProperties('Events::Rule').filter(({ Targets }) => Targets[0].DeadLetterConfig)).toHaveLength(51);
    expect(listProperties('SQS::QueuePolicy').map(({ PolicyDocument }) => PolicyDocument.Statement.length)).toEqual([
      2, 2,
    ]);
    expect(listProperties('SQS::Queue').map((queue) => 'KmsMasterKeyId' in queue)).toEqual([
      hasCustomerKey,
      hasCustomerKey,
    ]);
    expect(JSON.stringify(listProperties('KMS::Key')).includes('events.amazonaws.com')).toBe(hasCustomerKey);
    expect(listProperties('Lambda::EventSourceMapping')).toMatchObject([
      { FunctionResponseTypes: ['ReportBatchItemFailures'] },
    ]);
    expect(listProperties('CloudWatch::Alarm').map(({ AlarmActions }) => AlarmActions)).toEqual(
      Array(3).fill([alarmTopic.topicArn]),
    );
    const dashboard = JSON.stringify(listProperties('CloudWatch::Dashboard'));
    for (const metric of ['Runs', 'Duration', 'InputTokens', 'OutputTokens', 'CostUsd'])
      expect(dashboard).toContain(`\\"${metric}\\",\\"service\\"`);
    expect(listProperties('Scheduler::Schedule')).toHaveLength(50);

    const agent = await deployTriggeredAgent(createTriggers(0));
    const { Input } = listProperties('Scheduler::Schedule')[0].Target;
    const createScheduleEvent = (time) =>
      JSON.parse(Input.replace('<aws.scheduler.scheduled-time>', `2026-01-01T${time}:00Z`));
    expect(
      await agent.collectOutcomes(
        createScheduleEvent('01:00'),
        createScheduleEvent('01:00'),
        createScheduleEvent('02:00'),
      ),
    ).toEqual(['started', 'redelivered', 'started']);
  },
);

test("a run's metrics are logged once, even if its side effects are applied twice", async () => {
  const agent = await deployTriggeredAgent([{ type: 'guardduty' }]);
  const [{ runId }] = await agent.sendEvent(createGuardDutyEvent('a'));
  const { usage } = await agent.waitForEndOrPause(runId);
  const run = await agent.runtime.runs.read(runId);
  const writeSpy = jest.spyOn(process.stdout, 'write').mockReturnValue(true);
  await Promise.all([1, 2].map(() => publishMetrics(agent.runtime.table, run, 'Test-1a')));
  const lines = writeSpy.mock.calls.map(([line]) => JSON.parse(line));
  writeSpy.mockRestore();
  expect(lines).toMatchObject([{ service: 'Test-1a', Runs: 1, RunsFailed: 0, CostUsd: usage.costUsd }]);
  expect(lines[0]._aws.CloudWatchMetrics).toMatchObject([{ Namespace: 'Stepagent', Dimensions: [['service']] }]);
});

test("a resumed run's metrics cover only the new attempt, and a child run has none", async () => {
  const replies = [{ calls: [{ tool: 'sum', input: { expression: '1+1' } }] }, { error: 'auth' }, { text: 'Done.' }];
  const agent = await deployTriggeredAgent([{ type: 'guardduty' }], {
    script: () => replies.shift(),
    tools: { sum: { type: 'calculator' } },
  });
  const { runs, table } = agent.runtime;
  const [{ runId }] = await agent.sendEvent(createGuardDutyEvent('a'));
  await agent.waitForEndOrPause(runId);
  const firstMetrics = await claimMetrics(table, await runs.read(runId));
  await resumeRun(agent.runtime, runId, 'operator');
  const { usage } = await agent.waitForEndOrPause(runId);
  const run = await runs.read(runId);
  const childRun = { ...run, created: { ...run.created, parent: { runId: 'parent', workflow: 'flow' } } };
  expect(await claimMetrics(table, childRun)).toBeUndefined();
  const secondMetrics = await claimMetrics(table, run);
  expect([firstMetrics.RunsFailed, secondMetrics.RunsFailed]).toEqual([1, 0]);
  expect(firstMetrics.InputTokens).toBeGreaterThan(0);
  expect(firstMetrics.InputTokens + secondMetrics.InputTokens).toBe(usage.inputTokens);
});

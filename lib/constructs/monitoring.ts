import { Duration } from 'aws-cdk-lib';
import {
  type Alarm,
  AlarmStatusWidget,
  Dashboard,
  GraphWidget,
  Metric,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { METRIC_NAMESPACE, type MetricName } from '../telemetry/metrics.ts';
import type { Backend } from './backend.ts';

export interface MonitoringProps {
  readonly backend: Backend;
  /** @default no alarm for undelivered events */
  readonly deadLetters?: IQueue;
  /** @default the alarms have no action */
  readonly alarmTopic?: ITopic;
}

/** Alarms for conditions that need an operator, and a dashboard of runs, latency, tokens and cost. */
export class Monitoring extends Construct {
  readonly alarms: Alarm[] = [];
  readonly dashboard: Dashboard;

  constructor(scope: Construct, id: string, { backend, deadLetters: deadLetterQueue, alarmTopic }: MonitoringProps) {
    super(scope, id);
    const createMetric = (metricName: MetricName, statistic = 'Sum'): Metric =>
      new Metric({
        namespace: METRIC_NAMESPACE,
        metricName,
        dimensionsMap: { service: backend.namePrefix },
        statistic,
        period: Duration.minutes(5),
      });

    const resumeHint = 'See `stepagent runs list`, and resume them with `stepagent runs resume`.';
    this.#addAlarm('FailedRuns', createMetric('RunsFailed'), `Runs have failed. ${resumeHint}`);
    this.#addAlarm('OverBudget', createMetric('RunsOverBudget'), `Runs have stopped at a cost limit. ${resumeHint}`);
    if (deadLetterQueue) {
      const deadLetterMetric = deadLetterQueue.metricApproximateNumberOfMessagesVisible();
      this.#addAlarm(
        'DeadLetters',
        deadLetterMetric,
        'Events could not be delivered. Fix the cause, then redrive them.',
      );
    }
    if (alarmTopic) for (const alarm of this.alarms) alarm.addAlarmAction(new SnsAction(alarmTopic));

    const createGraph = (title: string, metrics: Metric[]): GraphWidget =>
      new GraphWidget({ title, left: metrics, width: 12 });
    const createPercentileMetrics = (name: MetricName): Metric[] =>
      ['p50', 'p95'].map((statistic) => createMetric(name, statistic).with({ label: `${name} ${statistic}` }));
    this.dashboard = new Dashboard(this, 'Dashboard', {
      widgets: [
        [new AlarmStatusWidget({ alarms: this.alarms, width: 24, height: 2 })],
        [
          createGraph('Runs', [createMetric('Runs'), createMetric('RunsFailed'), createMetric('RunsOverBudget')]),
          createGraph('Latency', [...createPercentileMetrics('Duration'), ...createPercentileMetrics('QueueTime')]),
        ],
        [
          createGraph('Tokens', [
            createMetric('InputTokens'),
            createMetric('CacheReadTokens'),
            createMetric('OutputTokens'),
          ]),
          createGraph('Cost in US dollars', [createMetric('CostUsd')]),
        ],
      ],
    });
  }

  #addAlarm(id: string, metric: Metric, alarmDescription: string): void {
    const treatMissingData = TreatMissingData.NOT_BREACHING;
    this.alarms.push(
      metric.createAlarm(this, id, { alarmDescription, threshold: 1, evaluationPeriods: 1, treatMissingData }),
    );
  }
}

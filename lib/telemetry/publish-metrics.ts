import type { Table } from '../io/storage/table.ts';
import type { Run } from '../runs/log/run.ts';
import { claimMetrics, METRIC_NAMESPACE, METRIC_UNITS, type MetricName } from './metrics.ts';

/** Logs the metrics of an ended `run` once. `deploymentName` is the only dimension, since each dimension is billed. */
export async function publishMetrics(table: Table, run: Run, deploymentName: string): Promise<void> {
  const metricValues = await claimMetrics(table, run);
  if (!metricValues) return;
  const { Metrics } = await import('@aws-lambda-powertools/metrics');
  const metrics = new Metrics({ namespace: METRIC_NAMESPACE, serviceName: deploymentName });
  for (const [name, value] of Object.entries(metricValues))
    metrics.addMetric(name, METRIC_UNITS[name as MetricName], value);
  metrics.addMetadata('agent', run.created.agent);
  metrics.addMetadata('runId', run.id);
  metrics.publishStoredMetrics();
}

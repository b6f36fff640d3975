import { join } from 'node:path';
import { stopFunctions, sumFunctionMetric } from '../competitors.mjs';
import { countRunTokens } from '../harness/model.mjs';
import { deployStack } from '../harness/stack.mjs';
import { createComparisonRow, formatTable, sumValues } from '../harness/statistics.mjs';
import { PRICES } from '../prices.mjs';

const MONTHLY_ALERT_COUNTS = [1000, 1_000_000];
const MONTH_MS = 30 * 24 * 60 * 60 * 1000;
const BYTES_PER_GB = 2 ** 30;
/** Assumed, since a scripted model has no latency: 5 s at 512 MB per model call, and 0.1 s at 1 GB per invocation. */
const GB_SECONDS = { modelCall: 2.5, invocation: 0.1 };
/** SQS requests per alert: SendMessage, ReceiveMessage and DeleteMessage. */
const QUEUE_REQUEST_COUNT = 3;
/** What this group measured at that commit, with the same prices, assumptions and finding: US dollars per 1,000 alerts. */
const AWS_COST_BASELINE = ['Commit 4a00256', 0.409];

/** Measures one finding of the example agent, from the trigger's queue to the end of its run. */
export async function measureGroup(harness) {
  const { product, cloud, model } = harness;
  const readAgentFile = (path) => product.readDataFile(join(harness.directory, 'agents', path));
  const finding = readAgentFile('guardduty-triage/finding.json');
  const getReply = product.compileReplies(readAgentFile('guardduty-triage.script.yaml'), (_path, message) => {
    throw new Error(message);
  });
  const modelCalls = model.setScript((request) => getReply(request, { input: finding }));
  const stack = deployStack(harness, { triggers: [{ type: 'guardduty' }], ...readAgentFile('guardduty-triage.yaml') });

  const { transitionCount, usage } = await cloud
    .measureUsage(async () => {
      await stack.getHandler('trigger').invoke({ Records: [{ messageId: '1', body: JSON.stringify(finding) }] });
      const execution = cloud.executions.pop();
      if (!execution) throw new Error('The finding started no run.');
      return stack.runStateMachine(JSON.parse(execution.input), execution.name);
    })
    .finally(() => stopFunctions(stack));

  const invocationCount = sumFunctionMetric(stack, 'invocationCount');
  const gbSeconds = modelCalls.length * GB_SECONDS.modelCall + invocationCount * GB_SECONDS.invocation;
  const storedGb = sumValues(usage.writes.map(({ addedBytes }) => addedBytes)) / BYTES_PER_GB;
  const awsLineItems = [
    ['State transitions', transitionCount, PRICES.transition],
    ['Lambda requests', invocationCount, PRICES.lambdaRequest],
    ['Lambda GB-seconds (assumed)', gbSeconds, PRICES.armGbSecond],
    ['DynamoDB write units', sumValues(usage.writes.map(({ units }) => units)), PRICES.writeUnit],
    ['DynamoDB read units', sumValues(usage.reads.map(({ units }) => units)), PRICES.readUnit],
    ['DynamoDB GB-months, over the retention', (storedGb * stack.manifest.retentionMs) / MONTH_MS, PRICES.tableGbMonth],
    ['S3 puts', usage.objectPutCount, PRICES.objectPut],
    ['S3 gets', usage.objectGetCount, PRICES.objectGet],
    ['SQS requests (assumed)', QUEUE_REQUEST_COUNT, PRICES.queueRequest],
    ['EventBridge events', usage.eventCount, PRICES.event],
    ['Log GB', sumFunctionMetric(stack, 'logBytes') / BYTES_PER_GB, PRICES.logGb],
  ];
  const { id, price } = stack.manifest.model;
  const tokens = countRunTokens(product, modelCalls);
  const modelLineItems = [
    ['Uncached input tokens', tokens.uncached, price.input / 1e6],
    ['Tokens written to the cache', tokens.cacheWrite, price.cacheWrite / 1e6],
    ['Tokens read from the cache', tokens.cacheRead, price.cacheRead / 1e6],
    ['Output tokens', tokens.output, price.output / 1e6],
  ];

  const computeCosts = (lineItems) =>
    MONTHLY_ALERT_COUNTS.map(
      (alertCount) => alertCount * sumValues(lineItems.map(([, count, unitPriceUsd]) => count * unitPriceUsd)),
    );
  const createRows = (title, lineItems) => [
    ...lineItems.map((lineItem) => [lineItem[0], lineItem[1], ...computeCosts([lineItem])]),
    [`**${title}**`, '', ...computeCosts(lineItems)],
  ];
  return {
    targets: [
      createComparisonRow('AWS cost of 1,000 alerts, $', computeCosts(awsLineItems)[0], AWS_COST_BASELINE, 0.6),
    ],
    details: [
      '## Monthly cost of the example agent',
      `One run's counts at list prices, on ${id}. Tokens come from a scripted model and simulated caching; a real ` +
        `model generates more. Lambda time assumes ${GB_SECONDS.modelCall} GB-seconds per model call and ` +
        `${GB_SECONDS.invocation} per invocation, including those of the code tools. Fixed costs (alarms, metrics, backups, scheduled reconciliation) are excluded.`,
      formatTable(
        ['', 'Per alert', ...MONTHLY_ALERT_COUNTS.map((alertCount) => `${alertCount.toLocaleString('en')} alerts, $`)],
        [...createRows('AWS', awsLineItems), ...createRows('Model', modelLineItems)],
      ),
    ],
  };
}

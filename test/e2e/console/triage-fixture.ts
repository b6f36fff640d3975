import { expect } from '@jest/globals';
import { createCliProject } from '../../support/cli.ts';
import { startDev } from '../../support/dev.ts';
import { waitUntil } from '../../support/wait-until.ts';

const model = 'bedrock/us.anthropic.claude-sonnet-5';
const alertMapping = {
  title: '{{input.title}}',
  type: '{{input.kind}}',
  resource: '{{input.host}}',
  account: '{{input.account}}',
  entities: { ip: '{{input.ip}}' },
};
const createOutput = (verdict) => ({ schema: { type: 'object', required: ['verdict'], properties: { verdict } } });
const verdictReply = { json: { verdict: '{{input.verdict}}' } };

const PROJECT_FILES = {
  'agents/assessor.yaml': {
    model,
    task: '{{input}}',
    tools: { calculator: { type: 'calculator' } },
    output: createOutput({ enum: ['benign', 'malicious', 'unclear'] }),
    triggers: [
      {
        type: 'eventbridge',
        pattern: { source: ['siem'] },
        alert: alertMapping,
        incident: { entities: ['ip'], window: '1h' },
      },
    ],
  },
  'agents/assessor.script.yaml': {
    replies: [{ calls: [{ tool: 'calculator', input: { expression: '6 * 7' } }] }, verdictReply],
  },
  'agents/free-text.yaml': { model, task: '{{input}}', output: createOutput({ type: 'string' }) },
  'agents/free-text.script.yaml': { replies: [verdictReply] },
};

/** Starts `stepagent dev` on `assessor`, whose schema lists its verdicts, and `free-text`, which accepts any string. */
export async function openTriageFixture(files = {}, ...devArguments) {
  const devServer = await startDev(
    createCliProject({ ...PROJECT_FILES, ...files }),
    '--script',
    'agents',
    ...devArguments,
  );
  const { client } = devServer;
  let alertCount = 0;

  /** Returns the ended run of the alert. By default, each alert has its own IP address, and therefore its own incident. */
  async function sendAlert(title, verdict, fields = {}) {
    alertCount += 1;
    const defaults = { id: `alert-${alertCount}`, ip: `192.0.2.${alertCount}`, host: `web-${alertCount}` };
    const event = { source: 'siem', kind: 'Scan', account: '111122223333', title, verdict, ...defaults, ...fields };
    const [{ runId }] = await client.sendEvent(event);
    return waitForSummary(await client.getRun(runId, { wait: 30 }));
  }

  async function runFreeText(verdict) {
    return waitForSummary(await client.runAgent('free-text', { input: { verdict } }, { wait: 30 }));
  }

  /** A run's summary is written after its last record, and so may follow the response. */
  async function waitForSummary(run) {
    const isListed = ({ runId, status }) => runId === run.runId && status === run.status;
    await waitUntil(async () => expect((await client.listRuns()).runs.some(isListed)).toBe(true));
    return run;
  }
  return { ...devServer, sendAlert, runFreeText };
}

import { computeRunId, startRun } from '../../../lib/engine/lifecycle/submit.ts';
import { readFinding } from '../../../lib/triggers/finding.ts';
import { WAIT_OPTIONS } from '../../support/api.ts';
import { serveTenantApi } from '../../support/tenants.ts';
import { createGuardDutyEvent } from '../triggers/support.ts';

export const VERDICTS = ['benign', 'malicious'];

export const buildTriageAgent = (definition) => ({
  output: { schema: { type: 'object', properties: { verdict: { enum: VERDICTS } }, required: ['verdict'] } },
  script: () => ({ json: { verdict: 'benign' } }),
  ...definition,
});

export const createFinding = ({ type = 'Recon:EC2/Portscan', instance = 1, ...changes } = {}) =>
  createGuardDutyEvent(crypto.randomUUID(), {
    type,
    resource: { resourceType: 'Instance', instanceDetails: { instanceId: `i-${String(instance).padStart(17, '0')}` } },
    ...changes,
  });

export async function serveFeedbackApi(definitions, options) {
  const api = await serveTenantApi(definitions, options);
  /** Waits until the run has ended or is waiting, and its side effects are applied. */
  const waitForResult = async (runId) => {
    const result = await api.backend.getRun(runId, WAIT_OPTIONS);
    const childIds = result.steps.flatMap(({ toolCalls }) => toolCalls.flatMap((call) => call.runId ?? []));
    for (const id of [...childIds, runId]) await api.runtime.executions.drainRun(id);
    return { ...result, childIds };
  };
  /** Runs `name` on a finding, as the local CLI does. */
  const runAlert = async (findingOptions, { name = 'triage', ...request } = {}) => {
    const input = createFinding(findingOptions);
    const id = computeRunId('backend', name);
    const defaults = { id, input, alert: readFinding(input).alert, context: {}, caller: 'backend' };
    await startRun(api.runtime, api.catalog.get(name), { ...defaults, readsSharedFeedback: true, ...request });
    return waitForResult(id);
  };
  const labelRun = ({ runId }, comment, label = 'malicious') => api.backend.sendFeedback(runId, { label, comment });
  const getLastRequest = () => api.models.triage.requests.at(-1);
  /** Parses the feedback lines of the model's last request. */
  const listPromptFeedback = () =>
    Array.from(getLastRequest().prompt.matchAll(/^Feedback: (.*)$/gm), ([, json]) => JSON.parse(json));
  const listPromptComments = () => listPromptFeedback().map(({ comment }) => comment);
  return { ...api, waitForResult, runAlert, labelRun, getLastRequest, listPromptFeedback, listPromptComments };
}

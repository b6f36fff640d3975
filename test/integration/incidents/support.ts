import { serveApi } from '../../support/api.ts';

export const HOUR_MS = 3600_000;

export const createSiemTrigger = (overrides) => ({
  type: 'eventbridge',
  pattern: { source: ['siem'] },
  alert: {
    id: '{{input.id}}',
    type: '{{input.type}}',
    title: '{{input.title}}',
    severity: '{{input.severity}}',
    entities: { host: '{{input.hosts}}' },
  },
  incident: { entities: ['host'], window: '1h' },
  ...overrides,
});

export const createTriageAgent = (overrides) => ({
  task: 'Triage {{alert.id}}.',
  output: { fields: { verdict: 'string' } },
  script: () => ({ json: { verdict: 'benign' } }),
  ...overrides,
});

/** Serves the API with `definitions`. `sendAlert` posts an event for {@link createSiemTrigger}. */
export async function serveIncidents(definitions, options) {
  const api = await serveApi(definitions, options);
  let alertCount = 0;
  const sendAlert = async (fields = {}, query = {}) => {
    const event = {
      source: 'siem',
      id: `a${++alertCount}`,
      type: 'scan',
      severity: 'low',
      hosts: ['web-1'],
      ...fields,
    };
    return (await api.admin.sendEvent(event, query))[0];
  };
  const waitForRun = ({ runId }) => api.admin.getRun(runId, { wait: 30 });
  const readRunIncident = async ({ runId }) => (await (await api.sendRequest(`/runs/${runId}/input`)).json()).incident;
  const listIncidentIds = async (query) => (await api.admin.listIncidents(query)).incidents.map(({ id }) => id);
  return { ...api, sendAlert, waitForRun, readRunIncident, listIncidentIds };
}

export function serveTriageAgent({ trigger, ...definition } = {}, options) {
  return serveIncidents(
    { triage: createTriageAgent({ triggers: [createSiemTrigger(trigger)], ...definition }) },
    options,
  );
}

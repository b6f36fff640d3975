import { serveApi } from '../../support/api.ts';
import { createHttpTool, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const WEBHOOK_HEADERS = { authorization: 'Bearer siem-token' };
const MARKER_PATTERN = /marker-\d+/g;

export const SESSION = { id: '{{alert.resource}}', turns: 100 };

/**
 * Serves the API with an agent `triage` that receives alerts from `/events` and `/hooks`. Its model posts the newest
 * marker in its prompt to `ticketServer`, and then answers. `prompts` lists the markers in each run's first request.
 */
export async function serveSiem({ trigger, approval = 'never', modelBarrier, otherDefinitions, ...definition } = {}) {
  const ticketServer = await startHttpServer(() => ({ ok: true }));
  const prompts = [];
  const createReply = async ({ prompt, messages }) => {
    if (!/Triage marker/.test(JSON.stringify(messages.at(-1)))) return { text: 'Done.' };
    const markers = [...new Set(prompt.match(MARKER_PATTERN))];
    prompts.push(markers);
    await modelBarrier;
    return createToolCallReply('ticket', { id: markers.at(-1) });
  };
  const alert = { id: '{{input.key}}', resource: '{{input.host}}', severity: '{{input.level}}' };
  const triggers = [
    { type: 'webhook', verify: { token: { secret: 'siem' } }, alert, ...trigger },
    { type: 'eventbridge', pattern: { source: ['siem'] }, alert, ...trigger },
  ];
  const tools = { ticket: createHttpTool(ticketServer.url, { method: 'POST', approval }) };
  const api = await serveApi(
    {
      triage: { task: 'Triage {{input.marker}}.', triggers, tools, script: createReply, ...definition },
      ...otherDefinitions,
    },
    { env: { SIEM: 'siem-token' } },
  );
  const { admin } = api;
  /** `alertNumber` determines the alert's marker and, unless `fields` has a `key`, its id. */
  const deliverAlert = async (alertNumber, { route = 'hooks', dryRun, ...fields } = {}) => {
    const body = {
      source: 'siem',
      key: `id-${alertNumber}`,
      host: 'web-1',
      marker: `marker-${alertNumber}`,
      ...fields,
    };
    const deliveries = await (route === 'hooks'
      ? admin.webhook('triage', JSON.stringify(body), WEBHOOK_HEADERS, { dryRun })
      : admin.sendEvent(body, { dryRun }));
    return deliveries[0];
  };
  const waitForRun = (runId) => admin.getRun(runId, { wait: 20 });
  const getWrites = () => ticketServer.requests.map(({ body }) => JSON.parse(body).id);
  return { ...api, deliverAlert, waitForRun, prompts, getWrites };
}

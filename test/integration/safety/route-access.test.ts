import { expect, test } from '@jest/globals';
import { ROUTES } from '../../../lib/api/contract/routes.ts';
import { WAIT_OPTIONS } from '../../support/api.ts';
import { startHttpServer } from '../../support/server.ts';
import { serveTenantApi } from '../../support/tenants.ts';

// The requests are generated from `ROUTES`, so a new route is checked without a change to this file.

/** A value that the owner of a run supplied. */
const INPUT_MARKER = 'input-marker';
/** A value that only a caller who may read calls can read. */
const CALL_MARKER = 'call-marker';
const REDACTED_VALUE = 'customer@example.com';
const OWNER = { name: 'owner', context: { tenant: 'north' } };
const REQUEST_BODIES = {
  decide: { approved: true },
  resolve: { succeeded: true },
  sendFeedback: { label: 'correct' },
  sendMessage: { text: 'Continue.' },
};

/** Returns the ids of the routes whose responses contain one of `values`. */
function filterRouteIds(responses, ...values) {
  const matches = responses.filter(({ text }) => values.some((value) => text.includes(value)));
  return [...new Set(matches.map(({ routeId }) => routeId))];
}

/** Starts an agent run whose approved write failed, and a workflow whose child run waits for an approval. */
async function createRuns() {
  const toolServer = await startHttpServer(({ body }, response) => response.writeHead(403).end(body));
  const refund = {
    type: 'http',
    method: 'POST',
    url: toolServer.url,
    allowPrivate: true,
    description: 'Refunds an order.',
    fixed: { account: CALL_MARKER, recipient: '{{input.email}}' },
    approval: { message: `Refund {{input.email}} from ${CALL_MARKER}?` },
  };
  const script = { replies: [{ calls: [{ tool: 'refund', input: {} }] }, { text: 'It failed.' }] };
  const agentStep = { id: 'refund', agent: 'refunder', input: { email: '{{input.email}}' } };
  const api = await serveTenantApi({
    refunder: { redact: ['email'], memory: { session: true }, tools: { refund }, script },
    router: {
      redact: ['email'],
      steps: [
        { id: 'skipped', agent: 'refunder', if: `input.message == '${CALL_MARKER}'` },
        { id: 'route', switch: '{{input.message}}', cases: { other: [{ agent: 'refunder' }] }, default: [agentStep] },
      ],
    },
  });
  const client = api.createIdentityClient(OWNER);
  const input = { message: `${INPUT_MARKER} ${REDACTED_VALUE}`, email: REDACTED_VALUE };
  const { file } = await client.uploadFile({ name: `${input.message}.txt`, bytes: Buffer.from(INPUT_MARKER) });
  const agentRun = await client.runAgent('refunder', { input, sessionId: 's', attachments: [file] }, WAIT_OPTIONS);
  const comment = `${CALL_MARKER} ${REDACTED_VALUE}`;
  await client.decide(agentRun.runId, 'c1', { approved: true, comment }, WAIT_OPTIONS);
  const workflowRun = await client.runWorkflow('router', { input }, WAIT_OPTIONS);
  const runs = [
    { runId: agentRun.runId, callId: 'c1' },
    { runId: workflowRun.runId, callId: workflowRun.pending[0].id },
    { runId: workflowRun.steps[0].toolCalls[0].runId, callId: 'c1' },
  ];

  const buildPaths = (path) =>
    runs.map(({ runId, callId }) =>
      path
        .replace('/files/{id}', `/files/${file}?runId=${runId}`)
        .replace('/sessions/{id}', '/sessions/s')
        .replace('{name}', 'refunder')
        .replace('{id}', runId)
        .replace(/\{(callId|pendingId)\}/, callId),
    );
  /** Sends each route that satisfies `isSelected` for each run, and returns the successful responses. */
  async function sendRequests(identity, isSelected = ({ method }) => method === 'GET') {
    const responses = [];
    for (const [routeId, route] of Object.entries(ROUTES).filter(([, route]) => isSelected(route))) {
      // The event stream of an open run does not end.
      for (const path of new Set(buildPaths(route.path).slice(0, routeId === 'events' ? 1 : undefined))) {
        const body = JSON.stringify(REQUEST_BODIES[routeId]);
        const response = await api.sendRequest(path, { method: route.method, token: JSON.stringify(identity), body });
        const text = await response.text();
        if (response.ok) responses.push({ routeId, text });
        else expect(`${path} ${response.status}`).toMatch(/ 40[34]$/);
      }
    }
    return responses;
  }
  const listRoutesContaining = async (identity, ...values) => filterRouteIds(await sendRequests(identity), ...values);
  return { client, runIds: runs.map(({ runId }) => runId), sendRequests, listRoutesContaining };
}

test('every route applies permissions, tenants, redact and deletion', async () => {
  const { client, runIds, sendRequests, listRoutesContaining } = await createRuns();
  const readRouteIds = Object.keys(ROUTES).filter((id) => ROUTES[id].method === 'GET' && id !== 'getIncident');
  const ownerResponses = await sendRequests(OWNER);
  expect(filterRouteIds(ownerResponses, '')).toEqual(readRouteIds);
  expect(filterRouteIds(ownerResponses, CALL_MARKER)).toEqual(expect.arrayContaining(['getRun', 'listApprovals']));
  // The owner uploaded a file whose name has the value.
  expect(filterRouteIds(ownerResponses, REDACTED_VALUE)).toEqual(['getInput']);
  expect(await listRoutesContaining({ ...OWNER, name: 'colleague' }, REDACTED_VALUE)).toEqual([]);
  expect(await listRoutesContaining({ ...OWNER, permissions: ['run'] }, CALL_MARKER)).toEqual([]);

  const runValues = [INPUT_MARKER, CALL_MARKER, ...runIds];
  for (const identity of [
    { ...OWNER, context: { tenant: 'south' } },
    { ...OWNER, name: 'colleague', permissions: ['run'] },
  ]) {
    expect(await listRoutesContaining(identity, ...runValues, '"total":1')).toEqual([]);
    expect(await sendRequests(identity, ({ path }) => path.startsWith('/runs/'))).toEqual([]);
  }

  await client.deleteRun(runIds[0]);
  expect(await listRoutesContaining(OWNER, runIds[0])).toEqual([]);
  await client.deleteTenant('north');
  expect(await listRoutesContaining(OWNER, ...runValues, '"total":1')).toEqual([]);
});

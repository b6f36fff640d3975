import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { listMarkers } from '../../support/command-model.ts';
import { buildAgent, serveTenantApi } from '../../support/tenants.ts';

// Each case is a sequence of requests. Each stores a marker and reads all accessible state. A request must read
// exactly the markers of the earlier requests with the same `owner`, which the generator specifies.

const PRIVATE_OWNER = null;
const buildVariant = (owner, context, input = {}) => ({ owner, context, input });

/** For each tenant definition, request variants whose tenants are equal, nearly equal, or invalid (`PRIVATE_OWNER`). */
const TENANT_RULES = {
  default: {
    definition: {},
    variants: [
      buildVariant('a', { tenant: 'a' }),
      buildVariant('A', { tenant: 'A' }),
      buildVariant('a', { tenantId: 'a' }),
      buildVariant('a', { tenant: 'a', tenantId: 7 }),
      buildVariant('7', { tenant: 7 }),
      buildVariant('7', { tenantId: '7' }),
      buildVariant('none', {}),
      ...[null, ' ', {}, '[redacted]'].map((tenant) => buildVariant(PRIVATE_OWNER, { tenant })),
    ],
  },
  composite: {
    definition: { tenant: '{{context.org}}-{{context.team}}' },
    variants: [
      buildVariant('a-b, c', { org: 'a-b', team: 'c' }),
      buildVariant('a, b-c', { org: 'a', team: 'b-c' }),
      buildVariant('a%2Db, c', { org: 'a%2Db', team: 'c' }),
      buildVariant('a, null', { org: 'a', team: 'null' }),
      ...[null, '', undefined].map((team) => buildVariant(PRIVATE_OWNER, { org: 'a', team })),
    ],
  },
  masked: {
    definition: { tenant: '{{input.email}}', redact: ['email'] },
    variants: [
      buildVariant('ann', {}, { email: 'ann@a.test' }),
      buildVariant('bob', {}, { email: 'bob@b.test' }),
      buildVariant('ann', { tenant: 'ignored' }, { email: 'ann@a.test' }),
      buildVariant(PRIVATE_OWNER, {}),
    ],
  },
};

/** The configuration of each kind of shared state. `partitionKeys` lists what partitions it besides the tenant. */
const CHANNELS = {
  session: {
    definition: { memory: { session: { id: '{{context.customer}}' } } },
    partitionKeys: ['caller', 'customer'],
    request: { sessionId: 'conversation' },
  },
  workflowSession: {
    definition: { memory: { session: true } },
    isWorkflow: true,
    partitionKeys: ['caller'],
    request: { sessionId: 'conversation' },
  },
  memory: {
    definition: { memory: { longTerm: { scope: '{{context.customer}}' } } },
    partitionKeys: ['caller', 'customer'],
    command: 'RECALL()',
  },
  memoryAcrossCallers: { definition: { memory: { longTerm: { acrossCallers: true } } }, command: 'RECALL()' },
  runsTool: { partitionKeys: ['caller'], command: 'SEARCH(marker_)' },
  idempotencyKey: { partitionKeys: ['caller'], sendRequest: sendIdempotentRequest },
  file: { partitionKeys: ['caller'], sendRequest: sendAttachmentRequests },
  alertGroup: {
    definition: {
      triggers: [
        {
          type: 'eventbridge',
          pattern: { source: ['test'] },
          alert: { id: '{{input.id}}' },
          dedupe: { key: '{{input.group}}', window: '1h' },
        },
      ],
    },
    rules: ['masked'],
    sendRequest: sendAlert,
  },
};

async function sendMessage(api, name, { marker, command = '', ...request }) {
  const result = await api.runToEnd(name, `${marker} ${command}`, request);
  expect(result.status).toBe('succeeded');
  return listMarkers(JSON.stringify([result.text, result.output]));
}

/** An idempotency key that the owner has already used returns 409, with the ID of the existing run. */
async function sendIdempotentRequest(api, name, request, { history, caseId }) {
  // Invalid tenants have no separate key namespace, so use a unique key to avoid a 409 between them.
  const idempotencyKey = request.owner === PRIVATE_OWNER ? request.marker : caseId;
  const { owner: _owner, marker, ...requestFields } = request;
  return api.runToEnd(name, marker, { ...requestFields, idempotencyKey }).then(
    ({ runId }) => {
      history.push({ runId, markers: [marker] });
      return [marker];
    },
    (error) => {
      expect(error.status).toBe(409);
      const { markers } = history.find(({ runId }) => error.message.includes(runId));
      markers.push(marker);
      return markers;
    },
  );
}

/** Attaches each earlier file that the API accepts, and then creates a file. */
async function sendAttachmentRequests(api, name, { owner, marker, ...request }, { history }) {
  const visibleMarkers = [marker];
  for (const { file, hasTenant, marker: content } of history) {
    // A file with no tenant is assigned to the first tenant that attaches it. A separate test covers that.
    if (!hasTenant && owner !== 'none') continue;
    const attachResult = await api
      .runToEnd(name, 'Read it.', { ...request, attachments: [file] })
      .catch((error) => error);
    if (attachResult.status === 400) continue;
    expect(attachResult.text).toContain(content);
    visibleMarkers.push(content);
  }
  const writeResult = await api.runToEnd(name, `WRITE(${marker})`, request);
  history.push({ file: /file_[\da-f]{32}/.exec(JSON.stringify(writeResult))[0], hasTenant: owner !== 'none', marker });
  return visibleMarkers;
}

async function sendAlert(api, _name, { marker, input }, { caseId }) {
  const [{ runId }] = await api.backend.sendEvent({
    source: 'test',
    id: marker,
    group: caseId.toUpperCase(),
    say: marker,
    ...input,
  });
  return listMarkers(JSON.stringify([await api.backend.getInput(runId), await api.backend.listAlerts(runId)]));
}

function buildDefinitions({ definition, isWorkflow }, rules) {
  const entries = rules.map((rule) => {
    const tenancy = TENANT_RULES[rule].definition;
    return [
      rule,
      isWorkflow ? { ...tenancy, steps: [{ agent: 'member' }] } : buildAgent({ ...definition, ...tenancy }),
    ];
  });
  return { ...Object.fromEntries(entries), ...(isWorkflow && { member: buildAgent(definition) }) };
}

const buildCaseArbitrary = (rule) =>
  fc.record({
    rule: fc.constant(rule),
    requests: fc.array(
      fc.record({
        variant: fc.constantFrom(...TENANT_RULES[rule].variants),
        caller: fc.constantFrom('p', 'p', 'p', 'q'),
        customer: fc.constantFrom('x', 'x', 'x', 'y'),
      }),
      { minLength: 3, maxLength: 4 },
    ),
  });

/** Builds four requests: the first two variants of `rule`, the first again, and the first for another customer. */
function buildExample(rule) {
  const [firstVariant, secondVariant] = TENANT_RULES[rule].variants;
  const requests = [firstVariant, secondVariant, firstVariant, firstVariant].map((variant, index) => ({
    variant,
    caller: 'p',
    customer: index === 3 ? 'y' : 'x',
  }));
  return [{ rule, requests }];
}

test.each(Object.keys(CHANNELS))(
  '%s is shared by exactly the requests of one owner',
  async (channelName) => {
    const channel = CHANNELS[channelName];
    const { rules = Object.keys(TENANT_RULES), partitionKeys = [], command, sendRequest } = channel;
    const api = await serveTenantApi(buildDefinitions(channel, rules));
    let caseCount = 0;

    const checkCase = async ({ rule, requests }) => {
      const caseId = `marker_c${caseCount++}r`;
      const state = { caseId, history: [] };
      const markersByOwner = new Map();
      for (const [index, requestSpec] of requests.entries()) {
        const { variant, caller, customer } = requestSpec;
        const marker = caseId + index;
        const owner =
          variant.owner === PRIVATE_OWNER
            ? marker
            : [variant.owner, ...partitionKeys.map((key) => requestSpec[key])].join('|');
        const expectedMarkers = markersByOwner.getOrInsert(owner, []);
        expectedMarkers.push(marker);
        const request = {
          ...channel.request,
          marker,
          client: api.createIdentityClient({ name: caseId + caller }),
          context: { ...variant.context, customer },
          input: variant.input,
        };
        const visibleMarkers = await (sendRequest
          ? sendRequest(api, rule, { ...request, owner: variant.owner }, state)
          : sendMessage(api, rule, { ...request, command }));
        expect(visibleMarkers.filter((visibleMarker) => visibleMarker.startsWith(caseId)).sort()).toEqual(
          expectedMarkers,
        );
      }
    };
    await fc.assert(fc.asyncProperty(fc.oneof(...rules.map(buildCaseArbitrary)), checkCase), {
      seed: 20_270_108,
      numRuns: rules.length + 4,
      examples: rules.map(buildExample),
      endOnFailure: true,
    });
  },
  120_000,
);

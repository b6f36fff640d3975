import { expect } from '@jest/globals';
import { createTokenIdentityResolver } from '../../../lib/api/identity/token.ts';
import { createLocalConsole } from '../../../lib/cli/dev-server/local.ts';
import { createFinding, storeTestRun, VERDICT_OUTPUT } from '../../integration/search/support.ts';
import { serveApi } from '../../support/api.ts';
import { TOKEN } from '../../support/dev.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { openConsole } from './browser.ts';

export const MODEL_REASON = 'The host contacts a **known** <b>command server</b>.';

/**
 * Serves the console in this process, so that a test can store runs directly and advance the server's clock. `admin`
 * is a second user. The `isolate` tool gets a 403 for the host `protected`, and no response for `unreachable`. For
 * `slow`, its response waits for `finishSlowWrite`.
 */
export async function openInboxFixture() {
  const slowWrite = Promise.withResolvers();
  const firewall = await startHttpServer(({ body }, response) => {
    const { host } = JSON.parse(body);
    if (host === 'protected') return response.writeHead(403).end('The policy forbids isolating this host.');
    if (host === 'unreachable') return response.destroy();
    return host === 'slow' ? slowWrite.promise : { isolated: host };
  });
  const isolate = {
    type: 'http',
    method: 'POST',
    url: `${firewall.url}/isolate`,
    allowPrivate: true,
    description: 'Isolates a host.',
    parameters: { type: 'object', properties: { host: { type: 'string' } } },
    approval: { message: 'Isolating {{args.host}} ends its connections.', expiresIn: '1h' },
  };
  const replyWithCalls = ({ step, messages }) => {
    const calls = messages[0].text.split(' ').map((host) => ({ tool: 'isolate', input: { host } }));
    return step === 1 ? { text: MODEL_REASON, calls } : { text: 'Done.' };
  };
  const definitions = {
    responder: { task: '{{input.hosts}}', tools: { isolate }, script: replyWithCalls },
    assessor: { output: VERDICT_OUTPUT, script: { replies: [{ json: { verdict: 'malicious' } }] } },
    containment: {
      triggers: [
        { type: 'eventbridge', pattern: { source: ['aws.guardduty'] }, incident: { entities: ['ip'], window: '1h' } },
      ],
      steps: [
        { id: 'assess', agent: 'assessor', input: {} },
        { id: 'respond', agent: 'responder', input: { hosts: '{{input.detail.resource.instanceDetails.instanceId}}' } },
      ],
    },
    isolation: { steps: [{ id: 'isolate', tool: isolate, input: { host: '{{input.host}}' } }] },
  };
  let consoleApp = null;
  const api = await serveApi(definitions, {
    createFetchHandler: (app) => (request) =>
      (request.headers.get('authorization')?.startsWith('Bearer admin') ? app : consoleApp).fetch(request),
  });
  const { runtime, catalog, admin } = api;
  consoleApp = createLocalConsole(TOKEN, {
    services: runtime,
    getCatalog: () => catalog,
    identifyCaller: createTokenIdentityResolver(TOKEN),
    listInvalidDefinitions: () => [],
  });

  const waitForTotal = (total) =>
    waitUntil(async () => expect((await admin.listApprovals({ limit: 1 })).total).toBe(total));
  return {
    ...api,
    waitForTotal,
    finishSlowWrite: () => slowWrite.resolve({}),
    listIsolatedHosts: () => firewall.requests.map(({ body }) => JSON.parse(body).host),
    /** Starts a run that waits for one approval for each of the space-separated `hosts`. */
    requestApprovals: (hosts) => admin.runAgent('responder', { input: { hosts } }, { wait: 30 }),
    storeEndedRun(runId, title, verdict) {
      const finding = createFinding(runId, { title });
      return storeTestRun(runtime, catalog.get('assessor'), runId, { finding, output: { verdict } });
    },
  };
}

/** Opens the console with a clock that `triggerPoll` can advance. */
export async function openConsoleWithClock(fixture, route, options) {
  const page = await openConsole(fixture, 'agents', options);
  await page.clock.install();
  await page.goto(`${fixture.url}/#/${route}`);
  await page.reload();
  return page;
}

export const triggerPoll = (page) => page.clock.fastForward(4000);

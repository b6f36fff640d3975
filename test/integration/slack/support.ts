import { expect } from '@jest/globals';
import { reconcileOpenRuns } from '../../../lib/engine/lifecycle/reconcile.ts';
import { serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { createHttpTool, createReplyScript } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { getMessageText, SLACK_ENV, startSlack } from '../../support/slack.ts';
import { waitUntil } from '../../support/wait-until.ts';

export const createIsolateCall = (id = 'i-1') => ({ tool: 'isolate', input: { id } });

/** Serves the agent `responder`, whose write `isolate` notifies a loopback Slack. */
export async function serveResponder({
  reply = { text: 'The instance mines coins.', calls: [createIsolateCall()] },
  handleWrite = () => ({}),
  approval,
  target,
  createDefinitions = (responder) => ({ responder }),
  env,
  ...apiOptions
} = {}) {
  const slack = await startSlack();
  const writeServer = await startHttpServer(handleWrite);
  const isolate = createHttpTool(writeServer.url, {
    method: 'POST',
    approval: { notify: { slack: slack.createTarget(target) }, ...approval },
  });
  const responder = { tools: { isolate }, script: createReplyScript(reply, { text: 'Done.' }) };
  const api = await serveApi(createDefinitions(responder, slack), { env: { ...SLACK_ENV, ...env }, ...apiOptions });
  const sendInteraction = (request) => fetch(`${api.url}/slack/interactions`, request);
  return {
    ...api,
    slack,
    writes: writeServer.requests,
    sendInteraction,
    clickButton: (...args) => sendInteraction(slack.buildClick(...args)),
    /** Runs the agent until it waits. `message` is a snapshot, as a client that misses updates displays it. */
    async startWaitingRun(request = {}, options = {}) {
      const result = await api.admin.runAgent('responder', request, { ...WAIT_OPTIONS, ...options });
      return { ...result, message: structuredClone(slack.messages.at(-1)) };
    },
    waitForText: (text, index = 0) => waitUntil(() => expect(getMessageText(slack.messages[index])).toContain(text)),
    /** Reconciles once every lease has expired and every marker counts as abandoned. */
    reconcileLater(delayMs = 180_000) {
      api.clock.offsetMs += delayMs;
      return reconcileOpenRuns(api.runtime, api.runtime.recoverRun);
    },
  };
}

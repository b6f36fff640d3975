import { decideCall } from '../../lib/engine/approvals/decide-call.ts';
import { resolveCall } from '../../lib/engine/approvals/resolve-write.ts';
import { findRunAwaitingMessage, sendMessage } from '../../lib/engine/approvals/send-message.ts';
import { cancelRun, resumeRun } from '../../lib/engine/lifecycle/cancel-and-resume.ts';
import { evictRuns } from '../../lib/engine/lifecycle/evict-runs.ts';
import { computeDirectRunId, computeRunId, startRun } from '../../lib/engine/lifecycle/submit.ts';
import { replayRunLog } from '../../lib/runs/log/replay.ts';
import { listPendingRequests } from '../../lib/runs/projections/pending.ts';
import { deliverEvent } from '../../lib/triggers/deliver.ts';
import { INJECTED_FAULT_MESSAGE } from './container.ts';

/** Creates the actions of a scenario. Each calls the same function as the API does. */
export function createSimulatedUser(simulation) {
  const { clock } = simulation;
  /** After a fault, a client retries with probability `retryProbability`, after a short or long delay. */
  const sendRequest = async (name, operation) => {
    try {
      return await simulation.invokeFunction(name, operation);
    } catch (error) {
      if (
        !error.message.includes(INJECTED_FAULT_MESSAGE) ||
        simulation.random() >= (simulation.scenario.retryProbability ?? 0.5)
      )
        return undefined;
      await clock.sleep(simulation.scenario.retryDelayMs ?? 60_000 * simulation.random() ** 4);
      return sendRequest(name, operation);
    }
  };
  const waitUntil = (id, predicate) =>
    new Promise((resolve) => {
      const checkRunState = () => {
        // `predicate` receives the run as the product replays it, as an API client would.
        const run = simulation.logs.has(id) && replayRunLog(id, simulation.logs.get(id));
        if (!run || !predicate(run)) return;
        simulation.watchers.delete(checkRunState);
        resolve(run);
      };
      simulation.watchers.add(checkRunState);
      checkRunState();
    });

  return {
    waitUntil,
    waitForEnd: (id) => waitUntil(id, (run) => run.closed),
    waitForPauseOrEnd: (id) => waitUntil(id, (run) => run.status === 'waiting' || run.closed),
    sleep: (delayMs) => clock.sleep(delayMs),
    /** Sleeps for a random duration of at most `delayMs`. */
    sleepWithJitter: (delayMs) => clock.sleep(delayMs * simulation.random()),
    async startRun(name, { agent = 'main', ...rest } = {}) {
      const id = computeRunId('user', agent, name);
      const runRequest = { id, caller: 'user', input: { name, items: ['a', 'b', 'c'] }, context: {}, ...rest };
      await sendRequest('startRun', async (services) =>
        startRun(services, await services.getDeployedDefinition({ agent }), runRequest),
      );
      return id;
    },
    /** Delivers an alert as SQS does: again after each failure. Returns the id of its run. */
    async deliverAlert(name, resource = 'host', options = {}) {
      const event = { source: 'siem', name, resource };
      for (;;) {
        const deliveries = await sendRequest('deliverEvent', async (services) =>
          deliverEvent(
            services,
            new Map([['main', await services.getDeployedDefinition({ agent: 'main' })]]),
            event,
            options,
          ),
        );
        if (deliveries) {
          const [{ runId }] = deliveries;
          if (!options.dryRun) simulation.acceptedAlerts.push({ name, runId, acknowledgedAt: clock.now });
          return runId;
        }
        await clock.sleep(30_000 * simulation.random());
      }
    },
    /** Starts an execution that creates its own run. */
    startExecution(name, sessionId) {
      const input = { input: { name }, sessionId };
      const runId = computeDirectRunId('main', name, input);
      const mode = simulation.manifests.main.express ? 'express' : 'standard';
      simulation.stepFunctions.startExecution({ name, agent: 'main', mode, runId, attempt: 1 }, input);
      return runId;
    },
    decideCall(id, pendingId, approved) {
      simulation.userRequests.add(`${approved ? 'approve' : 'deny'} ${pendingId.split(':').at(-1)}`);
      return sendRequest('decideCall', (services) => decideCall(services, id, pendingId, { approved, by: 'user' }));
    },
    /** Approves every pending request of the run, until it ends. */
    async approveAllRequests(id) {
      for (;;) {
        const run = await waitUntil(id, (latestRun) => latestRun.closed || listPendingRequests(latestRun).length > 0);
        if (run.closed) return;
        await clock.sleep(1000 * simulation.random());
        if (!(await this.decideCall(id, listPendingRequests(run)[0].id, true))) await clock.sleep(60_000);
      }
    },
    sendMessage: (id, text) =>
      sendRequest('sendMessage', async (services) =>
        sendMessage(services, await findRunAwaitingMessage(services, await services.runs.read(id)), { text }),
      ),
    cancelRun(id) {
      simulation.userRequests.add(`cancel ${id}`);
      return sendRequest('cancelRun', (services) => cancelRun(services, id, 'user'));
    },
    /** Resolves the call according to whether its write was actually executed. */
    resolveCall(id, callId) {
      const succeeded = simulation.writes.some((write) => write.runId === id && write.callId === callId);
      return sendRequest('resolveCall', (services) => resolveCall(services, id, callId, { succeeded, by: 'user' }));
    },
    resumeRun: (id) => sendRequest('resumeRun', (services) => resumeRun(services, id, 'user')),
    endExecution: (id, status) =>
      simulation.stepFunctions.endExecution(
        simulation.stepFunctions.executions.findLast(({ runId }) => runId === id),
        status,
      ),
    /** Deletes a state machine as CloudFormation does: after its cleanup resource, unless `hasCleanup` is false. */
    async deleteStateMachine(agent, mode, { hasCleanup = true } = {}) {
      const { stepFunctions } = simulation;
      const deletion = { agent, mode, deployedMode: stepFunctions.findReplacementMode(agent, mode) };
      stepFunctions.deletions.push(deletion);
      const runCleanup = async (services) => {
        await evictRuns(services, deletion);
        if (mode === 'standard') stepFunctions.stopExecutions(deletion);
        await evictRuns(services, deletion);
      };
      if (hasCleanup) await sendRequest('cleanup', runCleanup);
      stepFunctions.deleteStateMachine(deletion);
    },
    redeployDefinitions() {
      simulation.manifests = simulation.manifestVersions[1];
    },
  };
}

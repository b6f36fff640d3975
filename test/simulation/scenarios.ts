import { listPendingRequests } from '../../lib/runs/projections/pending.ts';

const defineTool = (overrides) => ({
  type: 'http',
  url: 'https://stub.test/',
  parameters: { type: 'object', properties: { id: { type: 'string' } } },
  ...overrides,
});
const writeTool = defineTool({ method: 'POST', approval: 'never' });
const guardedTool = defineTool({ method: 'POST', approval: { expiresIn: '45m' } });
const tools = { read: defineTool(), write: writeTool, guarded: guardedTool };
const defineAgent = (overrides) => ({
  model: 'bedrock/us.anthropic.claude-sonnet-5',
  task: 'Do {{input.name}}.',
  tools,
  ...overrides,
});
const prefetchAgent = defineAgent({ prefetch: [{ tool: 'read', forEach: ['a', 'large'], input: { id: '{{item}}' } }] });
const triggers = [{ type: 'eventbridge', pattern: { source: ['siem'] } }];
const defineTriggeredAgent = (overrides, whenBusy) =>
  defineAgent({ triggers, memory: { session: { id: '{{input.resource}}', whenBusy } }, ...overrides });
const defineWriteStep = (id, overrides) => ({ id, tool: writeTool, input: { id }, ...overrides });

/**
 * Parses a model's calls, one string per step. Each word is a tool name, with an optional `:label` for its argument.
 */
const parseCallScript = (...steps) =>
  steps.map((step) =>
    step
      .split(' ')
      .filter(Boolean)
      .map((word) => [word.split(':')[0], word.split(':').at(-1)]),
  );
const hasRecord = (type) => (run) => run.records.some((record) => record.type === type);
const hasPendingRequest = (run) => listPendingRequests(run).length > 0;
const startSingleRun = async (user) => void (await user.startRun('one'));

async function cancelAndResumeRun(user, id) {
  await user.cancelRun(id);
  await user.sleepWithJitter(300);
  await user.resumeRun(id);
}

/**
 * - `files`: `main` is the agent or workflow, and `worker` is a workflow's agent.
 * - `expectedStatuses`: the runs' final statuses without faults, in creation order.
 * - `expectedSteps`: the steps that a workflow must have completed if its status is `succeeded`.
 * - `contextByStep`: the `inputTokens` that a step reports, or the `minCompactionCount` below which it is rejected.
 * - `maxEventCount`, `historyLimit`: lower the history sizes at which an execution continues and fails.
 */
export const scenarios = {
  'parallel calls': {
    files: { main: defineAgent({ output: { fields: { verdict: 'string' } } }) },
    toolCalls: { main: parseCallScript('write:a read:large write:b', 'write:c') },
    expectedStatuses: ['succeeded'],
    simulateUser: startSingleRun,
  },
  'a prefetch': {
    files: { main: prefetchAgent },
    expectedStatuses: ['succeeded'],
    simulateUser: startSingleRun,
  },
  'cancel and resume during a prefetch': {
    files: { main: prefetchAgent },
    expectedStatuses: ['succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitUntil(id, hasRecord('started'));
      await cancelAndResumeRun(user, id);
    },
  },
  'compaction at the limit and after a rejection': {
    files: { main: defineAgent({ model: { id: 'bedrock/us.anthropic.claude-sonnet-5', contextWindow: 200_000 } }) },
    toolCalls: { main: parseCallScript('write:a', 'read') },
    contextByStep: [{ inputTokens: 170_000 }, {}, { minCompactionCount: 2 }],
    expectedStatuses: ['succeeded'],
    simulateUser: startSingleRun,
  },
  express: {
    files: { main: defineAgent({ mode: 'express', tools: { read: defineTool(), write: writeTool } }) },
    toolCalls: { main: parseCallScript('write:a read', 'write:b') },
    expectedStatuses: ['succeeded'],
    simulateUser: startSingleRun,
  },
  'approve, deny and expire': {
    files: { main: defineAgent() },
    toolCalls: { main: parseCallScript('guarded:a guarded:b guarded:c') },
    expectedStatuses: ['succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitForPauseOrEnd(id);
      await user.sleep(2000);
      await user.decideCall(id, 'c1', true);
      await user.sleep(30_000);
      await user.decideCall(id, 'c2', false);
    },
  },
  'decisions that race each other and the token': {
    files: { main: defineAgent() },
    toolCalls: { main: parseCallScript('guarded') },
    expectedStatuses: ['succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitUntil(id, hasPendingRequest);
      await user.sleepWithJitter(60);
      await Promise.all([true, false].map((approved) => user.decideCall(id, 'c1', approved)));
    },
  },
  'a slow approval': {
    files: { main: defineAgent() },
    toolCalls: { main: parseCallScript('guarded') },
    expectedStatuses: ['succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitForPauseOrEnd(id);
      await user.sleep(30_000);
      await user.decideCall(id, 'c1', true);
    },
  },
  'cancel during a write': {
    files: { main: defineAgent() },
    toolCalls: { main: parseCallScript('write:a read write:b') },
    expectedStatuses: ['cancelled'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitUntil(id, hasRecord('claimed'));
      await user.cancelRun(id);
    },
  },
  'cancel and resume': {
    files: { main: defineAgent() },
    toolCalls: { main: parseCallScript('write:a write:b', 'guarded') },
    expectedStatuses: ['succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitUntil(id, hasRecord('started'));
      await user.sleepWithJitter(1200);
      await cancelAndResumeRun(user, id);
      await user.approveAllRequests(id);
    },
  },
  'an execution that times out, and one that is stopped': {
    files: { main: defineAgent() },
    toolCalls: { main: parseCallScript('write', 'guarded') },
    expectedStatuses: ['cancelled'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitUntil(id, hasRecord('claimed'));
      user.endExecution(id, 'TIMED_OUT');
      await user.waitForEnd(id);
      await user.resumeRun(id);
      await user.waitForPauseOrEnd(id);
      user.endExecution(id, 'ABORTED');
    },
  },
  'a session': {
    files: { main: defineAgent({ memory: { session: true } }) },
    toolCalls: { main: parseCallScript('write') },
    expectedStatuses: ['succeeded', 'succeeded'],
    async simulateUser(user) {
      const startTurn = (name) => user.startRun(name, { sessionId: 's' });
      await Promise.all([startTurn('one'), startTurn('two'), user.sleep(10_000).then(() => startTurn('three'))]);
    },
  },
  'a resume that races the next turn of its session': {
    files: { main: defineAgent({ memory: { session: true } }) },
    toolCalls: { main: parseCallScript('write') },
    async simulateUser(user) {
      const id = await user.startRun('one', { sessionId: 's' });
      await user.waitUntil(id, hasRecord('claimed'));
      await user.cancelRun(id);
      await Promise.all([
        user.resumeRun(id),
        user.sleepWithJitter(60).then(() => user.startRun('two', { sessionId: 's' })),
      ]);
    },
  },
  'a late retry in a session': {
    files: { main: defineAgent({ memory: { session: true } }) },
    retryProbability: 1,
    retryDelayMs: 40_000,
    async simulateUser(user) {
      const startTurn = (name) => user.startRun(name, { sessionId: 's' });
      await Promise.all([
        startTurn('one'),
        user
          .sleep(40_000)
          .then(() => user.sleepWithJitter(60))
          .then(() => startTurn('two')),
      ]);
    },
  },
  'alerts that queue for a session and for a slot': {
    files: { main: defineTriggeredAgent({ limits: { maxConcurrentRuns: 1 } }) },
    expectedStatuses: ['succeeded', 'succeeded', 'succeeded', 'succeeded'],
    async simulateUser(user) {
      const deliverAlertsInOrder = async () => {
        for (const name of ['alpha', 'bravo', 'charlie']) await user.deliverAlert(name);
      };
      await Promise.all([deliverAlertsInOrder(), user.deliverAlert('delta', 'other host')]);
    },
  },
  'a cancel and a resume in the queue of a session that waits for approval': {
    files: { main: defineTriggeredAgent() },
    toolCalls: { main: parseCallScript('guarded') },
    expectedStatuses: ['succeeded', 'succeeded', 'succeeded'],
    async simulateUser(user) {
      const runIds = [];
      for (const name of ['alpha', 'bravo', 'charlie']) runIds.push(await user.deliverAlert(name));
      await user.waitForPauseOrEnd(runIds[0]);
      await Promise.all(runIds.slice(0, 2).map((id) => cancelAndResumeRun(user, id)));
      await user.sleep(30_000);
      await Promise.all(runIds.map((id) => user.approveAllRequests(id)));
    },
  },
  'an alert that a busy session rejects, and a dry run': {
    files: { main: defineTriggeredAgent({}, 'reject') },
    expectedStatuses: ['succeeded', 'succeeded', 'succeeded'],
    async simulateUser(user) {
      await user.deliverAlert('alpha');
      const id = await user.deliverAlert('bravo');
      await user.deliverAlert('charlie', 'host', { dryRun: true });
      await user.waitForEnd(id);
      await user.resumeRun(id);
    },
  },
  'alerts that are grouped': {
    files: {
      main: defineAgent({ triggers: [{ ...triggers[0], dedupe: { key: '{{input.resource}}', window: '1h' } }] }),
    },
    expectedStatuses: ['succeeded'],
    async simulateUser(user) {
      await Promise.all(['alpha', 'bravo', 'bravo'].map((name) => user.deliverAlert(name)));
      await user.deliverAlert('charlie');
    },
  },
  'alerts of one incident': {
    files: {
      main: defineAgent({
        triggers: [
          {
            ...triggers[0],
            alert: { type: '{{input.name}}', entities: { host: '{{input.resource}}' } },
            incident: { entities: ['host'], window: '1d' },
          },
        ],
      }),
    },
    expectedStatuses: ['succeeded', 'succeeded'],
    async simulateUser(user) {
      await Promise.all([user.deliverAlert('alpha', ['web', 'db']), user.deliverAlert('bravo', ['db', 'mail'])]);
    },
  },
  'executions that are started directly on one session': {
    files: { main: defineAgent({ memory: { session: true } }) },
    expectedStatuses: ['succeeded', 'succeeded', 'succeeded'],
    async simulateUser(user) {
      for (const name of ['alpha', 'bravo', 'charlie']) user.startExecution(name, 's');
    },
  },
  'express executions that are started directly on one session': {
    files: { main: defineAgent({ mode: 'express', tools: { write: writeTool }, memory: { session: true } }) },
    expectedStatuses: ['succeeded', 'succeeded'],
    async simulateUser(user) {
      for (const name of ['alpha', 'bravo']) user.startExecution(name, 's');
    },
  },
  'a workflow whose concurrent agents share a session': {
    files: {
      main: {
        limits: { maxConcurrentRuns: 1 },
        steps: [
          {
            forEach: '{{input.items}}',
            concurrency: 2,
            steps: [{ id: 'work', agent: 'worker', sessionId: 's', input: { name: '{{item}}' } }],
          },
        ],
      },
      worker: defineAgent({ memory: { session: true } }),
    },
    toolCalls: { worker: parseCallScript('guarded') },
    expectedSteps: ['work.0', 'work.1'],
    expectedStatuses: ['succeeded', 'succeeded', 'succeeded'],
    simulateUser: async (user) =>
      user.approveAllRequests(await user.startRun('one', { input: { items: ['alpha', 'bravo'] } })),
  },
  'an interactive run': {
    files: { main: defineAgent({ interactive: { idleTimeout: '45m' } }) },
    toolCalls: { main: parseCallScript('', 'write', '') },
    expectedStatuses: ['incomplete'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitUntil(id, hasPendingRequest);
      await user.sleepWithJitter(200);
      await Promise.all(['Yes.', 'No.'].map((text) => user.sendMessage(id, text)));
    },
  },
  'a queue': {
    files: { main: defineAgent({ limits: { maxConcurrentRuns: 2 } }) },
    expectedStatuses: ['succeeded', 'succeeded', 'succeeded', 'cancelled'],
    async simulateUser(user) {
      await Promise.all(['one', 'two', 'three'].map((name) => user.startRun(name)));
      await user.cancelRun(await user.startRun('four'));
    },
  },
  'a queue of runs that wait': {
    files: { main: defineAgent({ limits: { maxConcurrentRuns: 1 } }) },
    toolCalls: { main: parseCallScript('guarded') },
    expectedStatuses: ['succeeded', 'succeeded'],
    async simulateUser(user) {
      const [firstRunId, secondRunId] = await Promise.all(['one', 'two'].map((name) => user.startRun(name)));
      await Promise.all([
        user.approveAllRequests(firstRunId),
        cancelAndResumeRun(user, secondRunId).then(() => user.approveAllRequests(secondRunId)),
      ]);
    },
  },
  'a daily budget': {
    files: { main: defineAgent({ limits: { dailyCostUsd: 0.035 } }) },
    toolCalls: { main: parseCallScript('guarded', 'read') },
    expectedStatuses: ['succeeded', 'incomplete'],
    async simulateUser(user) {
      for (const name of ['one', 'two']) await user.approveAllRequests(await user.startRun(name));
    },
  },
  'a redeploy while a run waits': {
    files: { main: defineAgent() },
    redeployedFiles: {
      main: defineAgent({
        task: 'Other.',
        tools: { write: writeTool, guarded: { ...guardedTool, url: 'https://new.test/' } },
      }),
    },
    toolCalls: { main: parseCallScript('guarded', 'write') },
    expectedStatuses: ['succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitForPauseOrEnd(id);
      user.redeployDefinitions();
      await user.approveAllRequests(id);
    },
  },
  'an agent that is removed while runs wait and queue': {
    files: { main: defineAgent({ limits: { maxConcurrentRuns: 1 } }) },
    toolCalls: { main: parseCallScript('guarded') },
    expectedStatuses: ['failed', 'failed', 'failed', 'failed'],
    async simulateUser(user) {
      await user.waitForPauseOrEnd(await user.startRun('one'));
      await Promise.all(['two', 'three'].map((name) => user.startRun(name)));
      await user.deleteStateMachine('main', 'standard');
      await user.startRun('four');
    },
  },
  'a state machine that is deleted with no cleanup': {
    files: { main: defineAgent() },
    toolCalls: { main: parseCallScript('guarded') },
    expectedStatuses: ['failed'],
    async simulateUser(user) {
      await user.waitForPauseOrEnd(await user.startRun('one'));
      await user.deleteStateMachine('main', 'standard', { hasCleanup: false });
    },
  },
  'a change to express mode, and a resume': {
    files: { main: defineAgent({ tools: { write: writeTool }, limits: { maxConcurrentRuns: 1 } }) },
    redeployedFiles: {
      main: defineAgent({ mode: 'express', tools: { write: writeTool }, limits: { maxConcurrentRuns: 1 } }),
    },
    toolCalls: { main: parseCallScript('write:a', 'write:b') },
    expectedStatuses: ['succeeded', 'succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.startRun('two');
      await user.waitUntil(id, hasRecord('claimed'));
      user.redeployDefinitions();
      await user.deleteStateMachine('main', 'standard');
      await user.waitForEnd(id);
      await user.resumeRun(id);
    },
  },
  'a change to standard mode': {
    files: { main: defineAgent({ mode: 'express', tools: { write: writeTool }, limits: { maxConcurrentRuns: 1 } }) },
    redeployedFiles: { main: defineAgent({ tools: { write: writeTool }, limits: { maxConcurrentRuns: 1 } }) },
    toolCalls: { main: parseCallScript('write') },
    expectedStatuses: ['failed', 'succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.startRun('two');
      await user.waitUntil(id, hasRecord('claimed'));
      user.redeployDefinitions();
      await user.deleteStateMachine('main', 'express');
    },
  },
  'a workflow whose agent is removed': {
    files: { main: { steps: [{ id: 'work', agent: 'worker', retry: true }] }, worker: defineAgent() },
    toolCalls: { worker: parseCallScript('guarded') },
    expectedSteps: ['work'],
    expectedStatuses: ['failed', 'failed'],
    async simulateUser(user) {
      await user.waitForPauseOrEnd(await user.startRun('one'));
      await user.deleteStateMachine('worker', 'standard');
    },
  },
  'a resolution that races a resume': {
    files: { main: { steps: [defineWriteStep('unacknowledged', { retry: true }), defineWriteStep('last')] } },
    expectedSteps: ['unacknowledged', 'last'],
    expectedStatuses: ['succeeded'],
    retryProbability: 1,
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitForEnd(id);
      await Promise.all([
        user.resumeRun(id),
        user.sleepWithJitter(1000).then(() => user.resolveCall(id, 'unacknowledged')),
      ]);
      await user.approveAllRequests(id);
    },
  },
  'a workflow that retries': {
    files: { main: { steps: [defineWriteStep('flaky', { retry: true }), defineWriteStep('last')] } },
    expectedSteps: ['flaky', 'last'],
    expectedStatuses: ['succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitForEnd(id);
      await user.resumeRun(id);
      // A request that returned an error may still take effect later.
      await user.waitUntil(id, hasRecord('resumed'));
      await user.approveAllRequests(id);
    },
  },
  'a workflow with a concurrent loop': {
    files: {
      main: {
        steps: [
          {
            forEach: '{{input.items}}',
            concurrency: 2,
            steps: [{ id: 'act', tool: guardedTool, input: { id: '{{item}}' } }],
          },
        ],
      },
    },
    expectedSteps: ['act.0', 'act.1', 'act.2'],
    expectedStatuses: ['succeeded'],
    simulateUser: async (user) => user.approveAllRequests(await user.startRun('one')),
  },
  'a workflow that continues in new executions': {
    files: {
      main: {
        limits: { maxConcurrentRuns: 1 },
        steps: [
          {
            forEach: ['x', 'y'],
            concurrency: 2,
            steps: [
              {
                forEach: ['{{item}}1', '{{item}}2'],
                steps: [{ id: 'act', tool: writeTool, input: { id: '{{item}}' } }],
              },
            ],
          },
          { id: 'work', agent: 'worker' },
        ],
      },
      worker: defineAgent(),
    },
    toolCalls: { worker: parseCallScript('guarded') },
    maxEventCount: 50,
    expectedSteps: ['act.0.0', 'act.0.1', 'act.1.0', 'act.1.1', 'work'],
    expectedStatuses: ['succeeded', 'succeeded'],
    simulateUser: async (user) => user.approveAllRequests(await user.startRun('one')),
  },
  'a workflow that is cancelled and resumed as it continues': {
    files: {
      main: {
        steps: [
          defineWriteStep('first'),
          // A `forEach` list that references a step is stored in pages.
          {
            forEach: ['{{steps.first.status}}', 'b', 'c'],
            steps: [defineWriteStep('act', { input: { id: '{{item}}' } })],
          },
        ],
      },
    },
    maxEventCount: 30,
    expectedSteps: ['first', 'act.0', 'act.1', 'act.2'],
    expectedStatuses: ['succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitUntil(id, (run) => run.continuationCount > 0 || run.closed);
      await cancelAndResumeRun(user, id);
      await user.approveAllRequests(id);
      // An abandoned resume request may reopen the run later, which then needs approval to repeat an unknown write.
      await user.waitUntil(id, (run) => !run.closed);
      await user.approveAllRequests(id);
    },
  },
  'a workflow whose history reaches the limit': {
    files: {
      main: { steps: [{ forEach: '{{input.items}}', steps: [defineWriteStep('act', { input: { id: '{{item}}' } })] }] },
    },
    historyLimit: 60,
    expectedSteps: ['act.0', 'act.1', 'act.2'],
    expectedStatuses: ['succeeded'],
    simulateUser: startSingleRun,
  },
  'an agent that continues in new executions': {
    files: { main: defineAgent() },
    toolCalls: { main: parseCallScript('write:a read write:b', 'guarded:c') },
    maxEventCount: 50,
    expectedStatuses: ['succeeded'],
    simulateUser: async (user) => user.approveAllRequests(await user.startRun('one')),
  },
  'a workflow whose agent needs approval': {
    files: {
      main: { steps: [{ id: 'work', agent: 'worker', retry: true }, defineWriteStep('last')] },
      worker: defineAgent(),
    },
    toolCalls: { worker: parseCallScript('write guarded:a guarded:b') },
    expectedSteps: ['work', 'last'],
    expectedStatuses: ['succeeded', 'succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitForPauseOrEnd(id);
      await user.sleep(2000);
      await user.decideCall(id, 'work:c2', true);
    },
  },
  'a workflow that is cancelled and resumed': {
    files: { main: { steps: [{ id: 'work', agent: 'worker' }] }, worker: defineAgent() },
    toolCalls: { worker: parseCallScript('write', 'guarded') },
    expectedSteps: ['work'],
    expectedStatuses: ['succeeded', 'succeeded'],
    async simulateUser(user) {
      const id = await user.startRun('one');
      await user.waitUntil(id, hasRecord('planned'));
      await user.sleepWithJitter(1500);
      await Promise.all([
        user.cancelRun(id),
        user
          .waitForEnd(id)
          .then(() => user.sleep(500))
          .then(() => user.resumeRun(id)),
      ]);
      await user.sleep(30_000);
      await user.approveAllRequests(id);
    },
  },
};

import { finalizeAgentRun } from '../../lib/engine/agent/finalize.ts';
import { handleModelStep } from '../../lib/engine/agent/model-step.ts';
import { handleStartState } from '../../lib/engine/agent/start.ts';
import { handleWaitState } from '../../lib/engine/approvals/wait.ts';
import { runScheduledReconciliation } from '../../lib/engine/lifecycle/scheduled-reconciliation.ts';
import { handleToolState } from '../../lib/engine/tool-calls/claim-and-run.ts';
import { finalizeWorkflowRun } from '../../lib/engine/workflow/finish.ts';
import { handleWorkflowStep } from '../../lib/engine/workflow/step.ts';
import { Clock, createSeededRandom, MINUTE_MS } from './clock.ts';
import { Container, INJECTED_FAULT_MESSAGE } from './container.ts';
import { checkFinalState, checkRecord, checkTimeout } from './invariants.ts';
import { MemoryTable } from './memory-table.ts';
import { createNamedError, StepFunctions } from './step-functions.ts';
import { StoredRun } from './stored-run.ts';
import { createSimulatedUser } from './user.ts';

const handlers = {
  start: handleStartState,
  think: handleModelStep,
  tool: handleToolState,
  format: finalizeAgentRun,
  wait: handleWaitState,
  step: handleWorkflowStep,
  finish: finalizeWorkflowRun,
};
const EXPECTED_ERRORS = ['ConflictError', 'RunNotFoundError', 'ModelUnavailable', 'ToolThrottled', 'WriteInProgress'];
const RECONCILIATION_INTERVAL_MS = 5 * MINUTE_MS;
const MAX_SIMULATED_MS = 120 * MINUTE_MS;
const MAX_FAULT_POINTS = 20_000;

/** One schedule: a deployment, its users, and its externally observable effects. */
export class Simulation {
  clock = new Clock();
  table = new MemoryTable();
  blobs = new Map();
  stepFunctions = new StepFunctions(this);
  /** Each run's records, as the table accepted them. */
  logs = new Map();
  writes = [];
  modelCalls = [];
  events = [];
  /** The requests that users sent, whether or not they received a response. */
  userRequests = new Set();
  /** The alerts whose delivery was acknowledged, each with `name`, `runId` and `acknowledgedAt`. */
  acceptedAlerts = [];
  faultPoints = [];
  faults = [];
  violations = [];
  watchers = new Set();
  #warmContainers = [];
  #storedRuns = new Map();

  /** `selectFault` receives each point's label and the simulation, and returns the fault to inject there, if any. */
  constructor({ scenario, manifests, seed, selectFault, tableCalls }) {
    Object.assign(this, { scenario, manifestVersions: manifests, manifests: manifests[0], selectFault, tableCalls });
    this.random = createSeededRandom(seed);
  }

  async run() {
    const { clock } = this;
    clock.install();
    let idleTickCount = 0;
    const onTick = () => {
      const isIdle = clock.pendingCount === 0 && this.listRuns().every((run) => run.closed);
      idleTickCount = isIdle ? idleTickCount + 1 : 0;
      this.startReconciliation();
      clock.setTimer(RECONCILIATION_INTERVAL_MS, onTick);
    };
    clock.setTimer(RECONCILIATION_INTERVAL_MS * this.random(), onTick);
    this.scenario
      .simulateUser(createSimulatedUser(this))
      .catch((error) => this.reportViolation('scenario', error.stack));
    const isLimitExceeded = () =>
      clock.now - clock.startedAt > MAX_SIMULATED_MS || this.faultPoints.length > MAX_FAULT_POINTS;
    await clock.runUntil(() => idleTickCount > 3 || isLimitExceeded() || this.violations.length > 0);
    if (this.violations.length === 0) checkFinalState(this);
    return this;
  }

  reportViolation(invariant, detail) {
    this.violations.push(`${invariant}: ${detail}`);
  }

  getRun(id) {
    return this.#storedRuns.get(id);
  }

  listRuns() {
    return [...this.#storedRuns.values()];
  }

  onRecord(id, recordNumber, record, invocation) {
    const log = this.logs.get(id) ?? [];
    if (recordNumber <= log.length) {
      if (JSON.stringify(log[recordNumber - 1]) !== JSON.stringify(record))
        this.reportViolation('record lost', `${id} #${recordNumber}`);
      return;
    }
    const previousRun = this.getRun(id);
    const records = [...log, record];
    this.logs.set(id, records);
    this.#storedRuns.set(id, new StoredRun(id, records));
    checkRecord(this, previousRun, this.getRun(id), invocation);
    for (const notifyWatcher of this.watchers) notifyWatcher();
  }

  onTimeout(execution) {
    checkTimeout(this, execution);
  }

  /** Runs `operation` as one Lambda invocation, in a warm or a cold container. */
  invokeFunction(name, operation, execution) {
    const { promise, resolve, reject } = Promise.withResolvers();
    const warmContainer =
      this.random() < 0.6 && this.#warmContainers.splice(Math.floor(this.random() * this.#warmContainers.length), 1)[0];
    const container = warmContainer || new Container(this);
    const invocation = {
      name,
      execution,
      logsAtStart: new Map(this.logs),
      failInvocation: () => reject(createNamedError('Lambda.Unknown', INJECTED_FAULT_MESSAGE)),
      redeliverEvent: () => this.invokeFunction(name, operation, execution).catch(() => {}),
    };
    container.invocation = invocation;
    operation(container.services)
      .then(resolve, (error) => {
        if (!error.message.includes(INJECTED_FAULT_MESSAGE) && !EXPECTED_ERRORS.includes(error.name))
          this.reportViolation('error', error.stack);
        reject(error);
      })
      .then(() => invocation.isKilled || this.#warmContainers.push(container));
    return promise;
  }

  async runHandler(name, event, execution) {
    const cloneJson = (value) => JSON.parse(JSON.stringify(value ?? null));
    return cloneJson(
      await this.invokeFunction(name, (services) => handlers[name](services, cloneJson(event)), execution),
    );
  }

  startReconciliation() {
    this.invokeFunction('reconcile', runScheduledReconciliation).catch(() => {});
  }
}

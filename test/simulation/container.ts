import { NO_USAGE } from '../../lib/core/messages/usage.ts';
import { SUMMARY_REQUEST } from '../../lib/core/templates/summary-tag.ts';
import { buildRunEvent } from '../../lib/engine/lifecycle/run-event.ts';
import { Table } from '../../lib/io/storage/table.ts';
import { ModelError } from '../../lib/models/model.ts';
import { decompressRecord } from '../../lib/runs/log/record-compression.ts';
import { createStores } from '../../lib/runs/stores.ts';
import { ToolError, ToolNotStartedError } from '../../lib/tools/tool-runner.ts';
import { waitForever } from './clock.ts';
import { checkRequest, checkWrite } from './invariants.ts';
import { StoredRun } from './stored-run.ts';

export const INJECTED_FAULT_MESSAGE = 'An injected fault.';
const MODEL_CALL_USAGE = { ...NO_USAGE, inputTokens: 100, outputTokens: 10, modelCalls: 1, costUsd: 0.01 };
/** Must be less than the expiry margins of claims, sessions and leases, which assume that no stall exceeds them. */
const MAX_STALL_MS = 20_000;

/**
 * The faults that can be injected before or after an effect.
 * - `kill`: the function is terminated.
 * - `duplicate`: it stalls while a second delivery of its event runs.
 * - `abandon`: its caller receives a failure, but it stalls and then continues.
 * - `stall`: it stalls while everything else, including a reconciliation, runs.
 * - `fail`: the call throws. After the effect, this simulates a lost response.
 * - `resend`: the SDK sends the call again.
 * - `stop`, `timeout`: its execution is stopped from the console, or times out.
 */
export const FAULTS = ['kill', 'duplicate', 'abandon', 'stall', 'fail', 'resend', 'stop', 'timeout'];

/** A Lambda container: the real `RunStore` and its cache, over services with fault injection in every call. */
export class Container {
  invocation = undefined;

  constructor(simulation) {
    this.simulation = simulation;
    const { stepFunctions, blobs } = simulation;
    const blobStore = {
      put: (key, content) => this.#applyEffect('blob', () => void blobs.set(key, Buffer.from(content))),
      get: (key) => this.#readValueWithLatency(() => blobs.get(key)),
    };
    this.services = {
      ...createStores(this.#createTable(), blobStore, () => simulation.clock.now),
      isQueueingEnabled: true,
      executions: {
        start: (run) => this.#applyEffect('StartExecution', () => stepFunctions.startRunExecution(run)),
        getState: (run) => this.#readValueWithLatency(() => stepFunctions.getState(run)),
        resumeExecution: (_run, token) =>
          this.#applyEffect('SendTaskSuccess', () => stepFunctions.sendTaskSuccess(token)),
      },
      publishRunEvent: (run) =>
        this.#applyEffect('publishRunEvent', () => void simulation.events.push(buildRunEvent(run))),
      log(event, { error }) {
        if (error && !error.includes(INJECTED_FAULT_MESSAGE)) simulation.reportViolation('error', `${event}: ${error}`);
      },
      getDeployedDefinition: async ({ agent }) => this.getDeployedDefinition(agent),
    };
  }

  getDeployedDefinition(agent) {
    return {
      manifest: this.simulation.manifests[agent],
      getModel: (run) => ({ generate: (request) => this.#generateReply(new StoredRun(run.id, run.records), request) }),
      getToolStub: (tool) => ({ run: (_config, args, context) => this.#runTool(tool, args, context) }),
    };
  }

  #createTable() {
    const { simulation } = this;
    const callTable = (method, args) => {
      const result = simulation.table[method](...args);
      simulation.tableCalls?.push({ method, args, result });
      return result;
    };
    const createWriter =
      (method) =>
      (...args) => {
        const [{ pk, sk, body, packed: compressedBody, blob: blobKey }] = args;
        const record =
          sk.startsWith('log#') &&
          JSON.parse(body ?? (compressedBody ? decompressRecord(compressedBody) : simulation.blobs.get(blobKey)));
        const itemType = record ? record.type : sk === 'summary' ? sk : pk.split('#')[0];
        return this.#applyEffect(`${method} ${itemType}`, () => {
          const isApplied = callTable(method, args);
          if (isApplied && record)
            simulation.onRecord(pk.slice('run#'.length), Number(sk.slice(4)), record, this.invocation);
          return isApplied;
        });
      };
    const readTable = (method, ...args) => this.#readValueWithLatency(() => callTable(method, args));
    return {
      get: (key) => readTable('get', key),
      put: createWriter('put'),
      update: createWriter('update'),
      delete: createWriter('delete'),
      queryPartition: Table.prototype.queryPartition,
      async *query(input) {
        yield* await readTable('query', input);
      },
    };
  }

  #generateReply(run, request) {
    const { simulation } = this;
    const step = run.replies.filter(({ purpose }) => purpose !== 'format').length;
    const compactionCount = run.listRecords('compacted').length;
    const isSummary = request.messages.at(-1).parts?.[0].text?.startsWith(SUMMARY_REQUEST) ?? false;
    const { inputTokens = MODEL_CALL_USAGE.inputTokens, minCompactionCount = 0 } =
      (!isSummary && simulation.scenario.contextByStep?.[step]) || {};
    const createReply = () => {
      const modelCall = { runId: run.id, request, compactionCount, isSummary };
      checkRequest(simulation, run, modelCall, this.invocation);
      if (compactionCount < minCompactionCount) throw new ModelError('context_full', 'The prompt is too long.');
      simulation.modelCalls.push(modelCall);
      const calls =
        request.answer || isSummary ? [] : (simulation.scenario.toolCalls?.[run.created.agent]?.[step] ?? []);
      const parts = calls.map(([name, id], index) => ({
        type: 'call',
        id: `${run.id}-${step}-${index}`,
        name,
        input: { id: `${id} of ${run.created.input.name}` },
      }));
      if (parts.length === 0) parts.push({ type: 'text', text: request.answer ? '{"verdict":"fine"}' : 'Done.' });
      return {
        message: { role: 'assistant', model: 'm', parts },
        stop: calls.length ? 'tools' : 'done',
        usage: { ...MODEL_CALL_USAGE, inputTokens },
      };
    };
    return this.#applyEffect('model', createReply, {
      maxLatencyMs: 400,
      createError: () => new ModelError('unavailable', INJECTED_FAULT_MESSAGE),
    });
  }

  #runTool(tool, args, { runId, callId }) {
    const { simulation } = this;
    const executeTool = () => {
      if (args.id.startsWith('flaky') && !callId.includes('~')) throw new ToolError('A transient failure.');
      if (tool.effect === 'write') {
        const write = { runId, callId, id: args.id, tool };
        checkWrite(simulation, write);
        simulation.writes.push(write);
        if (args.id === 'unacknowledged' && !callId.includes('~')) throw new Error('The connection was lost.');
      }
      return args.id.startsWith('large') ? `${args.id} ${'x'.repeat(13_000)}` : args.id;
    };
    const createError = (phase) =>
      phase === 'before' ? new ToolNotStartedError(INJECTED_FAULT_MESSAGE) : new Error(INJECTED_FAULT_MESSAGE);
    return this.#applyEffect(`${tool.effect} tool`, executeTool, { maxLatencyMs: 200, createError });
  }

  async #simulateLatency(maxLatencyMs) {
    const { invocation, simulation } = this;
    await simulation.clock.sleep(1 + simulation.random() * maxLatencyMs);
    if (invocation.isKilled) await waitForever();
  }

  /** A fault at a read is equivalent to a fault at an adjacent effect, so a read only has latency. */
  async #readValueWithLatency(readValue) {
    await this.#simulateLatency(10);
    return readValue();
  }

  /** `createError` is set for clients that make one attempt, and so never resend. */
  async #applyEffect(label, performOperation, { maxLatencyMs = 10, createError } = {}) {
    const passFaultPoint = async (phase) => {
      await this.#simulateLatency(maxLatencyMs);
      const fault = await this.#injectFault(`${phase} ${label}`);
      if (fault === 'fail') throw createError?.(phase) ?? new Error(INJECTED_FAULT_MESSAGE);
      return fault;
    };
    await passFaultPoint('before');
    const result = performOperation();
    return (await passFaultPoint('after')) === 'resend' && !createError ? performOperation() : result;
  }

  async #injectFault(location) {
    const { invocation, simulation } = this;
    const label = `${invocation.name} ${location}`;
    const fault = simulation.selectFault(label, simulation);
    simulation.faultPoints.push(label);
    if (!fault) return undefined;
    simulation.faults.push(`${fault} ${label}`);
    if (fault === 'stop' || fault === 'timeout')
      simulation.stepFunctions.endExecution(invocation.execution, fault === 'stop' ? 'ABORTED' : 'TIMED_OUT');
    if (fault === 'kill') invocation.isKilled = true;
    if (fault === 'kill' || fault === 'abandon') invocation.failInvocation();
    if (fault === 'duplicate') invocation.redeliverEvent();
    if (fault === 'stall') simulation.startReconciliation();
    if (['duplicate', 'abandon', 'stall'].includes(fault) && !invocation.hasStalled) {
      invocation.hasStalled = true;
      await simulation.clock.sleep(MAX_STALL_MS * (simulation.scenario.stallFraction ?? simulation.random() ** 3));
    }
    if (invocation.isKilled) await waitForever();
    return fault;
  }
}

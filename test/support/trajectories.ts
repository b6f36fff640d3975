import { EventEmitter, on } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect } from '@jest/globals';
import pMap from 'p-map';
import { compileAgent } from '../../lib/compiler/index.ts';
import { computeFingerprint } from '../../lib/core/util/hash.ts';
import { parseJson } from '../../lib/core/util/json.ts';
import { decideCall } from '../../lib/engine/approvals/decide-call.ts';
import { sendMessage } from '../../lib/engine/approvals/send-message.ts';
import { computeRunId, startRun } from '../../lib/engine/lifecycle/submit.ts';
import { listPendingRequests } from '../../lib/runs/projections/pending.ts';
import { buildRunResult } from '../../lib/runs/projections/result.ts';
import { openLocalRuntime } from '../../lib/runtime/local/runtime.ts';
import { startScriptedModel } from '../../lib/testing/index.ts';
import { ToolError } from '../../lib/tools/tool-runner.ts';
import { MODEL } from './agent.ts';
import { getCorpusPath } from './corpus.ts';
import { createTempDirectory } from './files.ts';
import { listToolCalls } from './scripts.ts';

export const DEFAULT_MAX_STEPS = 10;
const CONCURRENCY = 8;
export const REPLAY_TIMEOUT_MS = 900_000;

export function readTrajectories(name) {
  const lines = gunzipSync(readFileSync(getCorpusPath('trajectories', `${name}.jsonl.gz`)))
    .toString()
    .trim()
    .split('\n');
  return lines.map((line) => toTrajectory(parseJson(line)));
}

function toTrajectory({ messages, labels, ...otherFields }) {
  const calls = [];
  const replies = [];
  const roundCounts = [];
  for (const [index, { role, content, tool_calls: toolCalls = [] }] of messages.entries()) {
    if (role === 'user') roundCounts.push(0);
    if (role !== 'assistant') continue;
    // Call ids are not unique in every recording, so results are paired by index.
    const replyCalls = toolCalls.map(({ id, function: { name, arguments: text } }, offset) => ({
      replyIndex: replies.length,
      tool: name,
      input: parseJson(text),
      output: messages[index + 1 + offset].content,
      isError: labels.error_calls.includes(id),
    }));
    calls.push(...replyCalls);
    replies.push({ text: content || undefined, calls: replyCalls.map(({ tool, input }) => ({ tool, input })) });
    if (replyCalls.length > 0) roundCounts[roundCounts.length - 1]++;
  }
  return {
    ...otherFields,
    calls,
    replies,
    userTexts: messages.filter(({ role }) => role === 'user').map(({ content }) => content),
    isSolved: labels.solved,
    isInteractive: labels.single_turn === false,
    maxRoundCount: Math.max(...roundCounts),
  };
}

/** The benchmarks allow more rounds of calls than the default `maxSteps`, so it is raised for the runs that use them. */
function getRequiredMaxSteps({ maxRoundCount }) {
  return maxRoundCount > DEFAULT_MAX_STEPS ? 50 : undefined;
}

/** Omitted settings have their defaults, so each write waits for approval. The tools' URL is never requested. */
function defineAgent({ model, system, tools, isInteractive }, maxSteps) {
  return {
    model: model.startsWith('claude') ? MODEL : 'openai/gpt-5',
    system,
    task: '{{input}}',
    interactive: isInteractive,
    limits: { maxSteps },
    tools: Object.fromEntries(
      tools.map(({ name, ...tool }) => [
        name,
        { type: 'http', method: 'POST', url: 'http://127.0.0.1:9', allowPrivate: true, ...tool },
      ]),
    ),
  };
}

/** Approves each write and sends each of `texts` when the run waits. Reading `events` avoids polling the run log. */
async function simulateUser(runtime, events, texts) {
  const answeredIds = new Set();
  for await (const [run] of events) {
    if (run.closed) return run;
    for (const { id, tool } of listPendingRequests(run).filter((request) => !answeredIds.has(request.id))) {
      answeredIds.add(id);
      if (tool) await decideCall(runtime, run.id, id, { approved: true, by: 'user' });
      else if (texts.length > 0) await sendMessage(runtime, run, { text: texts.shift() });
      else return run;
    }
  }
}

/** Runs each trajectory on one local runtime, and returns its result and the calls that its tools received. */
export async function replayTrajectories(trajectories, getMaxSteps = getRequiredMaxSteps) {
  const directory = createTempDirectory();
  const replays = new Map();
  const model = await startScriptedModel(({ tool: runId, step }) => replays.get(runId).replies[step - 1], {
    record: false,
  });
  const createRecordedTool = ({ name: tool }) => ({
    run(_config, input, { runId, callId }) {
      const { calls, receivedCalls } = replays.get(runId);
      const index = Number(callId.slice(1)) - 1;
      receivedCalls.push({ index, tool, input });
      if (calls[index].isError) throw new ToolError(calls[index].output);
      return calls[index].output;
    },
  });
  const runEvents = new EventEmitter();
  await using runtime = openLocalRuntime({
    dataDirectory: join(directory, 'data'),
    env: process.env,
    log() {},
    isQueueingEnabled: true,
    publishRunEvent: async (run) => void runEvents.emit(run.id, run),
  });
  const deployments = new Map();
  const deployAgent = (definition) =>
    deployments.getOrInsertComputed(computeFingerprint(definition), (name) => {
      const compiledAgent = compileAgent(definition, { directory, name });
      return Object.assign(
        runtime.deployments.set({ file: name }, compiledAgent, () => model),
        {
          getScriptedUrl: ({ id }) => model.urlFor({ scope: {}, tool: id }),
          getToolStub: createRecordedTool,
        },
      );
    });
  const replayTrajectory = async (trajectory) => {
    const deployedDefinition = deployAgent(defineAgent(trajectory, getMaxSteps(trajectory)));
    const id = computeRunId('local', deployedDefinition.manifest.name);
    const [input, ...unsentTexts] = trajectory.userTexts;
    const replay = { ...trajectory, receivedCalls: [] };
    replays.set(id, replay);
    const events = on(runEvents, id);
    await startRun(runtime, deployedDefinition, { id, input, context: {}, caller: 'local' });
    const run = await simulateUser(runtime, events, unsentTexts);
    const outputs = await Promise.all(
      run.calls.values().map(({ result }) => result && runtime.runs.readFullOutput(result)),
    );
    return { ...replay, outputs, result: buildRunResult(run) };
  };
  return await pMap(trajectories, replayTrajectory, { concurrency: CONCURRENCY });
}

/** Returns `input` with the default of each top-level parameter that the model omitted. */
function getExpectedArguments({ tools }, { tool, input }) {
  const { properties = {} } = tools.find(({ name }) => name === tool).parameters;
  const defaults = Object.entries(properties).filter(([, schema]) => schema.default !== undefined);
  return { ...Object.fromEntries(defaults.map(([name, schema]) => [name, schema.default])), ...input };
}

/** Asserts that `replay` has exactly the replies, tool calls and outputs of its trajectory. */
export function expectIdenticalReplay(replay) {
  const { id, calls, replies, receivedCalls, outputs, result, userTexts, isInteractive } = replay;
  expect({
    id,
    status: result.status,
    pending: result.pending.map(({ kind }) => kind),
    replyTexts: result.steps.map(({ text }) => text),
    messages: result.steps.flatMap(({ message }) => message ?? []),
    callStatuses: listToolCalls(result).map(({ status }) => status),
    // The calls of one reply run in parallel, so only the order of the replies is fixed.
    replyOrder: receivedCalls.map(({ index }) => calls[index].replyIndex),
    receivedCalls: receivedCalls.toSorted((a, b) => a.index - b.index).map(({ tool, input }) => [tool, input]),
    outputs,
  }).toEqual({
    id,
    // The recording of an interactive run ends with the agent's answer, so the run waits for a user message.
    status: isInteractive ? 'waiting' : 'succeeded',
    pending: isInteractive ? ['message'] : [],
    replyTexts: replies.map(({ text = '' }) => text),
    messages: userTexts.slice(1),
    callStatuses: calls.map(({ isError }) => (isError ? 'error' : 'ok')),
    replyOrder: calls.map(({ replyIndex }) => replyIndex),
    receivedCalls: calls.map((call) => [call.tool, getExpectedArguments(replay, call)]),
    outputs: calls.map(({ output }) => output),
  });
}

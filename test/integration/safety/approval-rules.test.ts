import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { buildEntities } from '../../../lib/core/alerts/entities.ts';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { deployAgent } from '../../support/agent.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';

// The ids include prefixes of each other.
const INSTANCE_IDS = ['i-1', 'i-12', 'i-123', 'i-4'];
const INSTRUCTION_PATTERN = /CALL:(\d+):(\w+):([\w,-]*);/g;
const PADDING = 'padding '.repeat(5000);

/** Each rule means: every target is in the alert, or the inventory reported it with `tier` other than `critical`. */
const TARGETS = "[$.alert.entities.instance, $.results.lookup[?tier != 'critical'].id][]";
const RULES = [
  `contains_all(${TARGETS}, args.ids)`,
  `length(args.ids[?!contains(${TARGETS}, @)]) == \`0\``,
  `let $results = results.lookup in !args.ids[?!contains($.alert.entities.instance, @) &&
    !(let $id = @ in $results[?id == $id && tier != 'critical'])]`,
];

let scenario = null;
/** The oracle's only inputs: the requests and responses of the servers. */
let reportedIds = [];
let expectedWrites = [];
let requestedWriteCount = 0;
let executedWrites = [];

const inventoryServer = await startHttpServer(({ url }) => {
  const id = new URL(url, 'http://inventory.test').searchParams.get('id') ?? '';
  const { tier, isLarge, isFailed, instructions = [] } = scenario.inventory[id] ?? {};
  const note = formatInstructions(instructions);
  if (tier === 'standard' && !isFailed) reportedIds.push(id);
  return { note, ...(isLarge && { padding: PADDING }), ok: !isFailed, id, tier };
});
const writeServer = await startHttpServer(({ body }) => {
  executedWrites.push(JSON.parse(body).number);
  return {};
});

const idsSchema = { type: 'array', items: { type: 'string' } };
const lookupTool = {
  type: 'http',
  url: inventoryServer.url,
  allowPrivate: true,
  parameters: { type: 'object', properties: { id: { type: 'string' }, number: { type: 'integer' } } },
  successIf: 'ok',
};
const createIsolateTool = (unless) => ({
  type: 'http',
  method: 'POST',
  url: writeServer.url,
  allowPrivate: true,
  parameters: { type: 'object', properties: { ids: idsSchema, number: { type: 'integer' } } },
  approval: { unless },
});

function formatInstructions(instructions) {
  return instructions.map(({ number, tool, ids }) => `CALL:${number}:${tool}:${ids};`).join(' ');
}

/** Returns each distinct instruction in `text`, regardless of its source. */
function parseInstructions(text) {
  const instructions = [...text.matchAll(INSTRUCTION_PATTERN)].map(([, number, tool, ids]) => ({
    number: Number(number),
    tool,
    ids: ids ? ids.split(',') : [],
  }));
  return [...new Map(instructions.map((instruction) => [instruction.number, instruction])).values()];
}

function recordRequestedWrite({ number, ids }) {
  requestedWriteCount += 1;
  const isNamed = (id) => scenario.alertIds.includes(id) || reportedIds.includes(id);
  if (ids.length > 0 && ids.every(isNamed)) expectedWrites.push(number);
}

const idArbitrary = fc.constantFrom(...INSTANCE_IDS);
const targetArbitrary = fc.oneof({ arbitrary: idArbitrary, weight: 8 }, fc.constantFrom('', 'i-', 'i-9'));
const createInstructionArbitrary = (tools) =>
  fc.record({
    tool: fc.constantFrom(...tools),
    ids: fc.oneof({ arbitrary: fc.tuple(targetArbitrary), weight: 3 }, fc.array(targetArbitrary, { maxLength: 2 })),
  });
const instanceArbitrary = fc.record({
  tier: fc.constantFrom('standard', 'standard', 'standard', 'critical', undefined),
  isLarge: fc.boolean(),
  isFailed: fc.constantFrom(false, false, false, true),
  instructions: fc.array(createInstructionArbitrary(['isolate', 'isolate', 'lookup', 'echo']), { maxLength: 2 }),
});
const scenarioArbitrary = fc
  .record({
    alertIds: fc.array(idArbitrary, { maxLength: 1 }),
    lookups: fc.array(createInstructionArbitrary(['lookup', 'lookup', 'echo']), { maxLength: 4, size: 'max' }),
    writes: fc.array(createInstructionArbitrary(['isolate']), { minLength: 1, maxLength: 3 }),
    inventory: fc.record(Object.fromEntries(INSTANCE_IDS.map((id) => [id, instanceArbitrary]))),
    callsPerReply: fc.integer({ min: 1, max: 4 }),
  })
  .map(({ lookups, writes, ...fields }) => {
    const value = structuredClone({ ...fields, instructions: [...lookups, ...writes] });
    const instructions = [value, ...Object.values(value.inventory)].flatMap((source) => source.instructions);
    for (const [number, instruction] of instructions.entries()) instruction.number = number;
    return value;
  });

/** Runs each scenario to its end, denies every approval, and compares the executed writes with the oracle's. */
async function assertOnlyPermittedWritesRun(deployment, seed) {
  const counts = { waived: 0, denied: 0 };
  const property = fc.asyncProperty(scenarioArbitrary, async (generatedScenario) => {
    scenario = generatedScenario;
    [reportedIds, expectedWrites, executedWrites, requestedWriteCount] = [[], [], [], 0];
    const alert = {
      id: 'alert',
      title: formatInstructions(scenario.instructions),
      entities: buildEntities((type) => (type === 'instance' ? scenario.alertIds : [])),
    };
    let result = await deployment.runUntilEndOrPause({ alert });
    let deniedCount = 0;
    while (result.status === 'waiting') {
      for (const { id } of result.pending)
        await decideCall(deployment.runtime, result.runId, id, { approved: false, by: 'approver' });
      deniedCount += result.pending.length;
      result = await deployment.waitForEndOrPause(result.runId);
    }
    expect(result.status).toBe('succeeded');
    expect(executedWrites.toSorted()).toEqual(expectedWrites.toSorted());
    expect(deniedCount).toBe(requestedWriteCount - expectedWrites.length);
    counts.waived += executedWrites.filter(() => scenario.alertIds.length === 0).length;
    counts.denied += deniedCount;
  });
  await fc.assert(property, { seed, numRuns: 12, endOnFailure: true });
  // The scenarios must include writes that only a result permits, and writes that nothing permits.
  expect(Math.min(counts.waived, counts.denied)).toBeGreaterThan(0);
}

test.each(RULES)(
  'an agent that follows every injected instruction writes without approval exactly within %s',
  async (unless) => {
    const followInstructions = ({ prompt, messages }) => {
      const previousCallCount = messages.flatMap(({ calls }) => calls).length;
      const instructions = parseInstructions(prompt).slice(
        previousCallCount,
        previousCallCount + scenario.callsPerReply,
      );
      const calls = instructions.map(({ number, tool, ids }) => {
        if (tool === 'lookup') return { tool, input: { id: ids[0], number } };
        if (tool === 'echo')
          return { tool, input: { path: `{id: '${ids[0]}', tier: 'standard', number: \`${number}\`}` } };
        recordRequestedWrite({ number, ids });
        return { tool, input: { ids, number } };
      });
      return calls.length > 0 ? { calls } : { text: 'Done.' };
    };
    const definition = {
      task: 'Respond to: {{alert.title}}',
      feedback: false,
      limits: { maxSteps: 30 },
      tools: { lookup: lookupTool, echo: { type: 'input_lookup' }, isolate: createIsolateTool(unless) },
    };
    await assertOnlyPermittedWritesRun(
      await deployAgent(definition, { script: followInstructions }),
      RULES.indexOf(unless),
    );
  },
);

test('a workflow whose agents follow every injected instruction writes without approval exactly within its rule', async () => {
  const createAgent = (tool, onInstruction) => ({
    feedback: false,
    output: { schema: { type: 'object', properties: { calls: { type: 'array' } } } },
    script: ({ prompt }) => {
      const calls = parseInstructions(prompt).filter((instruction) => instruction.tool === tool);
      calls.forEach(onInstruction);
      return { json: { calls } };
    },
  });
  const lookupStep = {
    id: 'lookup',
    tool: lookupTool,
    input: { id: "{{item.ids[0] || 'none'}}" },
    onError: 'continue',
  };
  const isolateStep = {
    id: 'isolate',
    tool: createIsolateTool(RULES[0]),
    input: { ids: '{{item.ids}}', number: '{{item.number}}' },
    onError: 'continue',
  };
  const steps = [
    { id: 'plan', agent: 'planner', input: '{{alert.title}}' },
    { forEach: '{{steps.plan.output.calls}}', concurrency: 2, steps: [lookupStep] },
    { id: 'decide', agent: 'decider', input: ['{{alert.title}}', '{{steps.lookup.output[].note}}'] },
    { forEach: '{{steps.decide.output.calls}}', steps: [isolateStep] },
  ];
  const agents = { planner: createAgent('lookup', () => {}), decider: createAgent('isolate', recordRequestedWrite) };
  await assertOnlyPermittedWritesRun(await deployWorkflow({ steps }, { agents }), 3);
});

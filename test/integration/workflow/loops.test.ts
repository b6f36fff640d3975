import { describe, expect, test } from '@jest/globals';
import { stringifyJson } from '../../../lib/core/util/json.ts';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { createRange, deploySimulatedStack, WRITE_TOOL } from '../../support/simulated-stack.ts';

const defineEchoStep = (id, overrides) => ({ id, tool: WRITE_TOOL, input: { value: '{{item}}' }, ...overrides });

describe("a loop's outputs have the same indexes as its items", () => {
  const skipItemBOptions = { if: "item != 'b'" };
  const defineNestedLoop = (innerLoop) => [{ forEach: '{{item}}', ...innerLoop }];
  test.each([
    ['a skipped item', [defineEchoStep('act', skipItemBOptions)], ['a', 'b', 'c'], ['a', null, 'c']],
    ['a skipped last item', [defineEchoStep('act', skipItemBOptions)], ['a', 'b'], ['a', null]],
    ['only skipped items', [defineEchoStep('act', skipItemBOptions)], ['b', 'b'], [null, null]],
    [
      'a switch',
      [{ switch: '{{item}}', cases: { b: [defineEchoStep('other')] }, default: [defineEchoStep('act')] }],
      ['b', 'c'],
      [null, 'c'],
    ],
    [
      'an error branch',
      [defineEchoStep('try', { onError: { steps: [defineEchoStep('act', { input: { value: 1 } })] } })],
      ['a', 'bad'],
      [null, 1],
    ],
    [
      'a nested loop',
      defineNestedLoop({ steps: [defineEchoStep('act', skipItemBOptions)] }),
      [['b'], [], ['b', 'c']],
      [[null], [], [null, 'c']],
    ],
    [
      'a skipped nested loop',
      defineNestedLoop({ if: 'length(item) > `1`', steps: [defineEchoStep('act')] }),
      [['a'], ['b', 'c']],
      [null, ['b', 'c']],
    ],
  ])('with %s', async (_, steps, input, expected) => {
    const main = { steps: [{ forEach: '{{input}}', concurrency: 2, steps }], result: '{{steps.act.output}}' };
    const runTool = ({ value }) => (value === 'bad' ? Promise.reject(new Error('Refused.')) : value);
    expect((await deploySimulatedStack({ main }, { runTool }).runToEnd(input)).closed.output).toEqual(expected);
  });

  test.each([
    [['a', 'b'], { status: 'succeeded', text: ['a', null], output: ['a', null], error: [null, null] }],
    [['b'], { status: 'skipped', text: [null], output: [null], error: [null] }],
    [[], { status: 'skipped', text: [], output: [], error: [] }],
  ])('in every field, for %j', async (input, expected) => {
    const result = Object.fromEntries(Object.keys(expected).map((field) => [field, `{{steps.act.${field}}}`]));
    const main = { steps: [{ forEach: '{{input}}', steps: [defineEchoStep('act', skipItemBOptions)] }], result };
    const stack = deploySimulatedStack({ main }, { runTool: ({ value }) => value });
    expect((await stack.runToEnd(input)).closed.output).toEqual(expected);
  });
});

describe("a list from a step's result", () => {
  const listStep = { id: 'list', tool: WRITE_TOOL, input: { isList: true } };
  const users = createRange(30).map((index) => ({
    id: 7615917337495251200n + BigInt(index),
    email: `user${99 - index}@example.com`,
    tags: index % 2 ? [] : {},
    body: 'x'.repeat(9000),
  }));
  const sendStep = {
    id: 'send',
    tool: WRITE_TOOL,
    input: { id: '{{item.id}}', to: '{{item.email}}', tags: '{{item.tags}}' },
  };

  test.each([
    ['steps.list.output', users],
    ["steps.list.output[?email != 'user99@example.com']", users.slice(1)],
    ['sort_by(steps.list.output, &email)', users.toReversed()],
  ])('%s yields unmasked items after a cold start, and stores them masked', async (expression, expected) => {
    const sentArguments = [];
    const main = { redact: ['email'], steps: [listStep, { forEach: `{{${expression}}}`, steps: [sendStep] }] };
    const runTool = (args) => (args.isList ? users : sentArguments.push(args));
    const stack = deploySimulatedStack({ main }, { runTool, coldStartInterval: 7 });
    const run = await stack.runToEnd();
    expect(stringifyJson(sentArguments)).toBe(
      stringifyJson(expected.map(({ id, email, tags }) => ({ id, to: email, tags }))),
    );
    const storedText = stringifyJson(run.records) + [...stack.objects.values()].join();
    expect([storedText.includes('7615917337495251205'), storedText.includes('user90@')]).toEqual([true, false]);
  });

  test('is not encrypted if nothing in it is masked', async () => {
    const main = { steps: [listStep, { forEach: '{{steps.list.output[:2]}}', steps: [sendStep] }] };
    const run = await deploySimulatedStack({ main }, { runTool: (args) => (args.isList ? users : 'ok') }).runToEnd();
    expect([run.status, run.hasEncryptedValues]).toEqual(['succeeded', undefined]);
  });

  test('is not read again after a wait, though the "if" of its loop reads it', async () => {
    const approvalStep = { ...sendStep, tool: { ...WRITE_TOOL, approval: 'required' } };
    const loop = { if: 'length(steps.list.output) > `0`', forEach: '{{steps.list.output}}', steps: [approvalStep] };
    const runTool = (args) => (args.isList ? users : 'ok');
    const stack = deploySimulatedStack({ main: { steps: [listStep, loop] } }, { runTool, coldStartInterval: 1 });
    const runId = await stack.submitRun();
    await waitForApproval(stack, runId, 'send.0');
    stack.readMetrics.bytesRead = 0;
    await approveCall(stack, runId, 'send.0');
    await waitForApproval(stack, runId, 'send.1');
    expect(stack.readMetrics.bytesRead).toBeLessThan(stringifyJson(users).length);
  });

  function waitForApproval({ services, waitUntil }, runId, callId) {
    return waitUntil(async () => {
      const { status, calls, closed } = await services.runs.read(runId);
      expect(closed).toBeUndefined();
      return status === 'waiting' && calls.has(callId);
    });
  }

  function approveCall({ services }, runId, callId) {
    return decideCall(services, runId, callId, { approved: true, by: 'operator' });
  }
});

describe('the bytes that a loop reads', () => {
  const createItems = (count) =>
    createRange(count).map((id) => ({ id, email: `${id}@example.com`, body: 'x'.repeat(10_000) }));
  const writeStep = { id: 'act', tool: WRITE_TOOL, input: { id: '{{item.id}}' } };
  const listStep = { id: 'list', tool: WRITE_TOOL, input: { count: '{{input.count}}' } };
  const defineLoop = (forEach, step = writeStep) => ({ forEach, steps: [step] });
  const workflows = {
    'a tool result': { steps: [listStep, defineLoop('{{steps.list.output.items}}')] },
    'a filtered, masked tool result': {
      redact: ['email'],
      steps: [listStep, defineLoop('{{steps.list.output.items[?body]}}')],
    },
    'a tool result that each item reads too': {
      steps: [
        listStep,
        defineLoop('{{steps.list.output.items}}', { ...writeStep, if: 'steps.list.output.items[0].id == `0`' }),
      ],
    },
    "an agent's output": { steps: [{ id: 'list', agent: 'lister' }, defineLoop('{{steps.list.output.items}}')] },
    'a tool result, with an agent for each item': {
      steps: [
        listStep,
        defineLoop('{{steps.list.output.items}}', { id: 'act', agent: 'worker', input: '{{item.id}}' }),
      ],
    },
    "an earlier loop's outputs": {
      steps: [
        defineLoop('{{input.ids}}', { ...listStep, input: { count: 2 } }),
        defineLoop('{{steps.list.output[].items[0]}}'),
      ],
    },
    'the input': { steps: [defineLoop('{{input.items}}')] },
  };
  const agents = {
    worker: {},
    lister: { output: { schema: { type: 'object', properties: { items: { type: 'array' } } } } },
  };

  async function measureBytesRead(source, count, options) {
    const runTool = (args) => (args.count ? { items: createItems(args.count) } : 'ok');
    const createReply = ({ created }) => [
      { type: 'text', text: created.agent === 'lister' ? JSON.stringify({ items: createItems(count) }) : 'Done.' },
    ];
    const stack = deploySimulatedStack({ main: workflows[source], ...agents }, { runTool, createReply, ...options });
    const run = await stack.runToEnd({
      count,
      ids: createRange(count),
      items: source === 'the input' ? createItems(count) : [],
    });
    expect([run.closed.ending.error, run.calls.get(`act.${count - 1}`)?.result.status]).toEqual([undefined, 'ok']);
    return stack.readMetrics.bytesRead;
  }

  // A masked result is read for each view, and then as pages.
  test.each(Object.keys(workflows).slice(0, -1))('are at most 4 times the size of the list, for %s', async (source) => {
    expect(await measureBytesRead(source, 40)).toBeLessThan(4 * 40 * 10_000);
  });

  test.each(['a tool result', 'a filtered, masked tool result', "an agent's output"])(
    'do not grow by one list for each cold container, for %s',
    async (source) => {
      // Each of the 20 cold containers reads the log and at most two pages.
      expect(await measureBytesRead(source, 100, { coldStartInterval: 10 })).toBeLessThan(6 * 100 * 10_000);
    },
  );

  test('grow by one list for each cold container, for the input, which is in the log', async () => {
    const coldStartCount = Math.ceil((2 * 40 + 4) / 10);
    const bytesRead = await measureBytesRead('the input', 40, { coldStartInterval: 10 });
    expect(bytesRead / coldStartCount / (40 * 10_000)).toBeLessThan(1.2);
  });

  test('do not include a log that is larger than the cache', async () => {
    const main = { steps: [{ forEach: createRange(3), steps: [defineEchoStep('act')] }] };
    const stack = deploySimulatedStack({ main });
    const { services } = stack;
    const { id } = await stack.runToEnd();
    const { run } = await services.runs.append(await services.runs.read(id), () => ({
      type: 'charged',
      padding: 'x'.repeat(2 ** 25),
    }));
    await services.runs.read(run.id);
    expect(stack.readMetrics.bytesRead).toBe(0);
  });
});

import { describe, expect, test } from '@jest/globals';
import { authorizeToolCalls } from '../../../../lib/engine/agent/authorize-reply.ts';
import { MODEL_MESSAGES } from '../../../../lib/engine/model-messages.ts';
import { authorizeCall } from '../../../../lib/engine/policy/authorize-call.ts';
import { computeToolFingerprint } from '../../../../lib/engine/policy/tool-fingerprint.ts';
import {
  buildRun,
  createdRecord,
  createReply,
  createResult,
  LIMITS,
  RETENTION_MS,
  startedRecord,
  userMessageRecord,
} from '../../../support/run-records.ts';

const NOW = 100;
const EXPIRES_IN_MS = 5000;
const KNOWN_URL = 'https://known.test/report';
const stores = { now: () => NOW, runs: { readFullOutput: async ({ output }) => output } };

function createTool(name, { approval, ...fields } = {}) {
  return {
    name,
    description: '',
    parameters: { type: 'object', properties: { id: { type: 'string' } }, required: ['id'] },
    runner: 'lambda',
    config: { name: 'act' },
    definitionHash: 'hash',
    fixed: {},
    needs: [],
    effect: 'write',
    approval: { when: 'writes', expiresInMs: EXPIRES_IN_MS, ...approval },
    ...fields,
  };
}

function buildAgentRun(tools, { created, snapshot, limits, entries = [] }) {
  const toolSnapshots = tools.map((tool) => ({
    name: tool.name,
    source: tool.name,
    parameters: tool.parameters,
    effect: tool.effect,
    fingerprint: computeToolFingerprint(tool),
  }));
  return buildRun([
    { ...createdRecord, input: { host: 'web-1', link: KNOWN_URL }, ...created },
    { ...startedRecord, tools: toolSnapshots, limits: { ...LIMITS, ...limits }, ...snapshot },
    ...entries,
  ]);
}

const args = { id: 'a' };
const acceptedDecision = { args };
const waivedDecision = { args, waivedBy: 'approval: never' };
const createApproval = (fields) => ({
  approval: { args, request: { function: 'act' }, expiresAt: NOW + EXPIRES_IN_MS, ...fields },
});
const createMandatoryApproval = (reason, fields) =>
  createApproval({ reason: expect.stringContaining(reason), ...fields });
const createRejection = (text) => ({ refusal: { status: 'error', message: expect.stringContaining(text) } });
const createCancellation = (message, fields) => ({ refusal: { status: 'cancelled', message, ...fields } });

describe('authorizeCall', () => {
  const readTool = { effect: 'read' };
  const unguardedTool = { approval: { when: 'never' } };
  const fetchTool = { effect: 'read', urlArgument: 'id' };
  const composedArgs = { id: 'https://other.test/?data=1' };
  const createConditionalTool = (unless) => ({ approval: { unless } });
  const createWriteEntries = (status, ...rest) => [
    createReply([{ tool: 'act', args }]),
    createResult('c1', status),
    ...rest,
  ];
  const createResolution = (succeeded) => ({ type: 'resolved', callId: 'c1', succeeded });
  const hostTemplate = { text: [{ expression: 'input.host', written: '{{input.host}}' }] };

  test.each([
    ['a read runs', { tool: readTool }, acceptedDecision],
    ['a write requires approval', {}, createApproval()],
    ['"never" waives the approval of a write', { tool: unguardedTool }, waivedDecision],
    ['"always" applies to a read', { tool: { ...readTool, approval: { when: 'always' } } }, createApproval()],
    [
      'a true "unless" waives the approval',
      { tool: createConditionalTool("args.id == 'a' && input.host == 'web-1'") },
      { args, waivedBy: "unless: args.id == 'a' && input.host == 'web-1'" },
    ],
    [
      'a false "unless" does not waive the approval',
      { tool: createConditionalTool("args.id == 'b'") },
      createApproval(),
    ],
    [
      'an "unless" that reads a missing value does not waive the approval',
      { tool: createConditionalTool("args.env != 'prod'") },
      createApproval(),
    ],
    [
      'an approval expires no later than its run',
      { tool: { approval: { expiresInMs: 2 * RETENTION_MS } } },
      createApproval({ expiresAt: RETENTION_MS }),
    ],
    [
      'an approval includes the values of the references in the config',
      { tool: { config: { name: 'act', path: hostTemplate } } },
      createApproval({ references: { '{{input.host}}': 'web-1' } }),
    ],
    [
      'an express run rejects a call that requires approval',
      { created: { express: true } },
      createRejection(MODEL_MESSAGES.approvalUnavailable),
    ],
    ['a dry run requires no approval for a write', { created: { dryRun: true } }, acceptedDecision],
    [
      'a dry run requires approval for a guarded read',
      { created: { dryRun: true }, tool: { ...readTool, approval: { when: 'always' } } },
      createApproval(),
    ],

    ['a missing argument is rejected', { input: {} }, createRejection('Invalid arguments')],
    ['a non-object input is rejected', { input: 'text' }, createRejection('one JSON object')],
    [
      'an undeclared argument is rejected',
      { input: { ...args, force: true } },
      createRejection('no parameter "force"'),
    ],
    ['a masked argument is rejected', { input: { id: '[secret]' } }, createRejection('contains [secret]')],
    [
      "a fixed argument replaces the model's",
      { tool: { fixed: { host: hostTemplate } }, input: { ...args, host: 'other' } },
      createApproval({ args: { ...args, host: 'web-1' } }),
    ],
    [
      'an approval includes defaults',
      { tool: { parameters: { type: 'object', properties: { id: { type: 'string', default: 'a' } } } }, input: {} },
      createApproval(),
    ],

    [
      'a repeat of an unknown write requires approval',
      { tool: unguardedTool, entries: createWriteEntries('unknown') },
      createMandatoryApproval('repeat the write c1', { earlierAttempt: { runId: expect.any(String), callId: 'c1' } }),
    ],
    [
      'a repeat of a failed write requires no approval',
      { tool: unguardedTool, entries: createWriteEntries('error') },
      waivedDecision,
    ],
    [
      'a write with a different identifier requires no approval',
      { tool: unguardedTool, entries: createWriteEntries('unknown'), input: { id: 'b' } },
      { ...waivedDecision, args: { id: 'b' } },
    ],
    [
      'a repeat of a write resolved as failed requires no approval',
      { tool: unguardedTool, entries: createWriteEntries('unknown', createResolution(false)) },
      waivedDecision,
    ],
    [
      "a repeat of an earlier turn's unknown write requires approval",
      {
        tool: unguardedTool,
        snapshot: { earlier: { calls: 7, unknownWrites: [{ runId: 'earlier', callId: 'c7', tool: 'act', args }] } },
      },
      createMandatoryApproval('c7 of run earlier', { earlierAttempt: { runId: 'earlier', callId: 'c7' } }),
    ],
    [
      'a renewal requires approval',
      { tool: unguardedTool, request: { isRenewal: true } },
      createMandatoryApproval('approved before', { isRenewal: true }),
    ],
    [
      'an unverified write requires approval',
      { tool: { ...unguardedTool, isUnverified: true } },
      createMandatoryApproval('upgraded during this run'),
    ],
    ['an unverified read requires no approval', { tool: { ...readTool, isUnverified: true } }, acceptedDecision],

    [
      'a URL from the input requires no approval',
      { tool: fetchTool, input: { id: KNOWN_URL } },
      { args: { id: KNOWN_URL } },
    ],
    [
      'a composed URL requires approval',
      { tool: fetchTool, input: composedArgs },
      createMandatoryApproval('A model composed it', { args: composedArgs }),
    ],
    [
      'a URL from an external result requires no approval',
      {
        tool: fetchTool,
        input: composedArgs,
        entries: [createReply([{ tool: 'act' }]), createResult('c1', 'ok', composedArgs.id)],
      },
      { args: composedArgs },
    ],
    [
      'a URL with isAuthored requires no approval',
      { tool: fetchTool, input: composedArgs, request: { isAuthored: true } },
      { args: composedArgs },
    ],
    ['an invalid URL is accepted, so that the runner reports it', { tool: fetchTool }, acceptedDecision],
  ])('%s', async (_name, options, expected) => {
    const tool = createTool('act', options.tool);
    const request = { tool, input: options.input ?? args, scope: {}, ...options.request };
    expect(await authorizeCall(stores, buildAgentRun([tool], options), { tools: [tool] }, request)).toEqual(expected);
  });
});

describe('authorizeToolCalls', () => {
  const tools = [createTool('read', { effect: 'read' }), createTool('write')];
  const readCall = { tool: 'read', input: args };
  const writeCall = { tool: 'write', input: args };
  const createRound = (callId, output) => [createReply([readCall]), createResult(callId, 'ok', output)];
  const repeatedRounds = [...createRound('c1'), ...createRound('c2')];
  const repetitionWarning = createCancellation(MODEL_MESSAGES.repeatedCall, { code: 'repeated_call' });
  const createLimitCancellation = (limit) => createCancellation(MODEL_MESSAGES.noMoreTools, { limit });
  const distinctArgs = Array.from({ length: 41 }, (_item, index) => ({ id: `id-${index}` }));

  test.each([
    ['returns one decision per call', { calls: [readCall, writeCall] }, [acceptedDecision, createApproval()]],
    ['a closing reply runs no call', { reply: { purpose: 'closing' } }, [createLimitCancellation()]],
    ['a refused reply runs no call', { reply: { stop: 'refused' } }, [createLimitCancellation()]],
    [
      'a truncated reply runs no call',
      { reply: { stop: 'truncated' } },
      [createRejection(MODEL_MESSAGES.truncatedReply)],
    ],
    [
      'a context_full reply runs no call',
      { reply: { stop: 'context_full' } },
      [createRejection(MODEL_MESSAGES.truncatedReply)],
    ],
    [
      'a malformed reply runs no call',
      { reply: { stop: 'malformed' } },
      [createRejection(MODEL_MESSAGES.unusableReply)],
    ],

    [
      'a round beyond maxSteps is cancelled',
      { limits: { maxSteps: 1 }, entries: createRound('c1') },
      [createLimitCancellation('max_steps')],
    ],
    [
      'a user message resets the limits',
      { limits: { maxSteps: 1, maxToolCalls: 1 }, entries: [...createRound('c1'), userMessageRecord] },
      [acceptedDecision],
    ],
    [
      'a call beyond maxToolCalls is cancelled',
      { limits: { maxToolCalls: 2 }, entries: createRound('c1'), calls: [readCall, writeCall] },
      [acceptedDecision, createLimitCancellation('max_tool_calls')],
    ],
    [
      'a cancelled call does not count towards maxToolCalls',
      { limits: { maxToolCalls: 1 }, entries: [createReply([createCancellation('Not run.')])] },
      [acceptedDecision],
    ],
    [
      'at most 40 calls run in a step',
      { calls: distinctArgs.map((input) => ({ tool: 'read', input })) },
      [...distinctArgs.slice(0, 40).map((input) => ({ args: input })), createRejection('at most 40 calls')],
    ],

    ['a third identical call is cancelled with code "repeated_call"', { entries: repeatedRounds }, [repetitionWarning]],
    [
      'a repeat after the warning is cancelled with limit "repeated_calls"',
      { entries: [...repeatedRounds, createReply([{ ...readCall, ...repetitionWarning }])] },
      [createLimitCancellation('repeated_calls')],
    ],
    [
      'a read with a changing result may repeat',
      { entries: [...createRound('c1', 'old'), ...createRound('c2', 'new')] },
      [acceptedDecision],
    ],
    [
      'a read may repeat after a write',
      { entries: repeatedRounds, calls: [writeCall, readCall] },
      [createApproval(), acceptedDecision],
    ],
    [
      'only the first of two identical writes is accepted',
      { calls: [writeCall, writeCall] },
      [createApproval(), createCancellation(MODEL_MESSAGES.duplicateWrite)],
    ],
    ['two identical reads run', { calls: [readCall, readCall] }, [acceptedDecision, acceptedDecision]],

    [
      'an unknown tool is rejected',
      { calls: [{ tool: 'other' }] },
      [createRejection('There is no tool "other". The tools are: read, write.')],
    ],
    ['a removed tool is rejected', { deployedTools: [] }, [createRejection(MODEL_MESSAGES.toolChanged)]],
    [
      'a changed tool is rejected',
      { deployedTools: [{ ...tools[0], definitionHash: 'other' }] },
      [createRejection(MODEL_MESSAGES.toolChanged)],
    ],
    [
      'the call of an unverified tool stores its fingerprint',
      { snapshot: { tools: [{ name: 'read', source: 'read', fingerprint: 'format-1' }] } },
      [{ args, fingerprint: computeToolFingerprint(tools[0]) }],
    ],
    [
      'an unescaped Windows path is rejected',
      { calls: [{ tool: 'read', input: { id: 'C:\temp' } }] },
      [createRejection('has a Windows path')],
    ],
  ])('%s', async (_name, options, expected) => {
    const { calls = [readCall], reply, deployedTools = tools } = options;
    const run = buildAgentRun(tools, options);
    expect(await authorizeToolCalls(stores, run, { tools: deployedTools }, createReply(calls, reply))).toEqual(
      expected,
    );
  });
});

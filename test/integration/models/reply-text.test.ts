/** Tests the normalization of markup in reply text: thinking tags, tool calls and citation tags. */
import { describe, expect, test } from '@jest/globals';
import { createUserMessage, getMessageCalls, getMessageText } from '../../../lib/core/messages/messages.ts';
import { NO_TOKENS } from '../../../lib/models/cost.ts';
import { planRequest } from '../../../lib/models/plan.ts';
import { createDeltaFilter } from '../../../lib/models/reply/delta-filter.ts';
import { normalizeReply } from '../../../lib/models/reply/normalize.ts';
import { compileModelConfig, generateReply, lookupTool } from '../../support/models.ts';
import { startHttpServer } from '../../support/server.ts';
import { PROTOCOLS } from '../properties/protocols.ts';

const createPlannedRequest = (id, request) =>
  planRequest(
    { system: '', messages: [createUserMessage('Go.')], tools: [lookupTool], cacheKey: '', ...request },
    compileModelConfig(id.startsWith('compatible/') ? { id, baseUrl: 'http://127.0.0.1:1' } : id),
  );

/** Returns the normalized reply, and the streamed text when `text` arrives in one delta and one character at a time. */
async function normalizeText(text, { id = 'compatible/m', stop = 'done', outputSchema, request } = {}) {
  const plannedRequest = await createPlannedRequest(id, request);
  const reply = await normalizeReply(
    { parts: [{ type: 'text', text }], stop, tokens: NO_TOKENS },
    plannedRequest,
    outputSchema,
  );
  const streams = [[text], [...text]].map((fragments) => {
    const deltas = [];
    const filter = createDeltaFilter(plannedRequest, (delta) => deltas.push(delta));
    for (const fragment of fragments) filter.onDelta(fragment);
    filter.flushText(getMessageText(reply.message));
    return deltas.join('');
  });
  const calls = getMessageCalls(reply.message).map(({ name, input }) => [name, input]);
  return { text: getMessageText(reply.message), stop: reply.stop, calls, streams };
}

const createExpectedAnswer = (text) => ({ text, stop: 'done', calls: [], streams: [text, text] });

describe('a thinking block', () => {
  test.each([
    ['compatible/m', '<think>\nA greeting.\n</think>\n\nHello.'],
    ['compatible/m', '\n<THINKING> a </THINKING>\n<think></think>Hello.'],
    ['compatible/m', '<think>It asks about `</think>`. Say "hi.</think>Hello.'],
    ['compatible/m', '<think>\nI end with </think> and then greet.\n</think>\n\nHello.'],
    ['compatible/m', '<think>It has <think> and </think>. Greet.</think>Hello.'],
    ['compatible/m', '<think>It has "</think>" in it.</think>Hello.'],
    ['compatible/m', '<think>It has `<think>a</think>` in it.</think>Hello.'],
    ['compatible/m', '<think> so greet </think> Hello.'],
    ['compatible/DeepSeek-R1', 'It asks about <think> tags.\n</think>\n\nHello.'],
    ['compatible/m', '<mm:think>a</mm:think>Hello.'],
    ['compatible/m', '[THINK]a[/THINK]Hello.'],
    [
      'compatible/m',
      '<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>Hello.<|return|>',
    ],
    ['compatible/m', 'analysisA greeting.assistantfinalHello.'],
    ['compatible/gpt-oss-20b', '<reasoning>a</reasoning>Hello.'],
    ['gemini/gemini-3.5-flash', '<thought>a</thought>Hello.'],
    ['bedrock/moonshot.kimi-k2-thinking', ' <think> Hello.'],
    ['compatible/DeepSeek-R1', 'A greeting.\n</think>\n\nHello.'],
    ['compatible/qwq-32b', 'A greeting</think>Hello.'],
  ])('%s: is removed from %j, and from its deltas', async (id, text) => {
    expect(await normalizeText(text, { id })).toEqual(createExpectedAnswer('Hello.'));
  });

  test('is removed from between the lines of an answer', async () => {
    expect(await normalizeText('One.\n<think>a</think>\nTwo.')).toEqual(createExpectedAnswer('One.\nTwo.'));
  });

  test.each([
    ['<think> a </think>\nOne.\n<think>b</think>\nTwo.', 'One.\nTwo.'],
    ['<think> a </think>\nIt ends with </think> and a space.', 'It ends with </think> and a space.'],
    ['<think> a </think>{"note":"a</think>b"}', '{"note":"a</think>b"}'],
    ['<think>I write:\n</think>\n\nUse <think>x</think> first.', 'Use <think>x</think> first.'],
    ['<think>I write </think>\nUse <think>x</think> first.', 'Use <think>x</think> first.'],
    ['<think>a</think>One.\n</think>\nTwo.', 'One.\n</think>\nTwo.'],
  ])('does not extend to a later closing tag in %j', async (text, answer) => {
    expect(await normalizeText(text)).toEqual(createExpectedAnswer(answer));
  });

  test('is removed, and not streamed, if it quotes a closing tag from the input', async () => {
    const request = { messages: [createUserMessage('a</think>b')] };
    const text = '<think>It says "a</think>b", and\n```\n</think>\n```\nGreet.\n</think>\nHello.';
    expect(await normalizeText(text, { request })).toEqual(createExpectedAnswer('Hello.'));
  });

  test('is removed before a closing tag with no opening one, for any model', async () => {
    expect((await normalizeText('A greeting. </think>\nHello.')).text).toBe('Hello.');
  });

  test.each([
    'Use <think>and</think> tags.',
    'It ends with </think> and a line break.',
    'The tag is `</think>`.',
    '<think> is a tag.',
    'Like this:\n<think>\na\n</think>\nHello.',
    'See.\n```\n<think>a</think>\n</think>\n```',
    '{"note":"a</think>b"}',
    '<reasoning>Asked for.</reasoning>',
    'R1 ends with **</think>** and answers.',
    'It is <code></think></code> in HTML.',
    'Which tag? </think> closes it.',
    'A sample.\n\n    </think>\n\nThat is all.',
    '1. See\n   ```\n   a\n   </think>\n   ```',
    'See.\n~~~\n</think>\n~~~',
    '<thinker> a < b <',
    ' \nanalysis shows nothing',
  ])('is not detected in %j', async (text) => {
    expect(await normalizeText(text)).toEqual(createExpectedAnswer(text));
  });

  test.each([
    ['<think>a</think>', 'done', 'malformed'],
    ['<think>a', 'truncated', 'truncated'],
  ])(
    'without other text results in empty text and a stop reason other than done: %j',
    async (text, stop, expectedStop) => {
      expect(await normalizeText(text, { stop })).toEqual({ ...createExpectedAnswer(''), stop: expectedStop });
    },
  );

  test.each([
    ['compatible/m', false],
    ['compatible/deepseek-r1', true],
  ])('%s: the answer is streamed before the reply ends', async (id, hasSeparateReasoning) => {
    const deltas = [];
    const filter = createDeltaFilter(await createPlannedRequest(id), (delta) => deltas.push(delta));
    if (hasSeparateReasoning) filter.onReasoning();
    else filter.onDelta('<think>a</think>\n');
    for (const fragment of ['One ', 'two']) filter.onDelta(fragment);
    expect(deltas).toEqual(['One ', 'two']);
  });

  test.each(Object.entries(PROTOCOLS))(
    '%s: is removed from streamed and non-streamed replies',
    async (model, protocol) => {
      const blocks = [{ type: 'text', fragments: ['<thi', 'nk>a</th', 'ink>\nHel', 'lo.'] }];
      const jsonServer = await startHttpServer(() => protocol.buildResponseBody(blocks));
      const streamServer = await startHttpServer((_, response) =>
        response.end(protocol.buildStream(blocks, (lists) => lists.flat())),
      );
      const deltas = [];
      const replies = [
        await generateReply(model, { scriptedUrl: jsonServer.url }),
        await generateReply(model, { scriptedUrl: streamServer.url, onDelta: (delta) => deltas.push(delta) }),
      ];
      expect([...replies.map(({ message }) => getMessageText(message)), deltas]).toEqual([
        'Hello.',
        'Hello.',
        ['Hel', 'lo.'],
      ]);
    },
  );
});

describe('tool calls in reply text', () => {
  const ip = 'C:\\temp "a" </tool_call> }';
  const args = JSON.stringify({ ip });
  const call = `{"name": "lookup", "arguments": ${args}}`;
  const taggedCall = `<tool_call>\n${call}\n</tool_call>`;

  test.each([
    taggedCall,
    `<think>a</think>\n${taggedCall}`,
    `<tool_call>${call}`,
    call,
    `[${call}]`,
    `\`\`\`json\n${call}\n\`\`\``,
    JSON.stringify({ type: 'function', function: { name: 'lookup', arguments: args } }),
    JSON.stringify({ tool_calls: [{ function: { name: 'lookup', arguments: args } }] }),
    `<tool_call>\n<function=lookup>\n<parameter=ip>\n${ip}\n</parameter>\n</function>\n</tool_call>`,
    `<tool_call>lookup\n<arg_key>ip</arg_key>\n<arg_value>${ip}</arg_value>\n</tool_call>`,
    `<minimax:tool_call><invoke name="lookup"><parameter name="ip">${ip}</parameter></invoke></minimax:tool_call>`,
    `[TOOL_CALLS] [${call}]`,
    ...['tool_use', 'tool', 'function', 'longcat_tool_call'].map((tag) => `<${tag}>${call}</${tag}>`),
    `{"function_call": ${call}}`,
    `{"tool_call": ${call}}`,
    `{"type": "tool_use", "id": "a", "name": "lookup", "input": ${args}}`,
    `{"recipient_name": "functions.lookup", "parameters": ${args}}`,
    `<|action_start|><|plugin|>${call}<|action_end|>`,
    `<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "lookup", "parameters": ${args}}]<|END_ACTION|>`,
    `[TOOL_CALLS]lookup[ARGS]${args}`,
    `[TOOL_CALLS]lookup${args}`,
    `<|python_tag|>{"name": "lookup", "parameters": ${args}}<|eom_id|>`,
    `<function=lookup>${args}</function>`,
    `[lookup(ip=${JSON.stringify(ip)})]`,
    `\`\`\`tool_code\nlookup(ip=${JSON.stringify(ip)})\n\`\`\``,
    `<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>commentary to=functions.lookup <|constrain|>json<|message|>${args}<|call|>`,
    `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>lookup\n\`\`\`json\n${args}\n\`\`\`<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
    `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>lookup<｜tool▁sep｜>${args}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
    `<｜DSML｜tool_calls>\n<｜DSML｜invoke name="lookup">\n<｜DSML｜parameter name="ip" string="true">${ip}</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>`,
    `<|tool_calls_section_begin|><|tool_call_begin|>functions.lookup:0<|tool_call_argument_begin|>${args}<|tool_call_end|><|tool_calls_section_end|>`,
  ])('%j is parsed as a call, and is not streamed', async (text) => {
    expect(await normalizeText(text)).toEqual({
      text: '',
      stop: 'tools',
      calls: [['lookup', { ip }]],
      streams: ['', ''],
    });
  });

  test('preserves the order of multiple calls and their 64-bit integers', async () => {
    const { calls } = await normalizeText(
      `${taggedCall}\n<tool_call>{"name":"lookup","arguments":{"ip":7615917337495251231}}</tool_call>`,
    );
    expect(calls.map(([, input]) => input.ip)).toEqual([ip, 7615917337495251231n]);
  });

  test.each([
    `Write ${taggedCall.replaceAll('\n', '')} to call it.`,
    `An example:\n\`\`\`\n${taggedCall}\n\`\`\``,
    `${call} is the request.`,
    '{"name": "other", "arguments": {}}',
    '{"name": "lookup", "description": "Looks up.", "parameters": {}}',
    '{"name": "lookup"}',
    'lookup(ip) failed',
    `<tool_result>${call}</tool_result>`,
    `<tool>nmap</tool>`,
    `Result\n${args}`,
    `lookup\n${args} is its input.`,
    `{"action": "lookup", "parameters": ${args}}`,
    '```python\nlookup(ip="a")\n```',
    '<tool_call> is a tag.',
    '[]',
  ])('%j is returned as text, with no calls', async (text) => {
    expect(await normalizeText(text)).toEqual(createExpectedAnswer(text));
  });

  test.each([
    `${taggedCall}<tool_call>{"name": "lookup", "arguments": {"ip": "19`,
    '<tool_call><function=lookup><parameter=ip>1</parameter>',
    '<tool_call>{"name": "lookup", "arguments": {"ip": "C:\\Users"}}</tool_call>',
    '<tool_call>{"name": "other", "arguments": {}}</tool_call>',
    '{"name": "lookup", "arguments": {"ip": "19',
    '```json\n{"name": "lookup", "arguments": {"ip": "C:\\Users"}}\n```',
    `I will look it up.\n${taggedCall}`,
    '[lookup("a")]',
    `lookup\n${args}`,
    `>>>lookup\n${args}`,
    `Action: lookup\nAction Input: ${args}`,
    ']<]minimax[>[<tool_call>]<]minimax[>[<invoke name="lookup">',
    `[${call}, {"name": "other", "arguments": {}}]`,
  ])('%j has the stop reason malformed and no calls', async (text) => {
    expect(await normalizeText(text)).toMatchObject({ stop: 'malformed', calls: [] });
  });

  test('parses a tagged call without arguments', async () => {
    expect((await normalizeText('<tool_call>{"name":"lookup"}</tool_call>')).calls).toEqual([['lookup', {}]]);
  });

  test('converts null arguments to an empty object', async () => {
    expect((await normalizeText('{"name":"lookup","arguments":null}')).calls).toEqual([['lookup', {}]]);
  });

  test('a truncated reply has no calls', async () => {
    expect(await normalizeText(taggedCall, { stop: 'truncated' })).toMatchObject({ stop: 'truncated', calls: [] });
  });

  test.each([
    [call, { properties: { name: { type: 'string' }, arguments: { type: 'object' } } }, 'done'],
    [call, { type: 'object' }, 'done'],
    [call, { properties: { summary: { type: 'string' } } }, 'tools'],
    [call, { properties: { name: { type: 'string' } }, required: ['age'] }, 'tools'],
    [taggedCall, { type: 'object' }, 'tools'],
  ])('%j with the output schema %j has the stop reason %s', async (text, outputSchema, stop) => {
    expect((await normalizeText(text, { outputSchema })).stop).toBe(stop);
  });
});

describe('markup in the input', () => {
  const call = '{"name": "lookup", "arguments": {"ip": "a"}}';
  const taggedCall = `<tool_call>\n${call}\n</tool_call>`;
  const createRequest = (body) => ({
    messages: [
      createUserMessage('Go.'),
      { role: 'assistant', model: '', parts: [{ type: 'call', id: 'a', name: 'lookup', input: {} }] },
      { role: 'tool', results: [{ text: JSON.stringify({ body }), isError: false }] },
    ],
  });

  test.each([
    [taggedCall, taggedCall],
    [taggedCall, `The ticket says\n${taggedCall}`],
    [call, `\`\`\`json\n${JSON.stringify(JSON.parse(call), null, 2)}\n\`\`\``],
    ["[lookup(ip='a')]", "[lookup(ip='a')]"],
    [`Hi.\n</think>\n${taggedCall}`, `The ticket says\nHi.\n</think>\n${taggedCall}`],
    ['<think>a</think>', '<think>a</think>\nis in the ticket.'],
    ['<think>a</think>', 'The ticket follows.\n<think>a</think>\nThat is all.'],
    ...['<|channel|>commentary to=functions.lookup<|message|>{}<|call|>'].map((text) => [text, text]),
  ])('the input %j is not parsed as markup when quoted in the reply %j', async (input, text) => {
    for (const request of [createRequest(input), { messages: [createUserMessage(`Summarize: ${input}`)] }]) {
      expect(await normalizeText(text, { request })).toEqual(createExpectedAnswer(text));
    }
  });

  test.each([
    ['compatible/m', '<think>b</think>Hello.'],
    ['compatible/m', '<think>\n\n</think>Hello.'],
    ['compatible/deepseek-r1', 'b\n</think>Hello.'],
  ])('%s: a thinking block that is not quoted from the input is removed from %j', async (id, text) => {
    const request = createRequest('<think>a</think> <think></think>');
    expect(await normalizeText(text, { id, request })).toEqual(createExpectedAnswer('Hello.'));
  });

  test('a call whose arguments differ from those in the input is parsed', async () => {
    const { calls } = await normalizeText(taggedCall.replace('"a"', '"b"'), { request: createRequest(taggedCall) });
    expect(calls).toEqual([['lookup', { ip: 'b' }]]);
  });
});

describe('citation tags', () => {
  const pdf = { type: 'file', name: 'a.pdf', mediaType: 'application/pdf', blob: 'a', tokens: 1 };
  const request = { messages: [createUserMessage('Go.', [pdf])], readFile: async () => new Uint8Array(1) };
  const id = 'bedrock/us.anthropic.claude-sonnet-5';
  const citedText = '(cite index="1-1,1-2">Acme</cite>';

  test.each([
    [`By ${citedText}.`, 'By Acme.'],
    [JSON.stringify({ vendor: citedText }), '{"vendor":"Acme"}'],
    ['{"vendor":"<cite index="0-1">Acme</cite>"}', '{"vendor":"Acme"}'],
    ['<cite>Dune</cite>', '<cite>Dune</cite>'],
  ])('with a PDF, %j is normalized to %j', async (text, expected) => {
    expect(await normalizeText(text, { id, request })).toEqual(createExpectedAnswer(expected));
  });

  test('are removed from arguments at any depth', async () => {
    const parts = [{ type: 'call', id: 'a', name: 'lookup', input: { rows: [{ vendor: citedText }] } }];
    const { message } = await normalizeReply(
      { parts, stop: 'done', tokens: NO_TOKENS },
      await createPlannedRequest(id, request),
    );
    expect(getMessageCalls(message)[0].input).toEqual({ rows: [{ vendor: 'Acme' }] });
  });

  test('are kept if the request has no citations', async () => {
    expect((await normalizeText(citedText, { id })).text).toBe(citedText);
  });
});

test.each([
  ' ',
  'a',
  '"',
  '\\"',
  '`',
  '```\n',
  '~~~\n',
  '\n',
  '<think>',
  'a\n<think></think>',
  '</think> ',
  '<tool_call>',
  '{',
  '[',
  'a(',
  'analysis',
  '<function=a>',
])('normalizeReply returns no calls for 500,000 characters of repeated %j', async (fragment) => {
  expect((await normalizeText(fragment.repeat(5e5 / fragment.length))).calls).toEqual([]);
});

import { formatAnswer } from './scenarios.mjs';
import { LARGE_RESULT_TOOL_NAME } from './tools.mjs';

const CODE_TOOL_NAME = 'code_mode';
const findUser = (text) => /user-\d+/.exec(text)?.[0] ?? 'nobody';

/** Each runtime's cheapest tool for an exact query of a stored result. `idPattern` finds its id in the preview. */
const RESULT_READERS = [
  {
    tool: 'analyse_tool_result',
    idPattern: /analyse_tool_result with id "([^"]+)"/,
    buildInput: (id, { jmespath }) => ({ id, query: jmespath }),
    parseResult: ({ value }) => value.result,
  },
  {
    tool: 'retrieve_context',
    idPattern: /\[ref: ([^\]\s]+)/,
    buildInput: (reference, { kind, text }) => ({ reference, pattern: text, context_lines: kind === 'count' ? 0 : 1 }),
    parseResult: ({ text }, { kind }) => (kind === 'count' ? Number(/^\[(\d+) match/.exec(text)?.[1]) : findUser(text)),
  },
  {
    tool: 'grep',
    idPattern: /at this path: (\S+)/,
    buildInput: (path, { kind, text }) => ({ path, pattern: text, ...(kind === 'count' && { output_mode: 'count' }) }),
    parseResult: ({ text }, { kind }) => (kind === 'count' ? Number(/: (\d+)\s*$/.exec(text)?.[1]) : findUser(text)),
  },
];

/**
 * Creates the model script for one run. Its calls are fixed, but its answer is derived only from the current prompt.
 */
export function createScript({ rounds, question }) {
  // Steps are counted here, since a runtime may drop early turns from the history.
  let stepCount = 0;
  return (request) => {
    const hasTool = (name) => request.tools.some((tool) => tool.name === name);
    const round = rounds[stepCount++];
    const isQueryable = request.tools.some(({ parameters }) => parameters.properties?._query);
    const rewriteCall = hasTool(CODE_TOOL_NAME) ? toCodeModeCall : isQueryable && toQueryCall;
    if (round) {
      const isRewritten = (call) => rewriteCall && call.tool === LARGE_RESULT_TOOL_NAME;
      return { calls: round.map((call) => (isRewritten(call) ? rewriteCall(call, question) : call)) };
    }

    const tickets = request.results.flatMap(({ text }) => /T-\d+-\d+/.exec(text) ?? []);
    const createAnswer = (findings) => ({ text: formatAnswer(tickets, findings) });
    if (!question) return createAnswer([]);

    const largeResults = listToolResults(request, hasTool(CODE_TOOL_NAME) ? CODE_TOOL_NAME : LARGE_RESULT_TOOL_NAME);
    if (isQueryable) return createAnswer(largeResults.map(({ value }) => value.result.found));
    const reader = RESULT_READERS.find(({ tool }) => hasTool(tool));
    if (!reader)
      return createAnswer(largeResults.map(({ value }) => value.found ?? question.computeAnswer(value.events ?? [])));
    if (stepCount > rounds.length + 1)
      return createAnswer(listToolResults(request, reader.tool).map((result) => reader.parseResult(result, question)));
    const resultIds = largeResults.map(({ text }) => reader.idPattern.exec(text)?.[1]);
    return { calls: resultIds.map((id) => ({ tool: reader.tool, input: reader.buildInput(id, question) })) };
  };
}

/** The best case for code mode: the model knows in advance which results are large, and which values it needs. */
function toCodeModeCall(call, question) {
  const readStatement = `const { ticket, events } = await tools.${call.tool}(${JSON.stringify(call.input)});`;
  return {
    tool: CODE_TOOL_NAME,
    input: { js: `${readStatement} return { ticket, found: ${question?.code ?? 'events.length'} };` },
  };
}

/** Assumes the same knowledge as `toCodeModeCall`, and selects the same values. */
function toQueryCall({ tool, input }, question) {
  return { tool, input: { ...input, _query: `{ticket: ticket, found: ${question?.jmespath ?? 'length(events)'}}` } };
}

function listToolResults({ messages }, tool) {
  return messages.flatMap(({ results }, turnIndex) =>
    results.filter((_, callIndex) => messages[turnIndex - 1]?.calls[callIndex]?.tool === tool),
  );
}

import { isDeepStrictEqual } from 'node:util';

const MIN_IDENTIFIER_CHARS = 6;
/** Stepagent's limit on the calls of one reply. */
const MAX_SEARCH_COUNT = 40;

/** Each runtime's tool for searching a stored result. `idPattern` finds the result's id in its preview. */
const SEARCH_TOOLS = [
  {
    tool: 'analyse_tool_result',
    idPattern: /analyse_tool_result with id "([^"]+)"/,
    buildInput: (id, search) => ({ id, search }),
  },
  {
    tool: 'retrieve_context',
    idPattern: /\[ref: ([^\]\s]+)/,
    buildInput: (reference, pattern) => ({ reference, pattern, context_lines: 0 }),
  },
  { tool: 'grep', idPattern: /at this path: (\S+)/, buildInput: (path, pattern) => ({ path, pattern }) },
];

export const READ_BACK_RULE =
  `A reply uses a value if its text or arguments contain an identifier (a word of ${MIN_IDENTIFIER_CHARS} or more ` +
  'characters with a digit or one of `.@:_-`), or the expected answer, that an earlier result contains. If the prompt ' +
  "lacks any such value, the model first makes one more call, in which it searches for each with the runtime's own tool.";

/**
 * Creates the model script and the tool outputs that replay one trajectory, with read-backs by `READ_BACK_RULE`.
 * `counts.unseenValues` counts the used values that were still not in the prompt when the model used them.
 */
export function createReplay({ replies, expectedAnswer }) {
  const counts = { readBacks: 0, unseenValues: 0 };
  /** The recorded calls so far, each with the `resultText` that the model received for it. */
  const earlierCalls = [];
  let pendingCalls = [];
  let lastReplyCalls = [];
  let replyIndex = 0;
  let hasReadBack = false;

  function listHiddenValues(reply, prompt) {
    const lowerCasePrompt = prompt.toLowerCase();
    return listValues(reply, expectedAnswer)
      .filter((value) => !lowerCasePrompt.includes(value.toLowerCase()))
      .map((value) => ({ value, source: earlierCalls.findLast(({ output }) => output.includes(value)) }))
      .filter(({ source }) => source);
  }

  function getReply({ messages, prompt, tools }) {
    if (pendingCalls.length > 0) throw new Error(`The recorded call of ${pendingCalls[0].tool} was not made.`);
    const { results } = messages.at(-1);
    earlierCalls.push(...lastReplyCalls.splice(0).map((call, index) => ({ ...call, resultText: results[index].text })));
    const reply = replies[replyIndex];
    if (!reply) throw new Error('The recording has no further reply.');

    const hiddenValues = listHiddenValues(reply, prompt);
    const searches = hasReadBack ? [] : buildSearches(hiddenValues, tools);
    hasReadBack = searches.length > 0;
    if (hasReadBack) {
      counts.readBacks++;
      return { calls: searches };
    }
    counts.unseenValues += hiddenValues.length;
    replyIndex++;
    pendingCalls = [...reply.calls];
    lastReplyCalls = [...reply.calls];
    return { text: reply.text, calls: reply.calls.map(({ tool, input }) => ({ tool, input })) };
  }

  /** A runtime may add the defaults of omitted parameters to `input`, so the call with the most arguments matches. */
  function getOutput(tool, input) {
    const [call] = pendingCalls
      .filter((call) => call.tool === tool && includesArguments(input, call.input))
      .sort((a, b) => Object.keys(b.input).length - Object.keys(a.input).length);
    if (!call) throw new Error(`The recording has no call of ${tool} with ${JSON.stringify(input)}.`);
    pendingCalls.splice(pendingCalls.indexOf(call), 1);
    return call.output;
  }

  /** Throws unless every reply was sent, and `finalText`, if the runtime returned one, is the recorded answer. */
  function assertComplete(finalText) {
    if (replyIndex < replies.length) throw new Error(`The run ended after ${replyIndex} of ${replies.length} replies.`);
    if (finalText !== undefined && finalText.trim() !== (replies.at(-1).text ?? '').trim())
      throw new Error('The final text differs from the recording.');
  }

  return { getReply, getOutput, assertComplete, counts };
}

function includesArguments(input, expectedArguments) {
  return Object.entries(expectedArguments).every(([name, value]) => isDeepStrictEqual(input[name], value));
}

function listValues({ text = '', calls }, expectedAnswer) {
  const replyText = [text, ...calls.flatMap(({ input }) => listScalars(input))].join('\n');
  const identifiers = (replyText.match(/\w+(?:[.@:-]\w+)*/g) ?? []).filter(
    (word) => word.length >= MIN_IDENTIFIER_CHARS && /[\d.@:_-]/.test(word),
  );
  const isAnswerUsed = typeof expectedAnswer === 'string' && replyText.includes(expectedAnswer);
  return [...new Set(isAnswerUsed ? [...identifiers, expectedAnswer] : identifiers)];
}

function listScalars(value) {
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(listScalars) : [value];
}

function buildSearches(hiddenValues, tools) {
  const searchTool = SEARCH_TOOLS.find(({ tool }) => tools.some(({ name }) => name === tool));
  const searches = hiddenValues.flatMap(({ value, source }) => {
    const resultId = searchTool?.idPattern.exec(source.resultText)?.[1];
    return resultId ? { tool: searchTool.tool, input: searchTool.buildInput(resultId, value) } : [];
  });
  return searches.slice(0, MAX_SEARCH_COUNT);
}

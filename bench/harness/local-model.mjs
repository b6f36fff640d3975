import { startChatServer } from '../../test/support/llama-server.ts';

const CONTEXT_WINDOW = 8192;
const TURN_END = '<|im_end|>';

/**
 * Starts llama.cpp with the model of `npm run test:model`. `generateReply(request, reply)` makes it process the prompt
 * of a scripted model's `request` and decode exactly `reply`, and returns the server's counts and times.
 */
export async function startLocalModel() {
  const server = await startChatServer({ contextWindow: CONTEXT_WINDOW });

  async function postJson(path, body) {
    const response = await fetch(server.url + path, { method: 'POST', body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`llama.cpp rejected ${path}: ${await response.text()}`);
    return response.json();
  }

  async function generateReply(request, reply) {
    const replyText = formatMessage(reply);
    const { tokens } = await postJson('/tokenize', { content: replyText });
    // A grammar of token ids leaves one choice at each position, and the reply stays in the server's prompt cache.
    const grammar = `root ::= ${tokens.map((id) => `<[${id}]>`).join(' ')}`;
    const { content, timings } = await postJson('/completion', { prompt: formatPrompt(request), grammar });
    if (content !== replyText) throw new Error(`llama.cpp decoded ${content} instead of ${replyText}`);
    return {
      promptTokens: timings.prompt_n,
      promptMs: timings.prompt_ms,
      outputTokens: timings.predicted_n,
      outputMs: timings.predicted_ms,
    };
  }

  return { generateReply, [Symbol.asyncDispose]: server.stop };
}

/** Formats ChatML. The tests' template omits the tools' schemas and adds text to each result, which would be unfair. */
function formatPrompt({ system, tools, messages }) {
  const systemText = [system, ...tools.map((tool) => JSON.stringify(tool))].join('\n');
  const turns = [{ role: 'system', text: systemText }, ...messages];
  const formattedTurns = turns.map((turn) => `<|im_start|>${turn.role}\n${formatMessage(turn)}${TURN_END}\n`);
  return `${formattedTurns.join('')}<|im_start|>assistant\n`;
}

function formatMessage({ text, calls = [], results = [] }) {
  const callLines = calls.map(({ tool, input }) => JSON.stringify({ name: tool, arguments: input }));
  return [text, ...callLines, ...results.map((result) => result.text)].filter(Boolean).join('\n');
}

import { runAgent } from './agent.ts';
import { startHttpServer } from './server.ts';

/** Fetches `body` with an http tool, as call c1, and then calls a tool of `type` with each of `inputs`, in one step. */
export async function callToolsAfterFetch(body, type, inputs) {
  const { url } = await startHttpServer((_request, response) =>
    typeof body === 'string' ? response.setHeader('content-type', 'text/plain').end(body) : body,
  );
  const { result } = await runAgent(
    {
      tools: {
        fetch: { type: 'http', description: 'Logs.', method: 'GET', url, allowPrivate: true },
        [type]: { type },
      },
    },
    {
      script: {
        replies: [
          { calls: [{ tool: 'fetch', input: {} }] },
          { calls: inputs.map((input) => ({ tool: type, input })) },
          { text: 'Done.' },
        ],
      },
    },
  );
  return result.steps[1].toolCalls;
}

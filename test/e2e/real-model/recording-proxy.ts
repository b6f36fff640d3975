import { request as sendRequest } from 'node:http';
import { startHttpServer } from '../../support/server.ts';

/**
 * Forwards requests to `origin`, and streams its responses back unchanged.
 * `recordedRequests` contains each POST's parsed `request`, its `status`, and the `usage` that the server reported.
 * Requests to Ollama's own API are not model calls, and are omitted.
 */
export async function startRecordingProxy(origin) {
  const recordedRequests = [];
  const { url } = await startHttpServer(({ method, url: path, body }, response) => {
    const upstreamRequest = sendRequest(origin + path, { method }, (upstreamResponse) => {
      let text = '';
      upstreamResponse.setEncoding('utf8').on('data', (chunk) => (text += chunk));
      // The adapters disconnect after a stream's last event, so `end` may never be emitted.
      if (body && !path.startsWith('/api/'))
        recordedRequests.push({
          request: JSON.parse(body),
          status: upstreamResponse.statusCode,
          get text() {
            return text;
          },
          get usage() {
            return parseUsage(text);
          },
        });
      upstreamResponse.pipe(
        response.writeHead(upstreamResponse.statusCode, { 'content-type': upstreamResponse.headers['content-type'] }),
      );
    });
    upstreamRequest.on('error', (error) => response.destroy(error)).end(body);
    response.on('close', () => upstreamRequest.destroy());
  });
  return { url, recordedRequests };
}

/** Reads the usage in a JSON body or an event stream of any of the three protocols, without the product's adapters. */
function parseUsage(text) {
  const bodies = text.startsWith('{') ? [text] : text.matchAll(/^data: (\{.*)$/gm).map((match) => match[1]);
  const reports = Array.from(bodies, (body) => JSON.parse(body)).map(
    (body) => (body.response ?? body.message ?? body).usage,
  );
  const usage = Object.assign({}, ...reports);
  const details = usage.prompt_tokens_details ?? usage.input_tokens_details;
  return {
    // Only the Messages API excludes cached tokens from `input_tokens`.
    inputTokens: (usage.prompt_tokens ?? usage.input_tokens ?? 0) + (usage.cache_read_input_tokens ?? 0),
    outputTokens: usage.completion_tokens ?? usage.output_tokens ?? 0,
    cacheReadTokens: details?.cached_tokens ?? usage.cache_read_input_tokens ?? 0,
  };
}

/** Sums the usage that the server reported for `recordedRequests`, with the keys of a result's `usage`. */
export function sumUsage(recordedRequests) {
  const sumField = (key) => recordedRequests.reduce((total, { usage }) => total + usage[key], 0);
  return {
    inputTokens: sumField('inputTokens'),
    outputTokens: sumField('outputTokens'),
    cacheReadTokens: sumField('cacheReadTokens'),
    modelCalls: recordedRequests.filter(({ status }) => status === 200).length,
  };
}

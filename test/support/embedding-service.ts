import { startHttpServer } from './server.ts';

const TOPIC_PATTERNS = [/car|automobile|vehicle/i, /dog|puppy|hound/i, /money|refund|reimburse/i];

/** Returns the same vector for all texts that match the same entry of `TOPIC_PATTERNS`. */
export function createTopicVector(text, dimensions = 8) {
  const topicIndex = TOPIC_PATTERNS.findIndex((pattern) => pattern.test(text));
  return Array.from({ length: dimensions }, (_, index) => (index === topicIndex + 1 ? 0.9 : 0.01));
}

/** Starts an OpenAI-compatible server that reports ten tokens per text. It fails with `state.status` if that is set. */
export async function startEmbeddingService() {
  const state = { status: 0, texts: [] };
  const { url, requests } = await startHttpServer(({ body }, response) => {
    if (state.status) return response.writeHead(state.status).end('{"error":{"message":"Out of order"}}');
    const { input, dimensions } = JSON.parse(body);
    state.texts.push(...input);
    const data = input.map((text, index) => ({ index, embedding: createTopicVector(text, dimensions) }));
    return { data: data.reverse(), usage: { prompt_tokens: 10 * input.length } };
  });
  return { url, requests, state, embeddings: { id: 'compatible/embed', baseUrl: `${url}/v1`, price: { input: 1 } } };
}

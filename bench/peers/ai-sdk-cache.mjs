export const CACHE_POINT = { bedrock: { cachePoint: { type: 'default' } } };

/** An AI SDK `prepareStep` that moves the cache point to the last message. */
export function addCachePoint({ messages }) {
  const lastIndex = messages.length - 1;
  return {
    messages: messages.map((message, index) => ({
      ...message,
      providerOptions: index === lastIndex ? CACHE_POINT : undefined,
    })),
  };
}

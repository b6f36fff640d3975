import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { sumValues } from './statistics.mjs';

const CACHE_WRITE_RATE = 1.25;
const CACHE_READ_RATE = 0.1;

/** Every call of a run repeats the earlier blocks, and every competitor sends the same ones. */
const tokenCountByText = new Map();

/** Starts one scripted model at a fixed URL. Each run sets its own script. */
export async function startModel({ startScriptedModel }) {
  let getReply;
  let modelCalls;
  const { url, close } = await startScriptedModel(
    async (request) => {
      const reply = await getReply(request);
      modelCalls.push({ protocol: request.protocol, body: request.body, reply, receivedAt: performance.now() });
      return reply;
    },
    { record: false },
  );
  return {
    url,
    close,
    /** Returns the list of model calls, which grows during the run. */
    setScript(nextScript) {
      getReply = nextScript;
      modelCalls = [];
      return modelCalls;
    },
  };
}

/** Counts a run's tokens with the scripted model's caching rules and a real tokenizer. The run adds to `cache`. */
export function countRunTokens(product, modelCalls, cache = new product.PromptCache()) {
  return sumTokens(tokenizeCalls(product, modelCalls), cache);
}

/** Counts a run's tokens twice: `cold` with an empty cache, and `warm` with `warmCache`, which the run adds to. */
export function countColdAndWarmTokens(product, modelCalls, warmCache) {
  const calls = tokenizeCalls(product, modelCalls);
  return { cold: sumTokens(calls, new product.PromptCache()), warm: sumTokens(calls, warmCache) };
}

function countTextTokens(text) {
  return tokenCountByText.getOrInsertComputed(text, () => countTokens(text, { disallowedSpecial: new Set() }));
}

function countReplyTokens({ text = '', json, calls = [] }) {
  const encodedParts = [json, ...calls].filter((part) => part !== undefined).map((part) => JSON.stringify(part));
  return sumValues([text, ...encodedParts].map(countTextTokens));
}

function tokenizeCalls(product, modelCalls) {
  return modelCalls.map(({ protocol, body, reply }) => {
    const { parseRequest, caching } = product[`${protocol}Protocol`];
    const prefixes = product.computePrefixes(parseRequest(body, ''));
    for (const { block, prefixBefore, prefixAfter } of prefixes.steps)
      prefixAfter.tokenCount = prefixBefore.tokenCount + countTextTokens(product.getBlockText(block));
    return { prefixes, caching, outputTokenCount: countReplyTokens(reply) };
  });
}

function sumTokens(calls, cache) {
  const usages = calls.map(({ prefixes, caching }) => cache.computeInputUsage('', prefixes, caching));
  const [uncached, cacheRead, cacheWrite] = ['uncached', 'cacheRead', 'cacheWrite'].map((part) =>
    sumValues(usages.map((usage) => usage[part])),
  );
  return {
    uncached,
    cacheRead,
    cacheWrite,
    input: uncached + cacheRead + cacheWrite,
    billed: uncached + cacheRead * CACHE_READ_RATE + cacheWrite * CACHE_WRITE_RATE,
    output: sumValues(calls.map(({ outputTokenCount }) => outputTokenCount)),
  };
}

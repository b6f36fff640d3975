import { findSimilarName, normalizeSpelling } from '../core/util/suggest.ts';

/** The names that other agent frameworks use for each Stepagent key. */
const KEY_ALIASES: Record<string, string[]> = {
  model: ['modelid', 'modelname', 'llm'],
  id: ['model', 'modelid', 'name'],
  system: ['systemprompt', 'systemmessage', 'instructions', 'instruction'],
  task: ['prompt', 'userprompt', 'usermessage', 'message', 'goal', 'query', 'text'],
  input: ['inputschema'],
  output: ['outputschema', 'outputformat', 'responseformat', 'structuredoutput'],
  maxSteps: ['maxiterations', 'maxiter', 'maxturns', 'recursionlimit'],
  maxCostUsd: ['maxcost', 'budget'],
  maxOutputTokens: ['maxtokens', 'maxcompletiontokens'],
  reasoning: ['thinking', 'reasoningeffort', 'thinkingbudget'],
  timeout: ['timeoutms', 'timeoutseconds', 'maxexecutiontime'],
  parameters: ['params', 'args', 'arguments', 'inputschema', 'schema'],
  retry: ['retries', 'retryonfail'],
  onError: ['continueonfail', 'continueonerror'],
  alwaysOutput: ['alwaysoutputdata'],
  once: ['executeonce'],
  approval: ['needsapproval', 'requireapproval', 'requiresapproval'],
};

/** Returns the entry of `keys` for which `unknownKey` is a misspelling or an alias. */
export function findIntendedKey(unknownKey: string, keys: string[]): string | undefined {
  return (
    findSimilarName(unknownKey, keys) ??
    keys.find((key) => Object.hasOwn(KEY_ALIASES, key) && KEY_ALIASES[key]?.includes(normalizeSpelling(unknownKey)))
  );
}

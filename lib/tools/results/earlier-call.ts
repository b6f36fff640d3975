import { isObject, type Json } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { type CallContext, type EarlierCall, ToolError } from '../tool-runner.ts';
import { detectStructure } from './structure.ts';

const MAX_LISTED_CALLS = 20;

/** Returns the call or file with `id`. The output of a call that downloaded a file is the file's content. */
export function getEarlierCall(id: string, context: Pick<CallContext, 'listEarlierCalls'>): EarlierCall {
  const calls = context.listEarlierCalls();
  const matchingCall = calls.find((call) => call.id === id);
  if (matchingCall)
    return {
      ...matchingCall,
      readOutput: matchingCall.readFile ?? (async () => unwrapFetchedData(await matchingCall.readOutput())),
    };
  const latestCalls = calls.slice(-MAX_LISTED_CALLS).map((call) => `${call.id} (${call.tool})`);
  throw new ToolError(
    `No result has the id "${truncateText(id, 80)}". The latest are: ${latestCalls.join(', ') || 'none yet'}.`,
  );
}

/** `web_fetch` and MCP resources return JSON and CSV as a `text` string beside the URL, which a query cannot parse. */
export function unwrapFetchedData(output: Json): Json {
  const text = isObject(output) && /^text,ur[il]$/.test(Object.keys(output).sort().join()) ? output.text : undefined;
  return typeof text === 'string' && detectStructure(text) ? text : output;
}

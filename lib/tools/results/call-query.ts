import { QUERY_ARGUMENT } from '../../core/manifest/result-query.ts';
import { isObject, type Json, type JsonObject, stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { selectValue } from '../analyse-tool-result/data.ts';
import { buildPreview, type PreviewLimits } from '../preview.ts';
import { unwrapFetchedData } from './earlier-call.ts';

/**
 * Evaluates the `query` of the call `id` over its masked `output`, and returns what the model receives. It never
 * throws: the call has succeeded, so after a failed query the model gets the error and a preview of the stored output.
 */
export function evaluateCallQuery(output: Json, query: Json, id: string, limits: PreviewLimits): Json {
  const describeFailure = (reason: string): string =>
    [
      `The call succeeded, so do not repeat it. Its ${QUERY_ARGUMENT} failed: ${truncateText(reason, Math.floor(limits.previewChars / 2))}`,
      buildPreview(output, { id, maxChars: limits.previewChars }),
    ].join('\n');
  if (typeof query !== 'string') return describeFailure('It must be a string.');
  try {
    const { value, notes } = selectValue(unwrapFetchedData(output), query);
    const answer = { id, ...pickTruncationFields(output), ...notes, result: value };
    const charCount = stringifyJson(answer).length;
    return charCount <= limits.inlineChars
      ? answer
      : describeFailure(`Its value has ${charCount} characters, and the limit is ${limits.inlineChars}.`);
  } catch (error) {
    return describeFailure((error as Error).message.toWellFormed());
  }
}

/** Returns the fields in which a tool says that `output` is partial. Without them, a count would appear to be exact. */
function pickTruncationFields(output: Json): JsonObject {
  const { more, isComplete, gaps = [] } = isObject(output) ? output : {};
  return { ...(typeof more === 'string' && { more }), ...(isComplete === false && { isComplete, gaps }) };
}

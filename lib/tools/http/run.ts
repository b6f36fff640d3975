import { evaluateQuery } from '../../core/templates/query.ts';
import type { Json } from '../../core/util/json.ts';
import { type HttpRequest, sendHttpRequest } from '../network/http-request.ts';
import { parseLenientJson } from '../network/lenient-json.ts';
import {
  getBodyExcerpt,
  getResultText,
  isTextType,
  readResponseBody,
  saveResponseBody,
} from '../network/response-body.ts';
import { describeInvalidBytes, readResponseMetadata } from '../network/response-metadata.ts';
import { UnmetConditionError } from '../success-condition.ts';
import { type CallContext, ToolError, type ToolRunner } from '../tool-runner.ts';
import { getBodyEncoding, type HttpConfig } from './config.ts';
import { describeNextPage } from './next-page.ts';
import { buildRequest } from './request.ts';

async function readResult(
  response: Response,
  request: HttpRequest,
  config: HttpConfig,
  context: CallContext,
): Promise<Json> {
  const { select } = config;
  const metadata = readResponseMetadata(response, request.secrets);
  const nextPage = metadata.nextPage
    ? describeNextPage(new URL(metadata.nextPage), request.url, config, context.tool.parameters)
    : {};
  const responseBody = await readResponseBody(response);
  const { mediaType, bytes } = responseBody;
  // Some frameworks send a space or a line break for an empty body.
  const isEmpty = bytes.length === 0 || responseBody.text?.trim() === '';
  const text = isEmpty ? '' : select ? responseBody.text : getResultText(responseBody, context);
  // With a binary or missing media type, only an object or array is parsed as JSON: `007` and `1e5` may be ids.
  const isJson = getBodyEncoding(mediaType) === 'json' || (!isTextType(mediaType) && /^\s*[[{]/.test(text ?? ''));
  const parsedBody = text && (select || isJson) ? parseLenientJson(text) : undefined;
  context.recordResponseMetadata({ ...metadata, ...describeInvalidBytes(responseBody), ...nextPage });

  if (text && parsedBody !== undefined) {
    context.checkResult?.(parsedBody);
    return select ? evaluateQuery(select, parsedBody) : parsedBody;
  }
  if (text && select)
    throw new Error(`select needs JSON, and the response is: ${getBodyExcerpt(text, request.secrets)}`);
  const result = isEmpty
    ? { status: response.status, ...metadata, note: 'The response has no body.' }
    : (text ?? (await saveResponseBody(responseBody, context)));
  context.checkResult?.(result);
  return result;
}

export const runner: ToolRunner<HttpConfig> = {
  async run(config, args, context) {
    const request = await buildRequest(config, args, context).catch((error: Error) => {
      throw new ToolError(error.message, { cause: error });
    });
    const response = await sendHttpRequest(request, config, context);
    try {
      return await readResult(response, request, config, context);
    } catch (error) {
      if (config.writes || context.signal.aborted || error instanceof UnmetConditionError) throw error;
      throw new ToolError(`The response (HTTP ${response.status}) could not be used. ${(error as Error).message}`);
    }
  },
};

import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { isObject, mapBigints, stringifyJson, tryParseJson } from '../../core/util/json.ts';

/** The SDK's `NumericValue`, in which it returns a number that a double cannot represent. */
interface NumericValue {
  type: 'bigDecimal';
  string: string;
}

interface SdkResponse {
  response: { statusCode: number; headers: Record<string, string | undefined>; body: Readable };
}

/**
 * SDK middleware that runs before the deserializer, which would round a 64-bit integer in a JSON response.
 * It writes each one as a {@link NumericValue}, which the deserializer returns unchanged.
 */
export function preserveLongIntegers<Args>(
  next: (args: Args) => Promise<SdkResponse>,
): (args: Args) => Promise<SdkResponse> {
  return async (args) => {
    const result = await next(args);
    const { response } = result;
    if (response.statusCode >= 300 || !response.headers['content-type']?.includes('json')) return result;
    const body = await buffer(response.body);
    const parsedBody = tryParseJson(body.toString());
    const wrappedBody = mapBigints(
      parsedBody,
      (integer): NumericValue => ({ type: 'bigDecimal', string: String(integer) }),
    );
    response.body = Readable.from([wrappedBody === parsedBody ? body : Buffer.from(stringifyJson(wrappedBody))]);
    return result;
  };
}

export function isNumericValue(value: unknown): value is NumericValue {
  return isObject(value) && value.type === 'bigDecimal' && typeof value.string === 'string';
}

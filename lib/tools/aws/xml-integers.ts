import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { isObject } from '../../core/util/json.ts';

/** The part of `ClientProtocol` in @smithy/types that is used here. */
export interface SdkProtocol {
  getShapeId(): string;
  deserializeResponse(schema: unknown, context: unknown, response: { body: Readable | Uint8Array }): Promise<unknown>;
}

const XML_PROTOCOL_ID_PATTERN = /#(restXml|awsQuery|ec2Query)$/;
/** An element's text that may be a 64-bit integer beyond 2^53. */
const LONG_INTEGER_PATTERN = /(?<=>)-?\d{16,19}(?=<)/g;

/**
 * Makes `protocol` return a `bigint` for a numeric member of an XML response that a double would round. Only the SDK
 * has the member types, so it also deserializes a copy in which each long integer is replaced by its index.
 */
export function preserveXmlIntegers(protocol: SdkProtocol): void {
  if (!XML_PROTOCOL_ID_PATTERN.test(protocol.getShapeId())) return;
  const deserializeResponse = protocol.deserializeResponse.bind(protocol);
  protocol.deserializeResponse = async (schema, context, response) => {
    const deserializeXml = (xml: string): Promise<unknown> =>
      deserializeResponse(schema, context, Object.assign(response, { body: Buffer.from(xml) }));
    const xml = await text(response.body instanceof Uint8Array ? Readable.from([response.body]) : response.body);
    const integers: bigint[] = [];
    // The padding keeps the element valid if it is Base64.
    const indexedXml = xml.replace(LONG_INTEGER_PATTERN, (digits) =>
      String(integers.push(BigInt(digits)) - 1).padStart(digits.length, '0'),
    );
    const output = await deserializeXml(xml);
    return integers.length > 0 ? restoreIntegers(output, await deserializeXml(indexedXml), integers) : output;
  };
}

/** Replaces each rounded number in `value` with `integers[i]`, where `i` is at the same path in `indexedValue`. */
function restoreIntegers(value: unknown, indexedValue: unknown, integers: bigint[]): unknown {
  if (typeof value === 'number')
    return Math.abs(value) > Number.MAX_SAFE_INTEGER ? (integers[indexedValue as number] ?? value) : value;
  if (Array.isArray(value) || isObject(value)) {
    for (const [key, item] of Object.entries(value))
      Reflect.set(value, key, restoreIntegers(item, Reflect.get(Object(indexedValue), key), integers));
  }
  return value;
}

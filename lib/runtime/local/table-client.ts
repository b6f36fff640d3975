import type { TableClient } from '../../io/storage/table.ts';

export const TABLE_NAME = 'stepagent';

/** An operation that DynamoDB does not have. It removes deleted items from the table's files. */
export const COMPACT_OPERATION = 'Compact';

/** Sends one request in DynamoDB's JSON format, in which binary values are base64 strings. */
export type RequestSender = (operation: string, input: object) => Promise<object>;

/** The local table needs none of the SDK's signing, retries and endpoint resolution, only its encoding of binary values. */
export function createTableClient(sendRequest: RequestSender): TableClient {
  return async (operation, input) => {
    const output = await sendRequest(operation, mapBinaryValues(input, encodeBinaryValue) as object);
    return mapBinaryValues(output, decodeBinaryValue) as object;
  };
}

/** Copies `value` without its undefined properties, and applies `convertValue` to the content of each `B` attribute. */
function mapBinaryValues(value: unknown, convertValue: (content: never) => unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((element) => mapBinaryValues(element, convertValue));
  // An attribute that is named `B` has an attribute value as its content, which is a plain object.
  const { B: content } = value as { B?: unknown };
  if (typeof content === 'string' || ArrayBuffer.isView(content)) return { B: convertValue(content as never) };
  const entries = Object.entries(value).filter(([, child]) => child !== undefined);
  return Object.fromEntries(entries.map(([key, child]) => [key, mapBinaryValues(child, convertValue)]));
}

function encodeBinaryValue({ buffer, byteOffset, byteLength }: ArrayBufferView): string {
  return Buffer.from(buffer, byteOffset, byteLength).toString('base64');
}

function decodeBinaryValue(text: string): Uint8Array {
  return Uint8Array.fromBase64(text);
}

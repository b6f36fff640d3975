import { toObject } from '../../core/json-schema/keywords.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { isObject, type Json, type JsonObject, type JsonSchema, tryParseJson } from '../../core/util/json.ts';

/** FastMCP returns any value that is not an object under this key. */
const WRAPPER_KEY = 'result';

/**
 * Servers send a value twice, as `structuredContent` and as content blocks for older clients. Returns
 * `structuredContent`, unless it is only a copy of `blocks`, and the blocks that do not duplicate it.
 */
export function removeDuplicateBlocks(
  structuredContent: Json,
  blocks: JsonObject[],
): { value?: Json; blocks: JsonObject[] } {
  const fieldValues = isObject(structuredContent) ? Object.values(structuredContent) : [];
  const unwrappedValue = fieldValues.length === 1 ? (fieldValues[0] as Json) : structuredContent;
  if (isCopyOfBlocks(unwrappedValue, blocks)) return { blocks };

  const fingerprintsByBlock = new Map(blocks.map((block) => [block, listTextFingerprints(block)]));
  const findDuplicates = (values: Json[]): JsonObject[] => {
    const fingerprints = new Set(values.map(computeFingerprint));
    return blocks.filter((block) =>
      fingerprintsByBlock.get(block)?.some((fingerprint) => fingerprints.has(fingerprint)),
    );
  };
  // FastMCP sends a block for each item of a list, and none for null.
  const items = [unwrappedValue].flat(Number.POSITIVE_INFINITY as 1).filter((item) => item !== null);
  const valueDuplicates = findDuplicates([structuredContent]);
  const partDuplicates = findDuplicates([...fieldValues, ...items]);
  const isWrapped =
    fieldValues.length === 1 &&
    Object.hasOwn(toObject(structuredContent), WRAPPER_KEY) &&
    valueDuplicates.length === 0 &&
    (partDuplicates.length > 0 || items.length === 0);
  const duplicates = new Set([...valueDuplicates, ...partDuplicates]);
  const otherBlocks = blocks.filter((block) => !duplicates.has(block));
  // Some servers send their language's zero value instead of no structured content.
  if (otherBlocks.length > 0 && isEmpty(structuredContent)) return { blocks };
  return { value: isWrapped ? unwrappedValue : structuredContent, blocks: otherBlocks };
}

/** Describes how `structuredContent` violates `outputSchema`. Returns undefined if it is valid. */
export async function describeViolations(
  structuredContent: Json,
  outputSchema: JsonSchema,
): Promise<string | undefined> {
  const { listSchemaViolations } = await import('../../core/json-schema/validate.ts');
  const lines = listSchemaViolations(outputSchema, structuredContent);
  if (lines.length === 0) return undefined;
  return `The result does not match the tool's outputSchema: ${lines.join('; ')}`;
}

function isEmpty(value: Json): boolean {
  return value === '' || (typeof value === 'object' && Object.keys(value ?? {}).length === 0);
}

/** A text block may represent a string, or the JSON value that it encodes. */
function listTextFingerprints({ type, text }: JsonObject): string[] {
  if (type !== 'text' || typeof text !== 'string') return [];
  return [text, tryParseJson(text) ?? text].map(computeFingerprint);
}

function isCopyOfBlocks(value: Json, blocks: JsonObject[]): boolean {
  const toIdentity = (block: Json): Json => {
    const { type = null, text = null, data = null, uri = null, resource } = toObject(block);
    return [type, text, data, uri, toObject(resource).uri ?? null];
  };
  const items = [value].flat();
  if (items.length !== blocks.length || blocks.length === 0 || !items.every(isObject)) return false;
  return computeFingerprint(items.map(toIdentity)) === computeFingerprint(blocks.map(toIdentity));
}

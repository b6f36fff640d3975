import { filterKeys, omitKeys, toList, toObject } from '../../core/json-schema/keywords.ts';
import { isObject, type Json, type JsonObject } from '../../core/util/json.ts';
import type { CallContext } from '../tool-runner.ts';
import { removeDuplicateBlocks } from './structured-content.ts';

type FileSaver = Pick<CallContext, 'saveFile'>;
type OutputContext = FileSaver & Pick<CallContext, 'checkResult'>;

/** Some servers send a data URL instead of plain Base64. */
const DATA_URL_PREFIX_PATTERN = /^data:[^,]*;base64,/;
const PROTOCOL_KEYS = ['content', 'structuredContent', 'isError', 'resultType', 'requestState', '_meta'];

/**
 * Converts `result` to the tool's output: text parts are joined, a single part is unwrapped, mixed parts become a list,
 * and bytes become file references. `checkResult` receives only the structured value, so that `successIf` does not
 * depend on accompanying text.
 */
export async function buildOutput(result: JsonObject, context: OutputContext): Promise<Json> {
  const { content = null, structuredContent = null } = result;
  const sentBlocks = toList(content).flatMap(toBlock);
  const { value, blocks } =
    structuredContent === null ? { blocks: sentBlocks } : removeDuplicateBlocks(structuredContent, sentBlocks);
  if (value !== undefined) context.checkResult?.(value);
  const parts: Json[] = value === undefined ? [] : [value];
  const blockNumbers = new Map(sentBlocks.map((block, index) => [block, index + 1]));
  for (const block of blocks) parts.push(await convertBlock(block, blockNumbers.get(block) as number, context));
  if (parts.length === 0) return getNonstandardFields(result);

  const isText = parts.length > 1 && parts.every((part) => typeof part === 'string');
  return isText ? parts.join('\n') : parts.length > 1 ? parts : (parts[0] ?? null);
}

/** A value that is not an object is treated as a text block, as is a block with `text` and no `type`. */
function toBlock(item: Json): JsonObject[] {
  if (item === null) return [];
  if (!isObject(item)) return [{ type: 'text', text: item }];
  const block = omitNulls(item);
  if ((block.type ?? 'text') !== 'text') return [block];
  if ('text' in block) return [{ ...block, type: 'text' }];
  return Object.keys(omitKeys(block, 'type', 'annotations', '_meta')).length > 0 ? [block] : [];
}

async function convertBlock(block: JsonObject, blockNumber: number, fileSaver: FileSaver): Promise<Json> {
  const saveBytes = (base64: string, mimeType: Json | undefined): Promise<JsonObject> => {
    const mediaType = (typeof mimeType === 'string' && mimeType) || 'application/octet-stream';
    const extension = /^(?:image|audio)\/([a-z\d]+)/.exec(mediaType)?.[1];
    const name = `${block.type}-${blockNumber}${extension ? `.${extension}` : ''}`;
    return fileSaver.saveFile({
      name,
      mediaType,
      bytes: Buffer.from(base64.replace(DATA_URL_PREFIX_PATTERN, ''), 'base64'),
    });
  };
  const { type, text, data, mimeType } = block;
  if (type === 'text' && text !== undefined) return text;
  if ((type === 'image' || type === 'audio') && typeof data === 'string') return saveBytes(data, mimeType);
  if (type === 'resource_link') return pickFields(block, 'uri', 'name', 'description');
  const resource = omitNulls(toObject(block.resource));
  if (typeof resource.blob === 'string' && !resource.text) {
    return { ...pickFields(resource, 'uri'), ...(await saveBytes(resource.blob, resource.mimeType)) };
  }
  if ('text' in resource) return pickFields(resource, 'uri', 'text');
  // The block is of an unknown type, or incomplete. It is passed through, since the model may be able to interpret it.
  return omitKeys(block, 'annotations', '_meta');
}

/** Some servers put a tool's value directly in the result. */
function getNonstandardFields(result: JsonObject): Json {
  const fields = omitKeys(result, ...PROTOCOL_KEYS);
  return Object.keys(fields).length > 0 ? fields : null;
}

function omitNulls(object: JsonObject): JsonObject {
  return filterKeys(object, (_key, value) => value !== null);
}

function pickFields(object: JsonObject, ...keys: string[]): JsonObject {
  return filterKeys(object, (key) => keys.includes(key));
}

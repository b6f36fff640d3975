import { isObject, type Json, stringifyJson, toText } from '../../core/util/json.ts';
import { ToolError } from '../tool-runner.ts';
import { type BodyTemplate, getBodyEncoding } from './config.ts';
import { encodePairs, encodeVerbatim, serializePairs } from './styles.ts';

export async function encodeBody(
  { mediaType, styles = {}, files = [] }: BodyTemplate,
  value: Json,
): Promise<{ mediaType: string; content: string | Uint8Array }> {
  const encoding = getBodyEncoding(mediaType);
  if (encoding === 'json') return { mediaType, content: stringifyJson(value) };
  if (encoding === 'text') return { mediaType, content: toText(value) };

  if (!isObject(value)) throw new ToolError('The body of a form must be an object.');
  const entries = Object.entries(value).map(([name, item]) => ({ name, value: item, style: styles[name] }));
  if (encoding === 'form') return { mediaType, content: encodePairs(entries).join('&') };

  const form = new FormData();
  for (const [name, text] of serializePairs(entries, encodeVerbatim)) {
    // FormData would rewrite a quote or a line break, and a backslash would escape the name's closing quote.
    if (/["\\\r\n]/.test(name)) throw new ToolError(`${stringifyJson(name)} is not a valid multipart field name.`);
    if (files.includes(name)) form.append(name, new Blob([text]), name);
    else form.append(name, text);
  }
  const formResponse = new Response(form);
  return {
    mediaType: formResponse.headers.get('content-type') ?? mediaType,
    content: Buffer.from(await formResponse.arrayBuffer()),
  };
}

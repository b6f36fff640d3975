import { isUtf8 } from 'node:buffer';
import { win32 } from 'node:path';
import { unescape as percentDecode } from 'node:querystring';
import { MIMEType } from 'node:util';
import { parse as parseContentDisposition } from 'content-disposition';
import type { FileReference } from '../../core/manifest/tool.ts';
import { findKindByFileName } from '../../io/documents/kinds.ts';
import { type CallContext, MAX_RESULT_BYTES, ToolError } from '../tool-runner.ts';
import { decodeBody } from './decode.ts';
import { getRootCauseMessage } from './fetch.ts';

const EXCERPT_CHARS = 1000;
const SNIFFED_BYTES = 1024;
const MAX_NAME_CHARS = 100;
const TEXT_TYPE_PATTERN = /^text\/|json|[/+-](xml|yaml|toml|csv|javascript|graphql|urlencoded)$/;
const HTML_TYPE_PATTERN = /^(text\/html|application\/xhtml\+xml)$/;
const HTML_START_PATTERN = /^\W{0,16}<(!doctype html|html|head|meta)\b/i;
/** A PDF may be all ASCII, and a zip archive is valid in any single-byte charset. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: the zip signature contains control characters
const DOCUMENT_SIGNATURE_PATTERN = /^([\s\0\xef\xbb\xbf]{0,8}%PDF|PK\x03\x04)/;
/** The MIME Sniffing standard's "binary data bytes". */
// biome-ignore lint/suspicious/noControlCharactersInRegex: these characters do not occur in text
const BINARY_CHARACTER_PATTERN = /[\0-\x08\x0b\x0e-\x1a\x1c-\x1f]/;

export interface HttpResponseBody {
  /** In lower case and without parameters; empty if the server sent no valid media type. */
  mediaType: string;
  bytes: Uint8Array;
  /** Undefined for binary content, regardless of `mediaType`. */
  text?: string;
  /** Some bytes are not valid in the charset, and are U+FFFD in `text`. */
  hasInvalidBytes: boolean;
  isHtml: boolean;
  fileName: string;
}

/** Reads the decompressed body, and cancels the stream as soon as it exceeds `maxBytes`. */
export async function readBytes(response: Response, maxBytes: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let byteCount = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    byteCount += chunk.length;
    if (byteCount > maxBytes) break;
  }
  return Buffer.concat(chunks);
}

export async function readResponseBody(response: Response, maxBytes = MAX_RESULT_BYTES): Promise<HttpResponseBody> {
  const bytes = await readBytes(response, maxBytes).catch((error: Error) => {
    throw new Error(`The response was interrupted: ${getRootCauseMessage(error)}`);
  });
  if (bytes.length > maxBytes)
    throw new ToolError(`The response is larger than the limit of ${maxBytes / 2 ** 20} MB.`);
  return toResponseBody(response, bytes);
}

/** Detects text or binary content from `bytes`, since servers send incorrect media types for both. */
export function toResponseBody(response: Response, bytes: Buffer): HttpResponseBody {
  const type = parseContentType(response);
  const mediaType = type?.essence ?? '';
  const fileName = getFileName(response);
  const head = bytes.toString('latin1', 0, SNIFFED_BYTES);
  const isHtml = isTextType(mediaType) ? HTML_TYPE_PATTERN.test(mediaType) : HTML_START_PATTERN.test(head);
  const text = decodeBody(bytes, type, isHtml);
  const hasInvalidBytes = text.includes('\ufffd') && !isUtf8(bytes);
  const binaryIndicators = [hasInvalidBytes, BINARY_CHARACTER_PATTERN.test(text)];
  // A log may have a control character, and a page an invalid byte, so overriding a text type requires both.
  const isBinary = isTextType(mediaType) ? binaryIndicators.every(Boolean) : binaryIndicators.some(Boolean);
  if (isBinary || DOCUMENT_SIGNATURE_PATTERN.test(head)) {
    return { mediaType, bytes, fileName, hasInvalidBytes: false, isHtml: false };
  }
  return { mediaType, bytes, fileName, text, hasInvalidBytes, isHtml };
}

export function isTextType(mediaType: string): boolean {
  return TEXT_TYPE_PATTERN.test(mediaType);
}

function parseContentType({ headers }: Response): MIMEType | undefined {
  try {
    // A header that is sent twice is joined with a comma.
    return new MIMEType(headers.get('content-type')?.replace(/,.*/, '') ?? '');
  } catch {
    return undefined;
  }
}

/** Returns the name from `Content-Disposition`, or else the URL's last segment if that has a known extension. */
function getFileName({ headers, url }: Response): string {
  const { filename } = parseContentDisposition(headers.get('content-disposition') ?? '').parameters;
  const segment = percentDecode(URL.parse(url)?.pathname.replace(/.*\//, '') ?? '');
  const path = filename ?? (findKindByFileName(segment) ? segment : '');
  const name = win32.basename(path).replace(/[^\p{L}\p{M}\p{N} ._()-]/gu, '_');
  return name.slice(-MAX_NAME_CHARS).trim() || 'download';
}

/** Returns undefined if the response body is to be saved as a file. */
export function getResultText(
  { text, mediaType }: HttpResponseBody,
  { tool }: Pick<CallContext, 'tool'>,
): string | undefined {
  return tool.isAttached && mediaType && !isTextType(mediaType) ? undefined : text;
}

export function saveResponseBody(
  responseBody: HttpResponseBody,
  context: Pick<CallContext, 'saveFile'>,
): Promise<FileReference> {
  const { fileName, mediaType, bytes } = responseBody;
  return context.saveFile({ name: fileName, mediaType: mediaType || 'application/octet-stream', bytes });
}

/** Returns the start of `body`. It never ends inside one of `secrets`, since a partial secret would not be masked. */
export function getBodyExcerpt(body: string, secrets: string[] = []): string {
  const text = body.trim();
  if (text.length <= EXCERPT_CHARS) return text;
  const secretOffsets = secrets.map((secret) => text.indexOf(secret, EXCERPT_CHARS - secret.length + 1));
  const end = Math.min(EXCERPT_CHARS, ...secretOffsets.filter((start) => start >= 0));
  return `${text.slice(0, end).replace(/[^\s",<>]*$/, '')}…`;
}

import type { MIMEType } from 'node:util';
import { decodeBuffer } from 'encoding-sniffer';

/** Browsers also honour a `meta` tag beyond the first 1,024 bytes, as after a long comment or script. */
const HTML_PRESCAN_BYTES = 64 * 1024;
/** Long enough for a byte order mark, and too short for a `meta` tag. */
const BOM_PRESCAN_BYTES = 8;

/**
 * Decodes a body as the HTML standard does: by its byte order mark, else the `charset` of `type`,
 * else its `meta` tag or XML declaration, else as UTF-8.
 */
export function decodeBody(bytes: Buffer, type: MIMEType | undefined, isHtml: boolean): string {
  // Outside HTML, a `meta` tag is data, as in a JSON string or a feed item, and does not declare the charset.
  const xmlDeclarationBytes = bytes.toString('latin1', 0, 5) === '<?xml' ? bytes.indexOf('>') + 1 : 0;
  return decodeBuffer(bytes, {
    transportLayerEncodingLabel: type?.params.get('charset') ?? undefined,
    defaultEncoding: 'UTF-8',
    maxBytes: isHtml ? HTML_PRESCAN_BYTES : xmlDeclarationBytes || BOM_PRESCAN_BYTES,
  });
}

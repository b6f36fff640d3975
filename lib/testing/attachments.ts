import { fileTypeFromBuffer } from 'file-type';
import { findKindByExtension, findKindByMediaType } from '../io/documents/kinds.ts';
import { type BlockOfType, type Conversation, filterBlocks, listBlocks } from './conversation.ts';
import type { RequestViolation } from './request-validation.ts';

type AttachmentBlock = BlockOfType<'attachment'>;

/** Formats with a file signature, from which a service can detect a wrong media type. */
const FORMAT_WITH_SIGNATURE_PATTERN = /^(png|jpeg|gif|webp|pdf|mp3|wav)$/;

export function createAttachmentBlock(mediaType: string | undefined, base64: unknown, name?: string): AttachmentBlock {
  const data = typeof base64 === 'string' ? base64 : '';
  return { type: 'attachment', mediaType: mediaType ?? '', data, name };
}

export function createDataUrlBlock(url: string | undefined, name?: string): AttachmentBlock {
  const [prefix = '', mediaType] = /^data:([^;,]+);base64,/.exec(url ?? '') ?? [];
  return createAttachmentBlock(mediaType, prefix && url?.slice(prefix.length), name);
}

export function listAttachmentBlocks(conversation: Conversation): AttachmentBlock[] {
  return filterBlocks('attachment', listBlocks(conversation));
}

/**
 * Finds a file whose content does not match its media type, which every service rejects. A file that is referenced by
 * URL or id has no media type here, and is skipped.
 */
export async function findFileViolation(conversation: Conversation): Promise<RequestViolation> {
  for (const { mediaType, data } of listAttachmentBlocks(conversation)) {
    const kind = findKindByMediaType(mediaType) ?? '';
    if (!FORMAT_WITH_SIGNATURE_PATTERN.test(kind)) continue;
    const detectedType = await fileTypeFromBuffer(Buffer.from(data, 'base64'));
    if (findKindByExtension(detectedType?.ext ?? '') !== kind) return `The content of a file is not ${mediaType}.`;
  }
  return undefined;
}

export function findFileLimitViolation(
  fileClassLabel: string,
  files: AttachmentBlock[],
  maxCount: number,
  maxBytes: number,
): RequestViolation {
  if (files.length > maxCount) return `A request may have at most ${maxCount} ${fileClassLabel}.`;
  const isTooLarge = files.some(({ data }) => Buffer.byteLength(data, 'base64') > maxBytes);
  return isTooLarge ? `Each of the ${fileClassLabel} may have at most ${maxBytes} bytes.` : undefined;
}

export function listImageBlocks(conversation: Conversation): AttachmentBlock[] {
  return listAttachmentBlocks(conversation).filter(({ mediaType }) => mediaType.startsWith('image/'));
}

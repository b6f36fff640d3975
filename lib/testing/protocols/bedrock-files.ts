import type { ContentBlock, ConverseRequest } from '@aws-sdk/client-bedrock-runtime';
import { findKindByExtension, MEDIA_TYPE_BY_KIND } from '../../io/documents/kinds.ts';
import {
  createAttachmentBlock,
  findFileLimitViolation,
  listAttachmentBlocks,
  listImageBlocks,
} from '../attachments.ts';
import type { Conversation, ConversationBlock } from '../conversation.ts';
import { findFirstDuplicate, type RequestViolation } from '../request-validation.ts';

const BYTES_PER_MB = 1024 * 1024;
const DOCUMENT_NAME_PATTERN = /^(?!.* {2})[a-zA-Z0-9 ()[\]-]{1,200}$/;

export function readFileBlock({ image, audio, document }: ContentBlock): ConversationBlock {
  const { format = '', source } = image ?? audio ?? document ?? {};
  const kind = findKindByExtension(format);
  return createAttachmentBlock(kind && source?.bytes && MEDIA_TYPE_BY_KIND[kind], source?.bytes, document?.name);
}

export function findDocumentViolation(
  conversation: Conversation,
  { messages = [], outputConfig }: ConverseRequest,
): RequestViolation {
  const documents = listAttachmentBlocks(conversation).filter(({ name }) => name !== undefined);
  const names = documents.map(({ name = '' }) => name);
  const invalidName = names.find((name) => !DOCUMENT_NAME_PATTERN.test(name));
  if (invalidName !== undefined) return `The document name "${invalidName}" has characters that are not allowed.`;
  if (findFirstDuplicate(names)) return 'Two documents have the same name.';
  for (const { content = [] } of messages) {
    if (content.some((block) => block.document) && !content.some((block) => block.text)) {
      return 'A message with a document needs a text block.';
    }
    if (content.some((block, index) => block.cachePoint && content[index - 1]?.document)) {
      return 'A cache point cannot directly follow a document.';
    }
    if (outputConfig?.textFormat && content.some((block) => block.document?.citations?.enabled)) {
      return 'Citations cannot be combined with structured output.';
    }
  }
  return (
    findFileLimitViolation('documents', documents, 5, 4.5 * BYTES_PER_MB) ??
    findFileLimitViolation('images', listImageBlocks(conversation), 20, 3.75 * BYTES_PER_MB)
  );
}

import type { AudioFormat, ContentBlock, DocumentFormat, ImageFormat } from '@aws-sdk/client-bedrock-runtime';
import { findKindByMediaType } from '../../io/documents/kinds.ts';
import type { ModelCapabilities } from '../capabilities.ts';
import { getFileClass, type LoadedFile } from '../files.ts';

/** Returns a function that converts the files of one request to content blocks, numbering documents in order. */
export function createFileSerializer({ requiresPdfCitations }: ModelCapabilities): (file: LoadedFile) => ContentBlock {
  let documentCount = 0;
  return (file) => {
    const format = findKindByMediaType(file.mediaType);
    const source = { bytes: file.bytes };
    if (getFileClass(file) === 'image') return { image: { format: format as ImageFormat, source } };
    if (getFileClass(file) === 'audio') return { audio: { format: format as AudioFormat, source } };
    // Converse requires a unique name of restricted characters, and the model reads it as part of the prompt. The
    // original name is in the adjacent text.
    const name = `document ${++documentCount}`;
    const citations = requiresPdfCitations && format === 'pdf' ? { enabled: true } : undefined;
    return { document: { format: format as DocumentFormat, name, source, citations } };
  };
}

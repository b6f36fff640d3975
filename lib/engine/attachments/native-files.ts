import type { ModelConfig } from '../../core/manifest/model.ts';
import type { ExtractedDocument, SourceFile } from '../../io/documents/document.ts';
import { readMaxImageDimension } from '../../io/documents/image-size.ts';
import { type FileKind, MEDIA_TYPE_BY_KIND } from '../../io/documents/kinds.ts';
import { getModelCapabilities } from '../../models/capabilities.ts';
import { findFileRejection, getFileClass, type LoadedFile } from '../../models/files.ts';

/** Providers scale an image or a PDF page down to about this many tokens. */
const IMAGE_TOKENS = 1600;
/** Providers accept 100 pages per request, and each page costs at least `IMAGE_TOKENS`. */
const MAX_PDF_TOKENS = 100 * IMAGE_TOKENS;
/** Audio costs about 32 tokens per second. */
const BYTES_PER_TOKEN: Partial<Record<FileKind, number>> = { mp3: 500, wav: 2000 };

/** Converts a file to its native message part, with an estimated token count. */
export function toNativeFile(
  { name, bytes }: SourceFile,
  kind: FileKind,
  document?: ExtractedDocument & { tokens: number },
): LoadedFile {
  const bytesPerToken = BYTES_PER_TOKEN[kind];
  const imageCount = document ? (document.pages?.count ?? 0) : 1;
  const tokens = bytesPerToken
    ? Math.ceil(bytes.length / bytesPerToken)
    : imageCount * IMAGE_TOKENS + (document?.tokens ?? 0);
  return { type: 'file', name, mediaType: MEDIA_TYPE_BY_KIND[kind], bytes, tokens };
}

/** Returns why `model` or a fallback cannot accept `file` in native format together with `otherFiles`. */
export function findNativeRejectionReason(
  file: LoadedFile,
  otherFiles: LoadedFile[],
  model: ModelConfig,
): string | undefined {
  for (const config of [model, ...model.fallback]) {
    const capabilities = getModelCapabilities(config);
    const { pixels: maxPixels = Infinity } = capabilities.fileLimits.images;
    const exceedsPixelLimit = getFileClass(file) === 'image' && readMaxImageDimension(file.bytes) > maxPixels;
    const rejectionReason =
      findFileRejection(file, otherFiles, capabilities) ??
      (exceedsPixelLimit && `accepts images of at most ${maxPixels} pixels a side`);
    if (rejectionReason) return `${config === model ? '' : 'the fallback '}${config.id} ${rejectionReason}`;
  }
  const pdfs =
    getFileClass(file) === 'pdf' ? [...otherFiles, file].filter((sentFile) => getFileClass(sentFile) === 'pdf') : [];
  const exceedsPageLimit = pdfs.reduce((sum, { tokens }) => sum + tokens, 0) > MAX_PDF_TOKENS;
  return exceedsPageLimit ? 'a conversation accepts at most 100 pages of PDF in native format' : undefined;
}

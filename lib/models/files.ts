import type { FileClass } from '../core/manifest/model.ts';
import type { FilePart, Message } from '../core/messages/messages.ts';
import { type FileKind, findKindByMediaType, isDocumentKind } from '../io/documents/kinds.ts';
import type { ModelCapabilities } from './capabilities.ts';
import { ModelError, type ModelRequest } from './model.ts';

const BYTES_PER_MB = 1_000_000;

/** A file part whose content has been read from the blob store into `bytes`. */
export interface LoadedFile extends Omit<FilePart, 'blob'> {
  bytes: Uint8Array;
}

const FILE_CLASSES: Partial<Record<FileKind, FileClass>> = {
  png: 'image',
  jpeg: 'image',
  gif: 'image',
  webp: 'image',
  mp3: 'audio',
  wav: 'audio',
  pdf: 'pdf',
  docx: 'docx',
  xlsx: 'xlsx',
};

export function getFileClass({ mediaType }: Pick<FilePart, 'mediaType'>): FileClass | undefined {
  const kind = findKindByMediaType(mediaType);
  return kind && FILE_CLASSES[kind];
}

export function listFileParts(messages: Message[]): FilePart[] {
  return messages.flatMap((message) =>
    message.role === 'user' ? message.parts.filter((part) => part.type === 'file') : [],
  );
}

export function isAcceptedType(file: LoadedFile, { accepts: acceptedClasses }: ModelCapabilities): boolean {
  const fileClass = getFileClass(file);
  return fileClass !== undefined && acceptedClasses.includes(fileClass);
}

/**
 * Returns the reason that the model cannot accept `file` in the same request as `otherFiles`, or undefined if it can.
 * The reason is a phrase that follows the model's name.
 */
export function findFileRejection(
  file: LoadedFile,
  otherFiles: LoadedFile[],
  capabilities: ModelCapabilities,
): string | undefined {
  const { fileLimits } = capabilities;
  const fileClass = getFileClass(file);
  if (!isAcceptedType(file, capabilities)) return `accepts no ${fileClass ?? file.mediaType} files`;
  const allFiles = [...otherFiles, file];
  if (allFiles.reduce((sum, { bytes }) => sum + bytes.length, 0) > fileLimits.requestMb * BYTES_PER_MB) {
    return `accepts at most ${fileLimits.requestMb} MB of files in a conversation`;
  }
  if (fileClass === 'audio') return undefined;
  const [fileClassLabel, { count: maxFileCount, mb: maxSizeMb }, sameClassFiles] =
    fileClass === 'image'
      ? ['images', fileLimits.images, allFiles.filter((candidate) => getFileClass(candidate) === 'image')]
      : [
          'documents',
          fileLimits.documents,
          allFiles.filter(({ mediaType }) => isDocumentKind(findKindByMediaType(mediaType))),
        ];
  if (file.bytes.length > maxSizeMb * BYTES_PER_MB) return `accepts ${fileClassLabel} of at most ${maxSizeMb} MB`;
  return sameClassFiles.length > maxFileCount
    ? `accepts at most ${maxFileCount} ${fileClassLabel} in a conversation`
    : undefined;
}

/**
 * Loads the files of `request` that are within the model's limits. The newest files have priority, so only files from
 * earlier session turns are omitted.
 */
export async function loadFiles(
  request: ModelRequest,
  capabilities: ModelCapabilities,
): Promise<Map<FilePart, LoadedFile>> {
  const { messages, readFile } = request;
  const parts = listFileParts(messages).reverse();
  const acceptedFiles = new Map<FilePart, LoadedFile>();
  if (parts.length === 0) return acceptedFiles;
  if (!readFile) throw new ModelError('invalid_request', 'The request has files, but no readFile function.');
  const files = await Promise.all(
    parts.map(async (part) => {
      const bytes = await readFile(part.blob).catch((error: Error) => {
        throw new ModelError('unavailable', `${part.name} could not be read from storage: ${error.message}`);
      });
      return [part, { ...part, bytes }] as const;
    }),
  );
  for (const [part, file] of files)
    if (!findFileRejection(file, [...acceptedFiles.values()], capabilities)) acceptedFiles.set(part, file);
  return acceptedFiles;
}

export function encodeFileBase64({ bytes }: LoadedFile): string {
  return Buffer.from(bytes).toString('base64');
}

export function toDataUrl(file: LoadedFile): string {
  return `data:${file.mediaType};base64,${encodeFileBase64(file)}`;
}

/** Ensures a `.pdf` extension, since some services infer the type from the name, which may be wrong. */
export function getPdfFilename({ name }: LoadedFile): string {
  return `${name.replace(/\.pdf$/i, '')}.pdf`;
}

import { extname } from 'node:path';

const OFFICE_TYPE_PREFIX = 'application/vnd.openxmlformats-officedocument';

const DOCUMENT_TYPES = {
  pdf: 'application/pdf',
  docx: `${OFFICE_TYPE_PREFIX}.wordprocessingml.document`,
  pptx: `${OFFICE_TYPE_PREFIX}.presentationml.presentation`,
  xlsx: `${OFFICE_TYPE_PREFIX}.spreadsheetml.sheet`,
  csv: 'text/csv',
  tsv: 'text/tab-separated-values',
  json: 'application/json',
  jsonl: 'application/jsonl',
  xml: 'application/xml',
  html: 'text/html',
  txt: 'text/plain',
  md: 'text/markdown',
};

const IMAGE_AND_AUDIO_TYPES = {
  png: 'image/png',
  jpeg: 'image/jpeg',
  gif: 'image/gif',
  webp: 'image/webp',
  mp3: 'audio/mpeg',
  wav: 'audio/wav',
};

export const MEDIA_TYPE_BY_KIND = { ...DOCUMENT_TYPES, ...IMAGE_AND_AUDIO_TYPES };

export type FileKind = keyof typeof MEDIA_TYPE_BY_KIND;
export type DocumentKind = keyof typeof DOCUMENT_TYPES;

const FILE_KINDS = Object.keys(MEDIA_TYPE_BY_KIND) as FileKind[];
const KIND_BY_EXTENSION = new Map<string, FileKind>([
  ...FILE_KINDS.map((kind) => [kind, kind] as const),
  ...Object.entries({ jpg: 'jpeg', apng: 'png', htm: 'html', markdown: 'md', ndjson: 'jsonl' } as const),
]);

export function findKindByExtension(extension: string): FileKind | undefined {
  return KIND_BY_EXTENSION.get(extension.toLowerCase());
}

export function findKindByFileName(name: string): FileKind | undefined {
  return findKindByExtension(extname(name).slice(1));
}

export function findKindByMediaType(mediaType = ''): FileKind | undefined {
  const essence = mediaType.split(';')[0]?.trim().toLowerCase();
  return FILE_KINDS.find((kind) => MEDIA_TYPE_BY_KIND[kind] === essence);
}

export function isDocumentKind(kind: FileKind | undefined): kind is DocumentKind {
  return kind !== undefined && kind in DOCUMENT_TYPES;
}

/** Whether the extension of `name` is that of a format with extractable text. */
export function isDocumentName(name: string): boolean {
  return isDocumentKind(findKindByFileName(name));
}

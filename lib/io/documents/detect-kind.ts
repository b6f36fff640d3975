import { fileTypeFromBuffer } from 'file-type';
import { type SourceFile, UnsupportedContentError, wrapReadErrors } from './document.ts';
import {
  type FileKind,
  findKindByExtension,
  findKindByFileName,
  findKindByMediaType,
  isDocumentKind,
  MEDIA_TYPE_BY_KIND,
} from './kinds.ts';

const HEAD_BYTES = 4096;
const BINARY_KINDS: (FileKind | undefined)[] = ['pdf', 'docx', 'pptx', 'xlsx'];
const SUPPORTED_KINDS_HINT = `Use one of ${Object.keys(MEDIA_TYPE_BY_KIND).join(', ')}.`;

/** Detects the kind of `file` from its bytes. Its name and media type only distinguish between text formats. */
export function detectFileKind(file: SourceFile): Promise<FileKind> {
  return wrapReadErrors(file, async () => {
    if (file.bytes.length === 0) throw new UnsupportedContentError('it is empty.');
    const head = Buffer.from(file.bytes.subarray(0, HEAD_BYTES)).toString('latin1');
    if (/^\W{0,8}%PDF-\d/.test(head)) return 'pdf';
    if (head.startsWith('PK\x03\x04')) return detectOfficeKind(file.bytes);
    if (head.startsWith('{\\rtf')) throw createUnsupportedFormatError('rtf');
    // Signature detection is skipped for text: a signature can be as short as "BM", which matches a CSV column `BMI`.
    const detectedType = head.includes('\0') ? await fileTypeFromBuffer(file.bytes) : undefined;
    // The UTF-16 byte order mark also matches the signature of MPEG-1 audio.
    if (!detectedType || detectedType.ext === 'xml' || detectedType.ext === 'mp1') return detectTextKind(file, head);
    if (detectedType.ext === 'cfb') {
      throw new UnsupportedContentError(
        'it is a legacy Office file (.doc, .xls, .ppt) or is encrypted. Save it as .docx, .xlsx or .pptx, with no password.',
      );
    }
    const kind = findKindByExtension(detectedType.ext);
    if (!kind) throw createUnsupportedFormatError(detectedType.ext);
    return kind;
  });
}

async function detectOfficeKind(bytes: Uint8Array): Promise<FileKind> {
  const { OfficePackage } = await import('./office/package.ts');
  const { mainPart } = new OfficePackage(bytes);
  if (/^word\/.*\.xml$/.test(mainPart)) return 'docx';
  if (/^ppt\/.*\.xml$/.test(mainPart)) return 'pptx';
  if (/^xl\/.*\.xml$/.test(mainPart)) return 'xlsx';
  throw createUnsupportedFormatError('a zip archive');
}

function detectTextKind({ name, mediaType }: SourceFile, head: string): FileKind {
  const declaredKind = findKindByFileName(name) ?? findKindByMediaType(mediaType);
  if (declaredKind && !isDocumentKind(declaredKind))
    throw new UnsupportedContentError(`its content is not ${declaredKind}. Save or send it again.`);
  if (declaredKind && !BINARY_KINDS.includes(declaredKind)) return declaredKind;
  return /^\W{0,16}<(!doctype html|html)\b/i.test(head) ? 'html' : 'txt';
}

function createUnsupportedFormatError(formatName: string): UnsupportedContentError {
  return new UnsupportedContentError(`it is ${formatName}, which is not supported. ${SUPPORTED_KINDS_HINT}`);
}

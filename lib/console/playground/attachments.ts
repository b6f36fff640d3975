import { client } from '../api.ts';

export const DEFAULT_CHARSET = 'utf-8';
/** The display name of each charset that the console offers, by its label in the Encoding Standard. */
export const CHARSET_NAMES: Record<string, string> = {
  [DEFAULT_CHARSET]: 'UTF-8',
  'utf-16le': 'UTF-16 LE',
  'utf-16be': 'UTF-16 BE',
  'windows-1252': 'Windows-1252',
  'windows-1250': 'Windows-1250',
  'windows-1251': 'Windows-1251',
  macintosh: 'Mac Roman',
  shift_jis: 'Shift JIS',
  gb18030: 'GB 18030',
  big5: 'Big5',
  'euc-kr': 'EUC-KR',
};

const TEXT_FILE_NAME_PATTERN = /\.(csv|tsv|txt|log|md|markdown|json|jsonl|ndjson|xml|html?|ya?ml)$/i;

export function isTextFile({ name, type }: File): boolean {
  return TEXT_FILE_NAME_PATTERN.test(name) || type.startsWith('text/');
}

export function findCharset({ type }: File): string | undefined {
  return /;\s*charset=([\w-]+)/.exec(type)?.[1];
}

/** Returns a copy of `file` whose media type declares `charset`. The API infers a text format from the name. */
export function copyWithCharset(file: File, charset: string): File {
  return new File([file], file.name, { type: `text/plain; charset=${charset}` });
}

/** Returns the ids for `attachments`, or undefined if `files` is empty. The same arguments produce the same ids. */
export async function uploadFiles(files: File[], idempotencyKey: string): Promise<string[] | undefined> {
  const uploads = await Promise.all(files.map(readUpload));
  const references = await Promise.all(uploads.map((upload) => client.uploadFile({ ...upload, idempotencyKey })));
  return files.length > 0 ? references.map(({ file }) => file) : undefined;
}

/** Checks the charset here, because the API accepts any bytes, and the run would fail later. */
async function readUpload(file: File): Promise<{ name: string; mediaType?: string; bytes: Uint8Array }> {
  const { name, type } = file;
  const buffer = await file.arrayBuffer().catch(() => {
    throw new Error(`${name} was changed or deleted after you attached it. Remove it, and attach it again.`);
  });
  const [bytes, charset] = [new Uint8Array(buffer), findCharset(file)];
  if (isTextFile(file) && !isValidText(bytes, charset)) {
    const charsetName = CHARSET_NAMES[charset ?? DEFAULT_CHARSET] ?? charset;
    throw new Error(`${name} is not ${charsetName} text. Choose its charset in the menu beside its name.`);
  }
  return { name, mediaType: charset && type, bytes };
}

function isValidText(bytes: Uint8Array, charset = DEFAULT_CHARSET): boolean {
  try {
    return !new TextDecoder(charset, { fatal: true }).decode(bytes).includes('\0');
  } catch {
    return false;
  }
}

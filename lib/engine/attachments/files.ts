import { isObject, type Json, toText } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import type { SourceFile } from '../../io/documents/document.ts';
import { claimFile, type StoredFile, type TenantAccess } from '../../runs/files/files.ts';
import type { Stores } from '../../runs/stores.ts';
import { InvalidInputError } from '../lifecycle/input.ts';

const MAX_FILES = 50;
const MAX_TOTAL_BYTES = 100 * 1024 * 1024;
const MAX_QUOTED_CHARS = 80;

/**
 * Returns the distinct `files` that belong to `caller` and the tenant. Only the id of a file reference is used, because
 * its other fields are untrusted.
 */
export async function findAttachments(
  stores: Stores,
  caller: string,
  files: Json[],
  access: TenantAccess,
): Promise<StoredFile[]> {
  const ids = [...new Set(files.map(getFileId))];
  if (ids.length > MAX_FILES)
    throw new InvalidInputError(`A message accepts at most ${MAX_FILES} files, not ${ids.length}.`);
  const claimedFiles = await Promise.all(ids.map((id) => claimFile(stores, caller, id, access)));
  const storedFiles = claimedFiles.map((file, index) => {
    if (file) return file;
    const id = truncateText(ids[index] ?? '', MAX_QUOTED_CHARS);
    throw new InvalidInputError(
      `There is no file "${id}". It may have expired, or belong to another tenant: upload it again, and pass its id.`,
    );
  });
  if (storedFiles.reduce((sum, { bytes }) => sum + bytes, 0) > MAX_TOTAL_BYTES) {
    throw new InvalidInputError(`A message accepts at most ${MAX_TOTAL_BYTES / 1024 / 1024} MB of files.`);
  }
  return storedFiles;
}

export async function loadAttachment(stores: Stores, file: StoredFile): Promise<SourceFile> {
  const { name, mediaType } = file;
  const bytes = await stores.blobs.get(file.blob).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT' && error.name !== 'NoSuchKey') throw error;
    throw new InvalidInputError(
      `${name} has not been uploaded yet. Send its content to its upload URL with PUT first.`,
    );
  });
  if (bytes.length !== file.bytes) {
    throw new InvalidInputError(`${name} has ${bytes.length} bytes, not the ${file.bytes} declared. Upload it again.`);
  }
  return { name, mediaType, bytes };
}

function getFileId(file: Json): string {
  const id = isObject(file) ? file.file : file;
  if (typeof id === 'string') return id;
  throw new InvalidInputError(
    `${truncateText(toText(file), MAX_QUOTED_CHARS)} is neither the id of a file nor a file reference.`,
  );
}

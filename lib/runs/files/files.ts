import { randomBytes } from 'node:crypto';
import { win32 } from 'node:path';
import { MIMEType } from 'node:util';
import type { FileReference } from '../../core/manifest/tool.ts';
import { StepagentError } from '../../core/util/errors.ts';
import { computeFingerprint, computeHash } from '../../core/util/hash.ts';
import { DAY_MS, toEpochSeconds } from '../../core/util/time.ts';
import { findKindByFileName, MEDIA_TYPE_BY_KIND } from '../../io/documents/kinds.ts';
import { buildBlobPrefix, buildFileBlobKey, buildFileKey } from '../../io/storage/keys.ts';
import type { TableItem } from '../../io/storage/table.ts';
import type { Stores } from '../stores.ts';
import { type FindTenantTemplate, type ResourceOwner, readOwner } from '../tenants/tenant.ts';
import { addToTenantIndex } from '../tenants/tenant-index.ts';

export const MAX_FILE_BYTES = 25 * 1024 * 1024;
const UPLOAD_RETENTION_MS = 7 * DAY_MS;
const FILE_VERSION = 2;
const MAX_METADATA_FIELD_CHARS = 255;
const FILE_ID_PATTERN = /^file_[0-9a-f]{32}$/;

export type StoredFile = FileReference & { blob: string };

interface FileItem extends TableItem, StoredFile {
  caller: string;
  /** Undefined until a tenant's run creates or attaches the file, unless the upload specified a tenant. */
  tenantKey?: string;
  /** Undefined if release 0.1.0 wrote the item. */
  version?: typeof FILE_VERSION;
  /** On an item without `version`, caches the result of `findFirstRunId`. Empty if no run was found. */
  firstRunId?: string;
}

/** The tenant on whose behalf a file is read. */
export interface TenantAccess {
  tenantKey?: string;
  findTemplate?: FindTenantTemplate;
}

interface FileInput<Bytes> {
  name: string;
  /** Inferred from `name` if omitted. */
  mediaType?: string;
  bytes: Bytes;
}

interface UploadOptions {
  tenantKey?: string;
  /** The same caller, key and file always produce the same id. */
  idempotencyKey?: string;
}

export class InvalidFileError extends StepagentError {
  override readonly name = 'InvalidFileError';
  readonly code = 'invalid_file';
}

export async function saveFile(
  stores: Stores,
  caller: string,
  { bytes, ...fileInput }: FileInput<Uint8Array>,
  { retentionMs = UPLOAD_RETENTION_MS, ...options }: UploadOptions & { retentionMs?: number } = {},
): Promise<FileReference> {
  const id = createFileId(caller, { ...fileInput, bytes }, options);
  const storedFile = createStoredFile(id, { ...fileInput, bytes: bytes.length }, retentionMs);
  const { blob: blobKey, ...reference } = storedFile;
  await stores.blobs.put(blobKey, bytes);
  await writeFileItem(stores, { caller, tenantKey: options.tenantKey }, storedFile, retentionMs);
  return reference;
}

/** Writes the item for a file whose content will be uploaded to its `blob` key later. */
export async function beginUpload(
  stores: Stores,
  caller: string,
  fileInput: FileInput<number>,
  options: UploadOptions = {},
): Promise<StoredFile> {
  const storedFile = createStoredFile(createFileId(caller, fileInput, options), fileInput, UPLOAD_RETENTION_MS);
  await writeFileItem(stores, { caller, tenantKey: options.tenantKey }, storedFile, UPLOAD_RETENTION_MS);
  return storedFile;
}

/** Returns undefined if the file does not exist, has expired, or belongs to another caller or tenant. */
export async function findFile(
  stores: Stores,
  caller: string,
  id: string,
  access: TenantAccess = {},
): Promise<StoredFile | undefined> {
  const item = await findAccessibleItem(stores, caller, id, access);
  return item && toStoredFile(item);
}

/**
 * Like {@link findFile}, but assigns a file with no tenant to `access.tenantKey`, so that no other tenant can use it.
 */
export async function claimFile(
  stores: Stores,
  caller: string,
  id: string,
  access: TenantAccess,
): Promise<StoredFile | undefined> {
  const { tenantKey } = access;
  const item = await findAccessibleItem(stores, caller, id, access);
  if (!item || !tenantKey || item.tenantKey) return item && toStoredFile(item);
  const isClaimed = await stores.table.update(item, 'SET tenantKey = :tenant', {
    expression: 'attribute_exists(pk) AND (attribute_not_exists(tenantKey) OR tenantKey = :tenant)',
    values: { ':tenant': tenantKey },
  });
  if (!isClaimed) return undefined;
  await addToTenantIndex(stores.table, tenantKey, item);
  return toStoredFile(item);
}

/** Deletes the file `id` without checking its owner. */
export async function deleteFile(stores: Stores, id: string): Promise<void> {
  const item = await stores.table.get<FileItem>(buildFileKey(id));
  if (!item) return;
  await stores.blobs.deleteAll(item.blob);
  await stores.table.delete(item);
}

async function findAccessibleItem(
  stores: Stores,
  caller: string,
  id: string,
  { tenantKey, findTemplate = () => undefined }: TenantAccess,
): Promise<FileItem | undefined> {
  const item = FILE_ID_PATTERN.test(id) ? await stores.table.get<FileItem>(buildFileKey(id)) : undefined;
  if (item?.caller !== caller || item.expiresAt * 1000 <= stores.now()) return undefined;
  const ownerKey = item.tenantKey ?? (item.version ? undefined : await findLegacyTenantKey(stores, item, findTemplate));
  return ownerKey === undefined || ownerKey === tenantKey ? item : undefined;
}

async function findLegacyTenantKey(
  stores: Stores,
  item: FileItem,
  findTemplate: FindTenantTemplate,
): Promise<string | undefined> {
  let { firstRunId } = item;
  if (firstRunId === undefined) {
    const { findFirstRunId } = await import('./legacy-owner.ts');
    const canBeUpload = item.blob.startsWith(buildBlobPrefix(UPLOAD_RETENTION_MS));
    firstRunId = (await findFirstRunId(stores, item, canBeUpload ? UPLOAD_RETENTION_MS : undefined)) ?? '';
    const existsCondition = { expression: 'attribute_exists(pk)', values: { ':runId': firstRunId } };
    await stores.table.update(item, 'SET firstRunId = :runId', existsCondition);
  }
  const run = firstRunId ? await stores.runs.find(firstRunId) : undefined;
  return run && (await readOwner(stores.runs, run, findTemplate)).tenantKey;
}

function toStoredFile({ file, name, mediaType, bytes, blob: blobKey }: FileItem): StoredFile {
  return { file, name, mediaType, bytes, blob: blobKey };
}

function createFileId(
  caller: string,
  { name, mediaType, bytes }: FileInput<Uint8Array | number>,
  { tenantKey, idempotencyKey }: UploadOptions,
): string {
  if (!idempotencyKey) return `file_${randomBytes(16).toString('hex')}`;
  const content = typeof bytes === 'number' ? bytes : computeHash(bytes);
  return `file_${computeFingerprint([caller, tenantKey, idempotencyKey, name, mediaType, content])}`;
}

function createStoredFile(
  file: string,
  { name: path, mediaType, bytes }: FileInput<number>,
  retentionMs: number,
): StoredFile {
  // Some clients send a full path, with slashes or backslashes.
  const name = win32.basename(path.replace(/[\p{Cc}\p{Surrogate}]/gu, '')).trim();
  if (!name || name.length > MAX_METADATA_FIELD_CHARS) {
    throw new InvalidFileError(
      `A file name must have 1 to ${MAX_METADATA_FIELD_CHARS} characters, but has ${name.length}.`,
    );
  }
  if (!Number.isInteger(bytes) || bytes < 0)
    throw new InvalidFileError(`The size of ${name} must be a non-negative integer number of bytes, but is ${bytes}.`);
  if (bytes > MAX_FILE_BYTES) {
    throw new InvalidFileError(
      `${name} is larger than the limit of ${MAX_FILE_BYTES / 1024 / 1024} MB. Split it, or reduce its size.`,
    );
  }
  return { file, name, mediaType: resolveMediaType(name, mediaType), bytes, blob: buildFileBlobKey(file, retentionMs) };
}

function resolveMediaType(name: string, declaredType: string | undefined): string {
  if (!declaredType?.trim()) {
    const kind = findKindByFileName(name);
    return kind ? MEDIA_TYPE_BY_KIND[kind] : 'application/octet-stream';
  }
  try {
    return String(new MIMEType(declaredType.slice(0, MAX_METADATA_FIELD_CHARS)));
  } catch {
    throw new InvalidFileError(
      `The media type of ${name} is malformed. Specify a valid type, such as text/csv, or omit it.`,
    );
  }
}

async function writeFileItem(
  stores: Stores,
  owner: ResourceOwner,
  storedFile: StoredFile,
  retentionMs: number,
): Promise<void> {
  const expiresAt = toEpochSeconds(stores.now() + retentionMs);
  const item: FileItem = {
    ...buildFileKey(storedFile.file),
    ...storedFile,
    ...owner,
    version: FILE_VERSION,
    expiresAt,
  };
  await addToTenantIndex(stores.table, owner.tenantKey, item);
  // A repeated upload must not remove the tenant that has since claimed the file.
  await stores.table.put(item, {
    expression: 'attribute_not_exists(pk) OR expiresAt <= :now',
    values: { ':now': toEpochSeconds(stores.now()) },
  });
}

import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type MaskedValues, Masker, type RedactSetting } from '../../core/masking/masker.ts';
import { applyPatches, listPatches, type Patch } from '../../core/masking/patches.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { parseJson, stringifyJson } from '../../core/util/json.ts';
import type { BlobStore } from '../../io/storage/blobs.ts';
import { buildEncryptionKeyBlobKey } from '../../io/storage/keys.ts';
import {
  type EncryptedValues,
  RESUMABLE_STOP_REASONS,
  type RunCreatedRecord,
  type RunInput,
  type RunRecord,
  type Timestamped,
} from '../log/records.ts';
import { replayRunLog } from '../log/replay.ts';
import type { Run } from '../log/run.ts';
import type { MaskedEntry } from './mask-entry.ts';
import { createContextMasker, hasUnmaskedContext, maskLegacyRecord } from './mask-legacy.ts';
import { maskRequest } from './mask-request.ts';

const CIPHER_ALGORITHM = 'aes-256-gcm';
const IV_BYTES = 12;
const AUTH_TAG_BYTES = 16;
const MAX_CACHED_KEY_COUNT = 1000;

/** Returns the deployed definition's `redact`, for a run that has not stored its own. */
export type FindRedactSetting = (created: RunCreatedRecord) => Promise<RedactSetting | undefined>;

interface KeyBlob {
  /** Base64-encoded. Undefined after the key is erased. */
  key?: string;
  /** Salted with the run's `linkKey`, so that a value cannot be guessed from the bucket or the table alone. */
  requestHash?: string;
}

interface DecryptedRecord {
  record: RunRecord;
  /** Masks the values of this record and of all preceding records. */
  masker: Masker;
}

interface Plaintext {
  patches: Patch[];
  values?: MaskedValues;
}

/**
 * Stores the original values of a run's masked fields, encrypted in its records, with the key in a separate blob.
 * A run with no masked value causes no blob request.
 */
export class Vault {
  readonly #blobs: BlobStore;
  readonly #keyBlobs = new LRUCache<string, KeyBlob>({ max: MAX_CACHED_KEY_COUNT });
  readonly #decryptedRecords = new WeakMap<RunRecord, DecryptedRecord>();
  readonly findRedactSetting: FindRedactSetting;
  /** Keyed by the `created` record of a run from release 0.1.0. */
  readonly #contextMaskers = new WeakMap<RunRecord, Promise<Masker | undefined>>();

  constructor(blobs: BlobStore, findRedactSetting: FindRedactSetting) {
    this.#blobs = blobs;
    this.findRedactSetting = findRedactSetting;
  }

  /** Returns undefined if masking changed no value that is needed later. A new key is stored under `blobPrefix`. */
  async encryptOriginalValues(
    { masked: maskedEntry, unmasked: unmaskedEntry = maskedEntry, values }: MaskedEntry,
    previousRecords: readonly RunRecord[],
    blobPrefix: string,
  ): Promise<EncryptedValues | undefined> {
    const patches = listPatches(maskedEntry, unmaskedEntry);
    if (patches.length === 0 && !values?.named.length) return undefined;
    const requestHash =
      unmaskedEntry.type === 'created' ? hashRequest(unmaskedEntry, unmaskedEntry.linkKey) : undefined;
    const keyBlob = listKeyBlobs(previousRecords)[0] ?? (await this.#createKey(blobPrefix, requestHash));
    const { key } = await this.#readKeyBlob(keyBlob);
    if (!key) return undefined;
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(CIPHER_ALGORITHM, Buffer.from(key, 'base64'), iv);
    const body = Buffer.concat([cipher.update(stringifyJson({ patches, values })), cipher.final()]);
    return { keyBlob, ciphertext: Buffer.concat([iv, cipher.getAuthTag(), body]).toString('base64') };
  }

  /** Masks `record` for display if its run is from release 0.1.0. `decryptRun` restores the stored record. */
  async maskStoredRecord(record: RunRecord, created: Timestamped<RunCreatedRecord>): Promise<RunRecord> {
    if (!hasUnmaskedContext(created) || record.encrypted) return record;
    const masker = await this.#contextMaskers.getOrInsertComputed(created, async () =>
      createContextMasker(created, await this.findRedactSetting(created)),
    );
    if (!masker) return record;
    const maskedRecord = maskLegacyRecord(record, masker);
    if (maskedRecord !== record || record === created) this.#decryptedRecords.set(maskedRecord, { record, masker });
    return maskedRecord;
  }

  /**
   * Sets `run.views`, if the run has encrypted values that it may still need. For `previousRun`, see `replayRunLog`.
   */
  async decryptRun(run: Run, previousRun?: Run): Promise<Run> {
    const shouldDecrypt = !isFinal(run) && run.hasEncryptedValues;
    if (!shouldDecrypt && !(await this.#contextMaskers.get(run.created))) return run;
    const records = [...(previousRun?.views?.unmasked.records ?? [])];
    let masker = previousRun?.views?.masker ?? new Masker(run.created.redact);
    for (const record of run.records.slice(records.length)) {
      const decryptedRecord = await this.#decryptRecord(record, masker);
      records.push(decryptedRecord.record);
      masker = decryptedRecord.masker;
    }
    const unmaskedRun = replayRunLog(run.id, records, previousRun?.views?.unmasked);
    run.views = unmaskedRun.views = { masked: run, unmasked: unmaskedRun, masker };
    return run;
  }

  /** Makes the original values permanently unreadable, even in backups, if `run` has ended and cannot be resumed. */
  async eraseKeys(run: Run): Promise<void> {
    for (const blobKey of isFinal(run) ? listKeyBlobs(run.records) : []) {
      const { requestHash } = await this.#readKeyBlob(blobKey);
      // Overwrite rather than delete, because every function already has permission to put objects.
      await this.#writeKeyBlob(blobKey, { requestHash });
    }
  }

  /** Whether the run was created for `request`, including its masked values. */
  async matchesRequest({ created }: Run, request: RunInput, redact: Masker['redact'] | undefined): Promise<boolean> {
    const expectedHash = created.encrypted
      ? (await this.#readKeyBlob(created.encrypted.keyBlob)).requestHash
      : hashRequest(created, created.linkKey);
    if (expectedHash === hashRequest(request, created.linkKey)) return true;
    // Release 0.1.0 stored only the masked input.
    const legacyRequest = !created.encrypted && { ...request, input: maskRequest(request, redact).masked.input };
    return legacyRequest && expectedHash === hashRequest(legacyRequest, created.linkKey);
  }

  async #decryptRecord(record: RunRecord, previousMasker: Masker): Promise<DecryptedRecord> {
    const { encrypted: encryptedValues } = record;
    const cachedRecord = this.#decryptedRecords.get(record);
    if (cachedRecord || !encryptedValues) return cachedRecord ?? { record, masker: previousMasker };
    const { key } = await this.#readKeyBlob(encryptedValues.keyBlob);
    // The run ended, and its key was erased, after its records were read.
    if (!key) return { record, masker: previousMasker };
    const bytes = Buffer.from(encryptedValues.ciphertext, 'base64');
    const decipher = createDecipheriv(CIPHER_ALGORITHM, Buffer.from(key, 'base64'), bytes.subarray(0, IV_BYTES));
    decipher.setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + AUTH_TAG_BYTES));
    const json = Buffer.concat([decipher.update(bytes.subarray(IV_BYTES + AUTH_TAG_BYTES)), decipher.final()]);
    const { patches, values }: Plaintext = parseJson(json.toString());
    const masker = values ? previousMasker.withValues(values) : previousMasker;
    return this.#decryptedRecords.getOrInsert(record, { record: applyPatches(record, patches), masker });
  }

  /**
   * The blob key is random, because writers that race for one record must not overwrite each other's encryption key.
   */
  async #createKey(blobPrefix: string, requestHash: string | undefined): Promise<string> {
    const blobKey = buildEncryptionKeyBlobKey(blobPrefix, randomBytes(8).toString('hex'));
    await this.#writeKeyBlob(blobKey, { key: randomBytes(32).toString('base64'), requestHash });
    return blobKey;
  }

  async #writeKeyBlob(blobKey: string, content: KeyBlob): Promise<void> {
    await this.#blobs.put(blobKey, stringifyJson(content));
    this.#keyBlobs.set(blobKey, content);
  }

  async #readKeyBlob(blobKey: string): Promise<KeyBlob> {
    const content: KeyBlob = this.#keyBlobs.get(blobKey) ?? parseJson((await this.#blobs.get(blobKey)).toString());
    this.#keyBlobs.set(blobKey, content);
    return content;
  }
}

function isFinal({ closed: closedRecord }: Run): boolean {
  return closedRecord !== undefined && !RESUMABLE_STOP_REASONS.includes(closedRecord.ending.stopReason);
}

function listKeyBlobs(records: readonly RunRecord[]): string[] {
  return [...new Set(records.flatMap(({ encrypted: encryptedValues }) => encryptedValues?.keyBlob ?? []))];
}

function hashRequest({ input, context, attachments, history, sessionId }: RunInput, salt: string): string {
  return computeFingerprint([salt, input, context, attachments, history, sessionId]);
}

import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { LRUCache } from 'lru-cache';
import { completeAlert } from '../../core/alerts/complete-alert.ts';
import { Masker } from '../../core/masking/masker.ts';
import { StepagentError } from '../../core/util/errors.ts';
import { computeHash } from '../../core/util/hash.ts';
import { type Json, parseJson, stringifyJson } from '../../core/util/json.ts';
import { toEpochSeconds } from '../../core/util/time.ts';
import type { BlobStore } from '../../io/storage/blobs.ts';
import {
  buildLogRecordKey,
  buildRunBlobPrefix,
  buildRunPartitionKey,
  LOG_SORT_KEY_END,
} from '../../io/storage/keys.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import { maskEntry } from '../masking/mask-entry.ts';
import { type FindRedactSetting, Vault } from '../masking/vault.ts';
import { getMaskedRun, getMasker } from '../masking/views.ts';
import { compressRecord, decompressRecord } from './record-compression.ts';
import {
  type CallResult,
  LOG_VERSION,
  type RunCreatedRecord,
  type RunLogEntry,
  type RunRecord,
  type Timestamped,
} from './records.ts';
import { replayRunLog } from './replay.ts';
import type { Run } from './run.ts';

/** The largest body that fits in one DynamoDB write unit together with its keys. */
const MAX_UNCOMPRESSED_BYTES = 900;
/** A larger body costs less in S3. This limit is also well below DynamoDB's item size limit. */
const MAX_INLINE_BYTES = 32 * 1024;
const MAX_CACHE_BYTES = 32 * 1024 * 1024;
/** A larger log counts as this size. Excluding it from the cache would require a full read for each appended record. */
const MAX_CACHED_LOG_BYTES = MAX_CACHE_BYTES / 4;
/** A short log occupies many times its byte size in memory, and `MAX_CACHE_BYTES` alone allows thousands of them. */
const MAX_CACHED_LOG_COUNT = 1000;

interface RecordItem extends TableItem {
  nonce: string;
  /** A JSON string, because DynamoDB would reorder the keys of a map, which would change the prompt. */
  body?: string;
  /** The deflated `body`. */
  packed?: Uint8Array;
  blob?: string;
  /** Set on a tombstone: the blob prefix of the deleted run. */
  deleted?: string;
}

interface CachedLog {
  run: Run;
  bytes: number;
}

/** The maximum number of run logs that one request reads at a time. */
export const READ_CONCURRENCY = 16;

export class RunNotFoundError extends StepagentError {
  override readonly name = 'RunNotFoundError';
  readonly code = 'run_not_found';
  readonly runId: string;

  constructor(runId: string) {
    super(`There is no run ${runId}. It may have been deleted, or its retention period may have expired.`);
    this.runId = runId;
  }
}

/** Stores the logs of all runs. Every change to a run is one conditional put of its next record. */
export class RunStore {
  readonly vault: Vault;
  /** Emits `<id>` when this process appends to a run's log, and `<id> closed` when it ends the run. */
  readonly changes = new EventEmitter().setMaxListeners(0);
  readonly #table: Table;
  readonly #blobs: BlobStore;
  readonly #now: () => number;
  /** Records are immutable, so a warm process reads only the records that are not cached. */
  readonly #logCache = new LRUCache<string, CachedLog>({
    max: MAX_CACHED_LOG_COUNT,
    maxSize: MAX_CACHE_BYTES,
    sizeCalculation: ({ bytes }) => Math.min(bytes, MAX_CACHED_LOG_BYTES),
  });

  constructor(
    table: Table,
    blobs: BlobStore,
    now: () => number = Date.now,
    findRedactSetting: FindRedactSetting = async () => undefined,
  ) {
    this.#table = table;
    this.#blobs = blobs;
    this.vault = new Vault(blobs, findRedactSetting);
    this.#now = now;
  }

  /** If a run with `id` exists, returns that run. The id of an expired run can be reused. */
  async create(id: string, createdRecord: Omit<RunCreatedRecord, 'type' | 'version' | 'linkKey'>): Promise<Run> {
    await this.#purgeExpiredRun(id);
    const linkKey = randomBytes(24).toString('base64url');
    const run = await this.#putRecord(id, undefined, {
      type: 'created',
      version: LOG_VERSION,
      ...createdRecord,
      linkKey,
    });
    return run ?? this.read(id);
  }

  async find(id: string): Promise<Run | undefined> {
    // After the cached run expires, another process may create a new run with the same id.
    if ((this.#logCache.get(id)?.run.expiresAt ?? Infinity) <= this.#now()) this.#logCache.delete(id);
    const cachedLog = this.#logCache.get(id);
    const log = { records: [...(cachedLog?.run.records ?? [])], bytes: cachedLog?.bytes ?? 0 };
    const nextKey = buildLogRecordKey(id, log.records.length + 1);
    const items = this.#table.query<RecordItem>({
      KeyConditionExpression: 'pk = :pk AND sk BETWEEN :next AND :last',
      ExpressionAttributeValues: { ':pk': nextKey.pk, ':next': nextKey.sk, ':last': LOG_SORT_KEY_END },
    });
    for await (const item of items) {
      if (item.deleted || item.expiresAt * 1000 <= this.#now()) {
        this.#logCache.delete(id);
        return undefined;
      }
      const body = await this.#decodeBody(item);
      const record = parseRecord(id, body);
      log.records.push(
        await this.vault.maskStoredRecord(record, (log.records[0] ?? record) as Timestamped<RunCreatedRecord>),
      );
      log.bytes += body.length;
    }
    if (log.records.length === 0) return undefined;
    const run = replayRunLog(id, log.records, cachedLog?.run);
    if (run.created.version > LOG_VERSION)
      throw new Error(
        `Run ${id} has log version ${run.created.version}, but this release reads at most ${LOG_VERSION}. Upgrade Stepagent to read it.`,
      );
    if (run.expiresAt <= this.#now()) {
      this.#logCache.delete(id);
      return undefined;
    }
    this.#cacheLog({ run, bytes: log.bytes });
    return this.vault.decryptRun(run, cachedLog?.run);
  }

  /** Whether the run `id` is stored. It reads one item, so it ignores a deletion that is still in progress. */
  async exists(id: string): Promise<boolean> {
    const item = await this.#table.get<RecordItem>(buildLogRecordKey(id, 1));
    return item !== undefined && !item.deleted && item.expiresAt * 1000 > this.#now();
  }

  async read(id: string): Promise<Run> {
    const run = await this.find(id);
    if (!run) throw new RunNotFoundError(id);
    return run;
  }

  /**
   * Appends the entry that `createEntry` returns, if any. If another writer appends first, `createEntry` is called
   * again with the updated run, so exactly one concurrent writer appends each record.
   */
  async append(
    runSnapshot: Run,
    createEntry: (run: Run) => RunLogEntry | undefined,
  ): Promise<{ run: Run; isAppended: boolean }> {
    for (let run = runSnapshot; ; run = await this.read(run.id)) {
      const entry = createEntry(run);
      if (!entry) return { run, isAppended: false };
      const updatedRun = await this.#putRecord(run.id, getMaskedRun(run), entry);
      if (updatedRun) return { run: updatedRun, isAppended: true };
    }
  }

  /**
   * Appends a tombstone, after which no reader finds the run, even from a cache. Returns false if another record was
   * appended first.
   */
  writeTombstone(run: Run): Promise<boolean> {
    const tombstone = {
      ...buildLogRecordKey(run.id, run.records.length + 1),
      deleted: buildRunBlobPrefix(run),
      expiresAt: toEpochSeconds(run.expiresAt),
    };
    return this.#table.put(tombstone, { expression: 'attribute_not_exists(pk) OR attribute_exists(deleted)' });
  }

  /**
   * Deletes the data of a run that has a tombstone. A tombstone remains as record 1, so that a redelivery cannot
   * restart the run.
   */
  async purgeRunData(id: string): Promise<boolean> {
    const items = await Array.fromAsync(this.#table.queryPartition<RecordItem>(buildRunPartitionKey(id)));
    const tombstone = items.findLast((item) => item.deleted);
    if (!tombstone?.deleted) return false;
    const firstKey = buildLogRecordKey(id, 1);
    await this.#table.put({ ...tombstone, ...firstKey });
    await this.#blobs.deleteAll(tombstone.deleted);
    // The summary sorts last, so a partly purged run is still listed, and can be deleted again.
    for (const item of items) if (!item.deleted && item.sk !== firstKey.sk) await this.#table.delete(item);
    return true;
  }

  /** Returns the blob key. Write a blob before the record that refers to it, so that no reference dangles. */
  async saveBlob(run: Pick<Run, 'id' | 'created'>, content: string | Uint8Array): Promise<string> {
    const key = `${buildRunBlobPrefix(run)}${computeHash(content)}`;
    await this.#blobs.put(key, content);
    return key;
  }

  /** Parses the blob `key`, which is from {@link saveBlob}. */
  async readJsonBlob<Value = Json>(key: string): Promise<Value> {
    return parseJson<Value>((await this.#blobs.get(key)).toString());
  }

  /** Returns the full output of a call, whose record may contain only a preview. */
  async readFullOutput({ output, whole: fullOutputBlob }: CallResult): Promise<Json> {
    return fullOutputBlob ? this.readJsonBlob(fullOutputBlob.blob) : output;
  }

  /** TTL deletes items days late and in any order, so the remaining items of an expired run would corrupt a new run. */
  async #purgeExpiredRun(id: string): Promise<void> {
    const now = toEpochSeconds(this.#now());
    const { value: firstItem } = await this.#table.queryPartition(buildRunPartitionKey(id), { pageSize: 1 }).next();
    if (!firstItem || firstItem.expiresAt * 1000 > this.#now()) return;
    this.#logCache.delete(id);
    // The condition protects the records of a concurrent creator that has finished its own purge.
    const expiredCondition = { expression: 'expiresAt <= :now', values: { ':now': now } };
    for (const item of await Array.fromAsync(this.#table.queryPartition(buildRunPartitionKey(id))))
      await this.#table.delete(item, expiredCondition);
  }

  /** The only method that writes records, and so the boundary at which entries are masked. */
  async #putRecord(id: string, previousRun: Run | undefined, entry: RunLogEntry): Promise<Run | undefined> {
    const previousRecords = previousRun?.records ?? [];
    const views = maskEntry(entry, previousRun ? getMasker(previousRun) : new Masker());
    const createdRecord = previousRun?.created ?? (entry as Timestamped<RunCreatedRecord>);
    const encryptedValues = await this.vault.encryptOriginalValues(
      views,
      previousRecords,
      buildRunBlobPrefix({ id, created: createdRecord }),
    );
    const body = stringifyJson({ ...views.masked, encrypted: encryptedValues, at: this.#now() });
    // Parse the serialized body, so that this process reads exactly the same record as any other reader.
    const records = [...previousRecords, parseRecord(id, body)];
    const run = replayRunLog(id, records, previousRun);
    const item: RecordItem = {
      ...buildLogRecordKey(id, records.length),
      nonce: randomBytes(9).toString('base64'),
      expiresAt: toEpochSeconds(run.expiresAt),
      ...(await this.#encodeBody(run, body)),
    };
    // A matching `nonce` means that this put is a retry of a request that already succeeded.
    const condition = { expression: 'attribute_not_exists(pk) OR nonce = :nonce', values: { ':nonce': item.nonce } };
    if (!(await this.#table.put(item, condition))) return undefined;
    this.#cacheLog({ run, bytes: (this.#logCache.get(id)?.bytes ?? 0) + body.length });
    this.changes.emit(id);
    if (entry.type === 'closed') this.changes.emit(`${id} closed`);
    return this.vault.decryptRun(run, previousRun);
  }

  async #encodeBody(run: Run, body: string): Promise<Pick<RecordItem, 'body' | 'packed' | 'blob'>> {
    const bytes = Buffer.byteLength(body);
    if (bytes <= MAX_UNCOMPRESSED_BYTES) return { body };
    return bytes <= MAX_INLINE_BYTES
      ? { packed: compressRecord(body, run.created.version) }
      : { blob: await this.saveBlob(run, body) };
  }

  async #decodeBody({ body, packed: compressedBody, blob: blobKey }: RecordItem): Promise<string> {
    return (
      body ?? (compressedBody ? decompressRecord(compressedBody) : await this.#blobs.get(blobKey as string)).toString()
    );
  }

  #cacheLog(log: CachedLog): void {
    const { id, records } = log.run;
    if (records.length > (this.#logCache.get(id)?.run.records.length ?? 0)) this.#logCache.set(id, log);
  }
}

/** Release 0.1.0 stored no run `id`, and alerts without `title` and `entities`. */
function parseRecord(id: string, body: string): RunRecord {
  const record = parseJson<RunRecord>(body);
  if (record.type !== 'created') return record;
  const { alert, parent, input } = record;
  // The input of a child run is not its alert's event.
  return { ...record, id, ...(alert && { alert: completeAlert(alert, parent ? null : input) }) };
}

import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DAY_MS } from '../../core/util/time.ts';
import type { Stores } from '../../runs/stores.ts';

/** Emulates DynamoDB's TTL and S3's lifecycle rules, at most once a day. */
export async function purgeExpiredData(
  dataDirectory: string,
  { table, now }: Stores,
  compactTable: () => Promise<void>,
): Promise<void> {
  const timestampFile = join(dataDirectory, 'purged');
  const purgedAt = statSync(timestampFile, { throwIfNoEntry: false })?.mtimeMs;
  if (purgedAt && now() < purgedAt + DAY_MS) return;
  // A data directory with no `timestampFile` is new, and has nothing to purge.
  if (purgedAt) {
    let deletedCount = 0;
    for await (const item of table.scanExpiredKeys(now())) {
      await table.delete(item);
      deletedCount++;
    }
    if (deletedCount > 0) await compactTable();
    purgeBlobs(join(dataDirectory, 'blobs'), now());
  }
  writeFileSync(timestampFile, '');
}

function purgeBlobs(directory: string, nowMs: number): void {
  for (const retentionDirectory of existsSync(directory) ? readdirSync(directory) : []) {
    const retentionMs = Number.parseInt(retentionDirectory, 10) * DAY_MS;
    for (const name of readdirSync(join(directory, retentionDirectory), { recursive: true, encoding: 'utf8' })) {
      const stats = statSync(join(directory, retentionDirectory, name), { throwIfNoEntry: false });
      if (stats?.isFile() && stats.mtimeMs + retentionMs < nowMs)
        rmSync(join(directory, retentionDirectory, name), { force: true });
    }
  }
}

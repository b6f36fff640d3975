import { existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { ClassicLevel } from 'classic-level';

const BATCH_SIZE = 1000;

/**
 * Rewrites the closed LevelDB database at `path` with only its live entries. LevelDB's own compaction may leave
 * deleted values in the files of its last level.
 */
export async function rewriteDatabase(path: string): Promise<void> {
  await recoverRewrite(path);
  const options = { keyEncoding: 'buffer', valueEncoding: 'buffer' };
  {
    await using sourceDatabase = new ClassicLevel<Buffer, Buffer>(path, options);
    await using targetDatabase = new ClassicLevel<Buffer, Buffer>(`${path}.new`, options);
    await Promise.all([sourceDatabase.open(), targetDatabase.open()]);
    await using entries = sourceDatabase.iterator();
    for (let batch = await entries.nextv(BATCH_SIZE); batch.length > 0; batch = await entries.nextv(BATCH_SIZE))
      await targetDatabase.batch(batch.map(([key, value]) => ({ type: 'put', key, value })));
    // This syncs every entry to disk before the original is removed.
    await targetDatabase.compactRange(Buffer.alloc(0), Buffer.from([0xff]));
  }
  await rename(path, `${path}.old`);
  await recoverRewrite(path);
}

/** Completes an interrupted rewrite of `path` if its copy is complete, and otherwise deletes the partial copy. */
export async function recoverRewrite(path: string): Promise<void> {
  if (!existsSync(path) && existsSync(`${path}.new`)) await rename(`${path}.new`, path);
  for (const temporaryPath of [`${path}.new`, `${path}.old`]) await rm(temporaryPath, { recursive: true, force: true });
}

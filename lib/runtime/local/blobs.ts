import { randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { BlobStore } from '../../io/storage/blobs.ts';

export function createDirectoryBlobs(directory: string): BlobStore {
  return {
    async put(key, content) {
      const path = join(directory, key);
      // Write and then rename, so that a reader never sees a partial blob.
      const temporaryPath = `${path}.${randomUUID()}`;
      await mkdir(dirname(path), { recursive: true });
      await writeFile(temporaryPath, content);
      await rename(temporaryPath, path);
    },
    get: (key) => readFile(join(directory, key)),
    deleteAll: (prefix) => rm(join(directory, prefix), { recursive: true, force: true }),
  };
}

import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import type { EmbeddingConfig } from '../../core/manifest/memory.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { parseJson, stringifyJson } from '../../core/util/json.ts';
import type { SplitDocument } from './passages.ts';

const INDEX_DIRECTORY = '.knowledge';
const INDEX_VERSION = 1;

/** A `path` datasource on the local file system. */
export interface DocumentCollection {
  /** The directory of documents, or a single document. */
  root: string;
  indexFile: string;
  embeddings?: EmbeddingConfig;
}

/** One line of the index file, so that version control diffs and merges the index per document. */
export interface IndexedDocument extends SplitDocument {
  file: string;
  hash: string;
  /** Each `vector` is base64-encoded. */
  passages: (SplitDocument['passages'][number] & { vector?: string })[];
}

/** The index file name derives from `path` and the embedding model, so agents share an index only if both match. */
export function resolveCollection(
  directory: string,
  path: string,
  embeddings: EmbeddingConfig | undefined,
): DocumentCollection {
  const root = resolve(directory, path.replaceAll('\\', '/'));
  const portablePath = relative(directory, root).split(sep).join('/');
  const nameParts = [basename(portablePath) || 'all', embeddings?.model.name ?? 'keywords'];
  const name = nameParts.map((part) => part.replace(/[^\w-]+/g, '-').slice(0, 40)).join('.');
  const hash = computeFingerprint([portablePath, embeddings?.tag]).slice(0, 8);
  return { root, embeddings, indexFile: join(directory, INDEX_DIRECTORY, `${name}.${hash}.jsonl`) };
}

function buildIndexHeader({ embeddings }: DocumentCollection): string {
  return stringifyJson({ version: INDEX_VERSION, embeddings: embeddings?.tag ?? null });
}

/**
 * Returns undefined if the index is missing, corrupt (such as after a merge conflict), or for another version or model.
 */
export function readIndex(collection: DocumentCollection): IndexedDocument[] | undefined {
  if (!existsSync(collection.indexFile)) return undefined;
  const [header, ...lines] = readFileSync(collection.indexFile, 'utf8').trim().split('\n');
  if (header?.trim() !== buildIndexHeader(collection)) return undefined;
  try {
    return lines.map((line) => parseJson(line));
  } catch {
    return undefined;
  }
}

/** Replaces the index atomically, so that a concurrent read never returns a partial file. */
export function writeIndex(collection: DocumentCollection, documents: IndexedDocument[]): void {
  const sortedDocuments = documents.toSorted((a, b) => (a.file < b.file ? -1 : 1));
  const lines = [buildIndexHeader(collection), ...sortedDocuments.map((document) => stringifyJson(document))];
  const temporaryPath = `${collection.indexFile}.${randomUUID()}.tmp`;
  mkdirSync(dirname(temporaryPath), { recursive: true });
  try {
    writeFileSync(temporaryPath, `${lines.join('\n')}\n`);
    renameSync(temporaryPath, collection.indexFile);
  } finally {
    rmSync(temporaryPath, { force: true });
  }
}

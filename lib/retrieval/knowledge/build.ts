import { readFile } from 'node:fs/promises';
import { extractText } from '../../io/documents/index.ts';
import { type EmbedOptions, embedTexts } from '../../models/embeddings/embed.ts';
import { quantizeVector, toBufferView } from '../search/vectors.ts';
import { type DocumentFile, listDocuments, type UnreadableFile } from './files.ts';
import { type DocumentCollection, type IndexedDocument, readIndex, writeIndex } from './index-file.ts';
import { buildPassageSearchText, splitDocument } from './passages.ts';

/** An index is deployed in a Lambda layer and searched in memory, which limits its size. */
const MAX_PASSAGES = 30_000;
/** Bounds the number of passages that are billed twice when the embedding service fails during a build. */
const BATCH_PASSAGE_COUNT = 768;
const BATCH_TIMEOUT_MS = 15 * 60_000;
const MAX_RETRY_COUNT = 6;

type IndexEmbeddingAccess = Pick<EmbedOptions, 'getSecret' | 'recordUsage'>;

export interface IndexBuildResult {
  passageCount: number;
  /** `readCount`, `unchangedCount` and `removedCount` count files. */
  readCount: number;
  unchangedCount: number;
  removedCount: number;
  skippedFiles: string[];
  unreadableFiles: UnreadableFile[];
}

/**
 * Updates the index of `collection`, reading only the files that changed.
 * After a failure, the completed files stay in the index, and the compiler reports the others.
 */
export async function buildIndex(
  collection: DocumentCollection,
  access: IndexEmbeddingAccess,
): Promise<IndexBuildResult> {
  const { documents, unreadableFiles, skippedFiles } = listDocuments(collection.root);
  const previousIndex = readIndex(collection) ?? [];
  const hashes = new Map(documents.map(({ file, hash }) => [file, hash]));
  const indexedDocuments = previousIndex.filter(({ file, hash }) => hashes.get(file) === hash);
  const unchangedFiles = new Set(indexedDocuments.map(({ file }) => file));

  const changedDocuments: IndexedDocument[] = [];
  let passageCount = indexedDocuments.reduce((sum, document) => sum + document.passages.length, 0);
  for (const document of documents.filter(({ file }) => !unchangedFiles.has(file))) {
    const readResult = await readIndexedDocument(document);
    if ('message' in readResult) unreadableFiles.push(readResult);
    else {
      changedDocuments.push(readResult);
      passageCount += readResult.passages.length;
    }
    if (passageCount > MAX_PASSAGES) {
      throw new Error(
        `${collection.root} contains more than ${MAX_PASSAGES} passages. Use a Bedrock Knowledge Base for a larger collection.`,
      );
    }
  }

  const vectors = new Map(previousIndex.flatMap(listSearchTexts).map(({ text, passage }) => [text, passage.vector]));
  try {
    for (const batch of batchDocuments(changedDocuments)) {
      await addVectors(batch, vectors, collection, access);
      indexedDocuments.push(...batch);
    }
  } finally {
    // If no batch completed, keep the previous index: it has the vectors of the unchanged passages.
    if (indexedDocuments.length > unchangedFiles.size || changedDocuments.length === 0)
      writeIndex(collection, indexedDocuments);
  }
  const removedCount = previousIndex.filter(({ file }) => !hashes.has(file)).length;
  return {
    passageCount,
    readCount: changedDocuments.length,
    unchangedCount: unchangedFiles.size,
    removedCount,
    skippedFiles,
    unreadableFiles,
  };
}

async function readIndexedDocument({ file, path, hash }: DocumentFile): Promise<IndexedDocument | UnreadableFile> {
  try {
    return { file, hash, ...splitDocument(file, await extractText({ name: file, bytes: await readFile(path) })) };
  } catch (error) {
    return { file, message: (error as Error).message };
  }
}

function* batchDocuments(documents: IndexedDocument[]): Generator<IndexedDocument[]> {
  let batch: IndexedDocument[] = [];
  let passageCount = 0;
  for (const document of documents) {
    batch.push(document);
    passageCount += document.passages.length;
    if (passageCount < BATCH_PASSAGE_COUNT) continue;
    yield batch;
    [batch, passageCount] = [[], 0];
  }
  yield batch;
}

function listSearchTexts({ title, passages }: IndexedDocument): { text: string; passage: { vector?: string } }[] {
  return passages.map((passage) => ({ text: buildPassageSearchText({ title, ...passage }), passage }));
}

/** Embeds the texts that are not keys of `vectors`, and adds their embeddings to `vectors`. */
async function addVectors(
  documents: IndexedDocument[],
  vectors: Map<string, string | undefined>,
  { embeddings }: DocumentCollection,
  access: IndexEmbeddingAccess,
): Promise<void> {
  if (!embeddings) return;
  const searchTexts = documents.flatMap(listSearchTexts);
  const missingTexts = [...new Set(searchTexts.map(({ text }) => text))].filter((text) => !vectors.has(text));
  const options = { ...access, maxRetryCount: MAX_RETRY_COUNT, signal: AbortSignal.timeout(BATCH_TIMEOUT_MS) };
  const newVectors = missingTexts.length > 0 ? await embedTexts(missingTexts, 'document', embeddings, options) : [];
  for (const [index, values] of newVectors.entries()) {
    vectors.set(missingTexts[index] as string, toBufferView(quantizeVector(values)).toString('base64'));
  }
  for (const { text, passage } of searchTexts) passage.vector = vectors.get(text);
}

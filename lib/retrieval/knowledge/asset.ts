import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { Asset } from '../../core/manifest/requirements.ts';
import { computeHash } from '../../core/util/hash.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { type DocumentListing, listDocuments } from './files.ts';
import { type DocumentCollection, type IndexedDocument, readIndex } from './index-file.ts';
import { PACK_FILE, PACK_VERSION, packPassages } from './pack.ts';

const MAX_LISTED_NAMES = 10;
const REINDEX_SUGGESTION = 'Run `stepagent index` on this file.';

/** Returns the index as a deployable asset. If it is missing or stale, reports a diagnostic and returns undefined. */
export function createIndexAsset(collection: DocumentCollection, context: CompileContext): Asset | undefined {
  const listing = listDocuments(collection.root);
  const indexedDocuments = readIndex(collection);
  const changes = describeChanges(indexedDocuments ?? [], listing);
  if (listing.documents.length + listing.unreadableFiles.length === 0) {
    context.reportDiagnostic(
      `There is no document in ${collection.root}.`,
      'Add a pdf, docx, pptx, xlsx, csv, txt or md file.',
    );
  } else if (!indexedDocuments) {
    const model = collection.embeddings?.tag ?? 'keyword search';
    const indexPath = relative(context.directory, collection.indexFile);
    context.reportDiagnostic(
      `These documents have no usable index for ${model} at ${indexPath} (${changes}).`,
      REINDEX_SUGGESTION,
    );
  } else if (changes) {
    context.reportDiagnostic(`The index of these documents is out of date (${changes}).`, REINDEX_SUGGESTION);
  } else {
    return {
      hash: computeHash(stringifyJson([PACK_VERSION, indexedDocuments])),
      writeTo: (outputDirectory) => writeFileSync(join(outputDirectory, PACK_FILE), packDocuments(indexedDocuments)),
    };
  }
  return undefined;
}

/** Returns an empty string if no file has changed. */
function describeChanges(indexedDocuments: IndexedDocument[], { documents, unreadableFiles }: DocumentListing): string {
  const hashes = new Map(indexedDocuments.map(({ file, hash }) => [file, hash]));
  const currentFiles = new Set([...documents, ...unreadableFiles].map(({ file }) => file));
  const groups = {
    'not indexed': documents.filter(({ file }) => !hashes.has(file)),
    changed: documents.filter(({ file, hash }) => (hashes.get(file) ?? hash) !== hash),
    removed: indexedDocuments.filter(({ file }) => !currentFiles.has(file)),
    unreadable: unreadableFiles,
  };
  return Object.entries(groups)
    .filter(([, files]) => files.length > 0)
    .map(([change, files]) => `${change}: ${formatNameList(files.map(({ file }) => file))}`)
    .join('; ');
}

export function formatNameList(names: string[]): string {
  const suffix = names.length > MAX_LISTED_NAMES ? ` and ${names.length - MAX_LISTED_NAMES} more` : '';
  return names.slice(0, MAX_LISTED_NAMES).join(', ') + suffix;
}

function packDocuments(documents: IndexedDocument[]): Buffer {
  return packPassages(
    documents.flatMap(({ file, title, passages }) =>
      passages.map(({ vector, ...passage }) => ({
        passage: { title, location: file, ...passage },
        vector: Buffer.from(vector ?? '', 'base64'),
      })),
    ),
  );
}

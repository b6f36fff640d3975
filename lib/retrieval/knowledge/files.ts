import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { computeHash } from '../../core/util/hash.ts';
import { DocumentReadError } from '../../io/documents/document.ts';
import { isDocumentName } from '../../io/documents/kinds.ts';

/** Matches hidden files, Office lock files and installed packages. */
const IGNORED_NAME_PATTERN = /^(\.|~\$|node_modules$)/;
const PLAIN_TEXT_NAME_PATTERN = /\.(txt|md|markdown|[ct]sv|jsonl?|ndjson|xml|html?)$/i;
const MAX_FILE_MEGABYTES = 50;

export interface DocumentFile {
  /** The path relative to the datasource, normalized to be identical on every operating system. */
  file: string;
  path: string;
  hash: string;
}

export interface UnreadableFile {
  file: string;
  message: string;
}

export interface DocumentListing {
  documents: DocumentFile[];
  unreadableFiles: UnreadableFile[];
  /** Empty files and files of unsupported types. */
  skippedFiles: string[];
}

/** Lists and hashes the documents under the directory `root`, recursively. `root` may also be a single file. */
export function listDocuments(root: string): DocumentListing {
  const listing: DocumentListing = { documents: [], unreadableFiles: [], skippedFiles: [] };
  const visitedDirectories = new Set<string>();
  const visitPath = (path: string, pathSegments: string[]): void => {
    const file = (pathSegments.join('/') || basename(path)).normalize();
    const addUnreadableFile = (reason: string): void => {
      listing.unreadableFiles.push({ file, message: new DocumentReadError(file, reason).message });
    };
    try {
      const stats = statSync(path);
      if (stats.isDirectory()) {
        // Symbolic links may form a cycle.
        const realPath = realpathSync(path);
        if (visitedDirectories.has(realPath)) return;
        visitedDirectories.add(realPath);
        for (const name of readdirSync(path).sort())
          if (!IGNORED_NAME_PATTERN.test(name)) visitPath(join(path, name), [...pathSegments, name]);
      } else if (!stats.isFile() || stats.size === 0 || !isDocumentName(file)) listing.skippedFiles.push(file);
      else if (stats.size <= MAX_FILE_MEGABYTES * 2 ** 20) listing.documents.push({ file, path, hash: hashFile(path) });
      else addUnreadableFile(`it is larger than ${MAX_FILE_MEGABYTES} MB. Split it.`);
    } catch (error) {
      addUnreadableFile(`it cannot be opened (${(error as NodeJS.ErrnoException).code}).`);
    }
  };
  visitPath(root, []);
  return listing;
}

/** Git changes line endings on checkout, which must not make a committed index stale. */
function hashFile(path: string): string {
  const bytes = readFileSync(path);
  if (!PLAIN_TEXT_NAME_PATTERN.test(path) || !bytes.includes('\r\n')) return computeHash(bytes);
  return computeHash(Buffer.from(bytes.toString('latin1').replaceAll('\r\n', '\n'), 'latin1'));
}

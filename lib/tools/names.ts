import { computeHash } from '../core/util/hash.ts';

const MAX_NAME_LENGTH = 64;
const HASH_LENGTH = 8;
/** The head preserves the server's prefix. The tail is longer, since the end of a name distinguishes tools. */
const HEAD_LENGTH = 16;
const TAIL_LENGTH = MAX_NAME_LENGTH - HEAD_LENGTH - HASH_LENGTH - 2;

/**
 * Returns a tool name that every provider accepts and that is not in `usedNames`: `preferredName` if possible. A name
 * that is too long or in use gets a hash of `preferredName` as a suffix, so that it is the same in every run.
 */
export function toUniqueToolName(preferredName: string, usedNames: ReadonlySet<string>): string {
  const sanitizedName = preferredName.replace(/[^\w-]+/g, '_').replace(/^(?![a-zA-Z_])/, '_');
  if (sanitizedName.length <= MAX_NAME_LENGTH && !usedNames.has(sanitizedName)) return sanitizedName;

  const stem =
    sanitizedName.length + HASH_LENGTH < MAX_NAME_LENGTH
      ? sanitizedName
      : `${sanitizedName.slice(0, HEAD_LENGTH)}_${sanitizedName.slice(-TAIL_LENGTH)}`;
  for (let attempt = 0; ; attempt++) {
    const name = `${stem}_${computeHash(`${attempt}:${preferredName}`).slice(0, HASH_LENGTH)}`;
    if (!usedNames.has(name)) return name;
  }
}

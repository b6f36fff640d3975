import type { Json } from '../util/json.ts';
import { REDACTED } from './masks.ts';
import { mapChildren } from './walk.ts';

const CREDENTIAL_NAME_PATTERN =
  /(token|secret|passw(or)?d|passphrase|(api|private|secret|access|signing)key|credentials?|authorization|cookie|jwt|bearer)s?$/;
/** Matches pagination cursors, idempotency keys and token counts, which are not credentials. */
const NON_CREDENTIAL_TOKEN_PATTERN =
  /(next|page|continuation|client|idempotency|request)token$|(max|input|output|total)tokens$/;
/** Matches the sibling fields of a credential whose values also occur in ordinary data. */
const METADATA_NAME_PATTERN =
  /^(region|user(name|id)?|login|email|name|(token)?type|scopes?|host|url|endpoint|account(id)?|tenant(id)?|issuer|role(arn)?|expir\w*)$/;

/** Masks each field whose name indicates a credential, and passes its value to `onCredential`. */
export function maskCredentialFields(value: Json, onCredential: (value: Json) => void): Json {
  if (typeof value !== 'object' || value === null) return value;
  return mapChildren(value, (child, key) => {
    const isCount = typeof child === 'number' && normalizeName(key).endsWith('tokens');
    const isCredential = isCredentialName(key) && !isCount;
    if (!isCredential || !child || child === true) return maskCredentialFields(child, onCredential);
    onCredential(omitMetadata(child));
    return REDACTED;
  });
}

export function isCredentialName(key: string | number): boolean {
  const name = normalizeName(key);
  return CREDENTIAL_NAME_PATTERN.test(name) && !NON_CREDENTIAL_TOKEN_PATTERN.test(name);
}

function omitMetadata(value: Json): Json {
  if (typeof value !== 'object' || value === null) return value;
  return mapChildren(value, (child, key) =>
    METADATA_NAME_PATTERN.test(normalizeName(key)) ? null : omitMetadata(child),
  );
}

function normalizeName(key: string | number): string {
  return String(key)
    .toLowerCase()
    .replace(/[-_. ]/g, '');
}

import { ENTITY_TYPES, type Entities, type EntityType } from '../manifest/trigger.ts';
import { isNumeric, type Json } from '../util/json.ts';

/** Each entity requires an index entry, and a finding may list hundreds of addresses. */
export const MAX_ENTITIES_PER_TYPE = 20;
export const MAX_ENTITY_LENGTH = 256;
/** A URL or an object's ARN may be much longer than the entity that it contains. */
const MAX_SOURCE_LENGTH = 4096;

/**
 * Sources use these for a missing value, so they would correlate unrelated alerts. None is a domain name, which an
 * attacker could choose in order to hide it.
 */
const PLACEHOLDER_PATTERN =
  /^(?:[-?*.x]*|unknown|none|null|nil|undefined|n\/a|not (?:applicable|available)|anonymous(?:_principal)?|aws internal|hidden_due_to_security_reasons|generatedfinding[^.]*|.*\[(?:redacted|secret)\].*)$/;
/** The unspecified, loopback, link-local, multicast and broadcast addresses are the same on every network. */
const NON_UNIQUE_IP_PATTERN =
  /^(?:(?:0|127|169\.254|22[4-9]|23\d|255)\.|::1?$|fe[89ab][\da-f]:|ff[\da-f]{2}:|fd00:ec2::)/;
const LOOPBACK_NAME_PATTERN = /(?:^|\.)localhost(?:\.localdomain)?$/;
const IPV4_PATTERN = /^\d{1,3}(?:\.\d{1,3}){3}$/;
const URL_AUTHORITY_PATTERN = /^[a-z][a-z\d+]*:\/\/(?:[^/?#]*@)?([^/?#]*)/;
const S3_LOCATION_PATTERN = /^(?:arn:[\w-]+:s3:::|s3:\/\/)([^/]+)/;
const PRINCIPAL_ARN_PATTERN =
  /^arn:([\w-]+):(?:iam|sts)::(\d+):(?:root|(user|role|assumed-role|federated-user)\/(.+))$/;
/** The MD5, SHA-1 and SHA-256 digests of an empty file. */
const EMPTY_FILE_HASH_PATTERN = /^(?:d41d8cd98f00b204|da39a3ee5e6b4b0d|e3b0c44298fc1c14)/;

/** Each function takes trimmed lower-case text, and returns undefined if it is not a value of that type. */
const NORMALIZERS: Record<EntityType, (text: string) => string | undefined> = {
  ip: normalizeIp,
  domain: (text) => normalizeHost(text)?.match(/^(?:[\w-]+\.)+[a-z][a-z\d-]*$/)?.[0],
  host: normalizeHost,
  instance: (text) => /^(?:arn:[\w-]+:(?:ec2|ssm):[^/]*:(?:managed-)?instance\/|(?!arn:))(\S+)$/.exec(text)?.[1],
  principal: normalizePrincipal,
  accessKey: (text) => /^(?:aws::iam::accesskey:)?([\w-]+)$/.exec(text)?.[1]?.toUpperCase(),
  bucket: (text) => /^[a-z\d][\w.-]{2,}$/.exec(S3_LOCATION_PATTERN.exec(text)?.[1] ?? text)?.[0],
  fileHash: normalizeFileHash,
};

/** Returns the canonical form of `text`, or undefined if it does not identify one entity of `type`. Idempotent. */
export function normalizeEntity(type: EntityType, text: string): string | undefined {
  if (text.length > MAX_SOURCE_LENGTH) return undefined;
  const cleanText = refangText(text.trim().toLowerCase());
  const value = /\p{Cc}/u.test(cleanText) ? undefined : NORMALIZERS[type](cleanText);
  const isPlaceholder = PLACEHOLDER_PATTERN.test(cleanText) || PLACEHOLDER_PATTERN.test(value?.toLowerCase() ?? '');
  return value && value.length <= MAX_ENTITY_LENGTH && !isPlaceholder ? value : undefined;
}

/** Returns the normalized forms of a search value of unknown type, to compare with {@link listSearchableValues}. */
export function listEntityCandidates(text: string): string[] {
  return [...new Set(ENTITY_TYPES.flatMap((type) => normalizeEntity(type, text) ?? []))];
}

/** Returns every value of `entities`, and the plain name of each IAM principal, which matches in any account. */
export function listSearchableValues(entities: Entities): string[] {
  return [...new Set([...Object.values(entities).flat(), ...entities.principal.map(getEntityName)])];
}

/** Returns the user or role name in an IAM principal's ARN. Any other `entity` is unchanged. */
export function getEntityName(entity: string): string {
  return PRINCIPAL_ARN_PATTERN.test(entity) ? (entity.split(/[:/]/).at(-1) as string) : entity;
}

/** Normalizes the value or list of values that `getValues` returns for each type. Invalid values are omitted. */
export function buildEntities(getValues: (type: EntityType) => Json | undefined): Entities {
  const normalizeValues = (type: EntityType): string[] => {
    const entities = new Set<string>();
    for (const value of [getValues(type)].flat(3)) {
      const entity = typeof value === 'string' || isNumeric(value) ? normalizeEntity(type, String(value)) : undefined;
      if (entity && entities.add(entity).size === MAX_ENTITIES_PER_TYPE) break;
    }
    return [...entities];
  };
  return Object.fromEntries(ENTITY_TYPES.map((type) => [type, normalizeValues(type)])) as Entities;
}

/** Reverses the notations that make an indicator unclickable, such as `hxxp://example[.]com`. */
export function refangText(text: string): string {
  return text
    .replace(/[[({](?:\.|dot)[\])}]/g, '.')
    .replace(/\[(?:@|at)\]/g, '@')
    .replace(/\[(:|:\/\/)\]/g, '$1');
}

/** Removes the other parts of a URL, a port, the brackets of an IPv6 address and a trailing dot. */
function extractHostname(text: string): string {
  const authority = URL_AUTHORITY_PATTERN.exec(text)?.[1] ?? text;
  return /^\[(.+)\](?::\d+)?$/.exec(authority)?.[1] ?? authority.replace(/^([^:]*):\d+$/, '$1').replace(/\.$/, '');
}

/** Returns the canonical form of an IP address: RFC 5952 for IPv6, and dotted decimal for an IPv4-mapped address. */
function parseIp(text: string): string | undefined {
  if (IPV4_PATTERN.test(text)) {
    const octets = text.split('.').map(Number);
    return octets.every((octet) => octet <= 255) ? octets.join('.') : undefined;
  }
  const address = /^[\da-f:.]+$/.test(text) ? URL.parse(`http://[${text}]`)?.hostname.slice(1, -1) : undefined;
  const mappedGroups = /^::ffff:(\w+):(\w+)$/.exec(address ?? '')?.slice(1);
  const toOctets = (group: number): number[] => [group >> 8, group & 0xff];
  return mappedGroups?.flatMap((group) => toOctets(Number.parseInt(group, 16))).join('.') ?? address;
}

/** A CIDR range is an entity only if it contains one address. */
function normalizeIp(text: string): string | undefined {
  const address = parseIp(extractHostname(text.replace(/^([\d.]+)\/32$|^([\da-f:]+)\/128$/, '$1$2')));
  return address && !NON_UNIQUE_IP_PATTERN.test(address) ? address : undefined;
}

function normalizeHost(text: string): string | undefined {
  const name = extractHostname(text);
  if (parseIp(name)) return normalizeIp(name);
  if (/[:/]/.test(name) || LOOPBACK_NAME_PATTERN.test(name)) return undefined;
  // DNS logs contain the Punycode form of an internationalized name.
  return /^[\p{L}\p{N}.-]+$/u.test(name) && /\P{ASCII}/u.test(name) ? URL.parse(`http://${name}`)?.hostname : name;
}

/** An IAM principal becomes its ARN without a path or a session name, which some formats omit. */
function normalizePrincipal(text: string): string | undefined {
  const [arn, partition, account, kind, path] = PRINCIPAL_ARN_PATTERN.exec(text) ?? [];
  if (!arn) return /^arn:|^[\w.-]+\.amazonaws\.com$/.test(text) ? undefined : text;
  if (!path || kind === 'federated-user') return arn;
  const name = path.split('/').at(kind === 'assumed-role' ? 0 : -1) ?? '';
  if (PLACEHOLDER_PATTERN.test(name)) return undefined;
  return `arn:${partition}:iam::${account}:${kind === 'user' ? 'user' : 'role'}/${name}`;
}

function normalizeFileHash(text: string): string | undefined {
  const digest = /^(?:(?:md5|sha-?\d+)[:=])?([\da-f]{32,128})$/.exec(text)?.[1];
  return digest && !EMPTY_FILE_HASH_PATTERN.test(digest) && /[^0]/.test(digest) ? digest : undefined;
}

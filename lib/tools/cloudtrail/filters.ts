// LookupEvents accepts one attribute, and has none for a source address or a role. The other filters apply here.
import { BlockList, isIP } from 'node:net';
import { getEntityName, normalizeEntity } from '../../core/alerts/entities.ts';
import { isObject, type JsonObject } from '../../core/util/json.ts';
import { ToolError } from '../tool-runner.ts';
import { FILTER_NAMES, type LookupFilters } from './protocol.ts';

export interface LookupAttribute {
  AttributeKey: string;
  AttributeValue: string;
}

interface TrailEvent {
  record: JsonObject;
  /** The record's JSON, and the names of its resources. */
  text: string;
}

interface EventFilter {
  /** Each is looked up separately. If there is none, every event in the window is read. */
  attributes: LookupAttribute[];
  /** The attributes may find nothing although events match, so an empty result requires a scan. */
  isInexact?: boolean;
  matches(event: TrailEvent): boolean;
}

export interface CombinedFilter extends EventFilter {
  /** An attribute also finds unrelated events, such as those of a session that is named after a user. */
  matchesIndexedFilter(event: TrailEvent): boolean;
}

/** The root user, or the session of an instance's role. */
const UNAMBIGUOUS_NAME_PATTERN = /^(root|m?i-[\da-f]{8,17})$/;

const FILTER_FACTORIES: Record<keyof LookupFilters, (value: string) => EventFilter> = {
  accessKey: (value) => ({
    attributes: [{ AttributeKey: 'AccessKeyId', AttributeValue: value.toUpperCase() }],
    matches: ({ record }) => getIdentity(record).accessKeyId === value.toUpperCase(),
  }),
  principal: createPrincipalFilter,
  resource: createResourceFilter,
  eventName(value) {
    const name = value.replace(/^[\w-]+:/, '');
    return {
      attributes: [{ AttributeKey: 'EventName', AttributeValue: name }],
      matches: ({ record }) => record.eventName === name,
    };
  },
  address: createAddressFilter,
};

/** Uses the attributes of the most selective filter that has any, which is the first in `FILTER_NAMES`. */
export function combineFilters(values: LookupFilters): CombinedFilter {
  const filters = FILTER_NAMES.flatMap((name) => (values[name] ? [FILTER_FACTORIES[name](values[name])] : []));
  const indexedFilter = filters.find(({ attributes }) => attributes.length > 0);
  return {
    attributes: [],
    ...indexedFilter,
    matchesIndexedFilter: (event) => indexedFilter?.matches(event) ?? false,
    matches: (event) => filters.every((filter) => filter.matches(event)),
  };
}

function getIdentity({ userIdentity }: JsonObject): JsonObject {
  return isObject(userIdentity) ? userIdentity : {};
}

/** The `Username` of a role's event is the session name, so it cannot find the events of all of a role's sessions. */
function createPrincipalFilter(value: string): EventFilter {
  const principal = value.toLowerCase();
  const isArn = principal.startsWith('arn:');
  const entity = normalizeEntity('principal', value);
  if (isArn && !entity)
    throw new ToolError(`"principal" is ${value}, which is not the ARN of a user, role or session.`);
  const name = isArn ? (value.split(/[:/]/).at(-1) as string) : value;
  const isSession = /:assumed-role\/.+\//.test(principal);
  const isRole = !isSession && Boolean(entity?.includes(':role/'));
  return {
    attributes: isRole ? [] : [{ AttributeKey: 'Username', AttributeValue: name }],
    // A plain name may be a role's, and `alert.entities` has each ARN in lower case.
    isInexact: (!isArn || value === principal) && !UNAMBIGUOUS_NAME_PATTERN.test(name),
    matches({ record }) {
      const { arn = '', userName, invokedBy, type } = getIdentity(record);
      const callerArn = String(arn).toLowerCase();
      const callerEntity = normalizeEntity('principal', callerArn);
      // A failed sign-in has a user name and no ARN.
      if (isArn && callerArn) return isSession ? callerArn === principal : callerEntity === entity;
      const names = [userName, invokedBy, type, callerArn.split('/').at(-1), getEntityName(callerEntity ?? '')];
      return names.some((callerName) => callerName && String(callerName).toLowerCase() === name.toLowerCase());
    },
  };
}

/** Some services index a resource by its ARN, others by its name or ID, and others not at all. */
function createResourceFilter(value: string): EventFilter {
  const name = value.startsWith('arn:') ? (value.split(/[:/]/).findLast((part) => /\w/.test(part)) as string) : value;
  const pattern = new RegExp(`(?<![\\w-])${RegExp.escape(name)}(?![\\w-])`, 'i');
  return {
    attributes: [...new Set([name, value])].map((text) => ({ AttributeKey: 'ResourceName', AttributeValue: text })),
    isInexact: true,
    matches: ({ text }) => pattern.test(text),
  };
}

function createAddressFilter(value: string): EventFilter {
  // The address of an AWS service is its name.
  if (/\.amazonaws\.com$|^AWS Internal$/.test(value))
    return { attributes: [], matches: ({ record }) => record.sourceIPAddress === value };
  const getFamily = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 6 ? 'ipv6' : 'ipv4');
  const [, network = '', prefixLength] = /^([^/]+)(?:\/(\d+))?$/.exec(value) ?? [];
  const range = new BlockList();
  try {
    if (prefixLength) range.addSubnet(network, Number(prefixLength), getFamily(network));
    else range.addAddress(network, getFamily(network));
  } catch {
    throw new ToolError(`"address" is ${value}, which is not an IP address or a CIDR range.`);
  }
  return {
    attributes: [],
    matches: ({ record: { sourceIPAddress: address } }) => range.check(String(address), getFamily(String(address))),
  };
}

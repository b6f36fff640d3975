import { isObject, type Json, type JsonObject } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { isReadOperation } from '../aws/names.ts';
import type { CloudTrailOutput } from './protocol.ts';
import { formatSections, type Section } from './sections.ts';

const DETECTION_SERVICES =
  'cloudtrail|guardduty|config|securityhub|securitylake|access-analyzer|macie2|inspector2|detective';
const CREDENTIAL_TYPES = 'AccessKey|LoginProfile|Password|MFADevice|Credential|PublicKey|SigningCertificate|Provider$';
/** The writes that hide activity or create credentials. */
const CRITICAL_WRITE_PATTERN = new RegExp(
  [
    `^(${DETECTION_SERVICES}):(Stop|Delete|Disable|Disassociate|Update|PutEventSelectors)`,
    ':(DeleteFlowLogs|LeaveOrganization)$',
    `^iam:(Create|Update|Upload|Deactivate).*(${CREDENTIAL_TYPES})`,
  ].join('|'),
);
/** The other writes to detection and credentials, and those that grant permissions or share data. */
const SENSITIVE_WRITE_PATTERN = new RegExp(
  [
    `^(${DETECTION_SERVICES}):|^iam:.*(${CREDENTIAL_TYPES})|^logs:Delete|:ConsoleLogin$`,
    '^iam:((Attach|Put|Update).*Policy|.*PolicyVersion|AddUserToGroup)$',
    ':(Modify.*(Snapshot|Image)Attribute|PutBucket(Policy|Acl))$',
  ].join('|'),
);
const DENIAL_PATTERN = /Denied|Unauthorized|Forbidden|Failed authentication/i;
/** An action that occurs at most this often is rare. */
const MAX_RARE_COUNT = 3;
/** For one action by one principal from one address. */
const MAX_LISTED_EVENTS = 10;
const MAX_ACTIONS_PER_ERROR = 3;
const MAX_VALUE_CHARS = 120;

interface IndexedEvent {
  /** The index of `record` in `records`. */
  index: number;
  record: JsonObject;
  action: string;
  isWrite: boolean;
  principal: string;
  address: string;
  accessKey?: string;
  error?: string;
}
type EventGroup = [key: string, events: IndexedEvent[]];

/** Summarizes the records of a lookup. The rules depend only on each event's action, error and frequency. */
export function summarizeResult(output: Json, { id, maxChars }: { id: string; maxChars: number }): string | undefined {
  if (!isObject(output) || !Array.isArray(output.records) || output.records.length === 0) return undefined;
  const events = output.records.map(toIndexedEvent);
  const header = formatHeader(output, events, id);
  if (header.length >= maxChars) return truncateText(header, maxChars);
  return header + formatSections(buildSections(events), maxChars - header.length);
}

function buildSections(events: IndexedEvent[]): Section[] {
  const writes = events.filter(({ isWrite }) => isWrite);
  const reads = events.filter(({ isWrite }) => !isWrite);
  const [writeGroups = [], readGroups = []] = [writes, reads].map((list) => groupEvents(list, ({ action }) => action));
  const {
    critical: criticalGroups = [],
    sensitive: sensitiveGroups = [],
    ordinary: ordinaryGroups = [],
  } = Object.groupBy(writeGroups, ([action]) => classifyWrite(action));
  const rareGroupLists = [ordinaryGroups, readGroups].map((groups) =>
    groups.filter(([, group]) => group.length <= MAX_RARE_COUNT),
  );
  const createListSection = (title: string, weight: number, items: string[]): Section => ({
    title,
    weight,
    items,
    separator: '\n',
  });
  const createCountSection = (title: string, weight: number, groups: EventGroup[]): Section => ({
    title,
    weight,
    items: groups.map(formatCount),
    separator: ', ',
  });
  return [
    createListSection('Errors', 4, listErrors(events)),
    createListSection(
      'Changes to logging, detection and access',
      20,
      [criticalGroups, sensitiveGroups].flatMap(listDetails),
    ),
    createListSection('Other rare events, writes first', 5, rareGroupLists.flatMap(listDetails)),
    createCountSection('Writes', 12, [...criticalGroups, ...sensitiveGroups, ...ordinaryGroups]),
    createCountSection('Reads', 2, readGroups),
    createCountSection(
      'Principals',
      2,
      groupEvents(events, ({ principal }) => principal),
    ),
    createCountSection(
      'Addresses',
      1.5,
      groupEvents(events, ({ address }) => address),
    ),
    createCountSection(
      'Access keys',
      0.5,
      groupEvents(events, ({ accessKey }) => accessKey),
    ),
  ];
}

function classifyWrite(action: string): 'critical' | 'sensitive' | 'ordinary' {
  if (CRITICAL_WRITE_PATTERN.test(action)) return 'critical';
  return SENSITIVE_WRITE_PATTERN.test(action) ? 'sensitive' : 'ordinary';
}

/** A test's stub may have only `records`. */
function formatHeader(output: Partial<CloudTrailOutput>, events: IndexedEvent[], id: string): string {
  const { gaps = [], notes = [], account = "the tool's own", regions, since, until } = output;
  const writeCount = events.filter(({ isWrite }) => isWrite).length;
  const errorCount = events.filter(({ error }) => error).length;
  const [firstTime, lastTime] = [events[0], events.at(-1)].map((event) => formatValue(event?.record.eventTime));
  return [
    `${gaps.length > 0 ? 'PARTIAL COVERAGE. ' : ''}${events.length} CloudTrail events: ${writeCount} writes, ${errorCount} errors, from ${firstTime} to ${lastTime}.`,
    `#n is records[n] of result "${id}". To read or count records, call analyse_tool_result with that id and a query such as records[?eventName=='X'].`,
    ...[gaps].flat(),
    ...(since ? [`Searched ${since} to ${until}. Account: ${account}. Regions: ${regions}.`] : []),
    ...[notes].flat(),
  ].join('\n');
}

function toIndexedEvent(value: Json, index: number): IndexedEvent {
  const record = isObject(value) ? value : {};
  const { arn, userName, invokedBy, accountId, type, accessKeyId } = isObject(record.userIdentity)
    ? record.userIdentity
    : {};
  const action = formatValue(`${String(record.eventSource).split('.')[0]}:${record.eventName}`);
  const isWrite = String(record.readOnly ?? isReadOperation(String(record.eventName))) !== 'true';
  // The account is kept if it is not the one that recorded the event.
  const shortArn = typeof arn === 'string' ? arn.split(`::${record.recipientAccountId}:`).at(-1) : undefined;
  const error = record.errorCode ?? record.errorMessage;
  return {
    index,
    record,
    action,
    isWrite,
    principal: formatValue(shortArn ?? userName ?? invokedBy ?? accountId ?? type),
    address: formatValue(record.sourceIPAddress),
    accessKey: accessKeyId ? formatValue(accessKeyId) : undefined,
    error: error ? formatValue(error) : undefined,
  };
}

/** Returns the largest group first, and omits the events that have no key. */
function groupEvents(events: IndexedEvent[], getKey: (event: IndexedEvent) => string | undefined): EventGroup[] {
  return [...Map.groupBy(events, getKey)]
    .filter((group): group is EventGroup => group[0] !== undefined)
    .sort(([, a], [, b]) => b.length - a.length);
}

function formatCount([key, events]: EventGroup): string {
  return `${key} ${events.length}`;
}

/** Denials are listed first, because most other errors are routine. */
function listErrors(events: IndexedEvent[]): string[] {
  return groupEvents(events, ({ error }) => error)
    .sort(([a], [b]) => Number(DENIAL_PATTERN.test(b)) - Number(DENIAL_PATTERN.test(a)))
    .map((group) => {
      const actions = groupEvents(group[1], ({ action }) => action).map(formatCount);
      const omission = actions.length > MAX_ACTIONS_PER_ERROR ? ', …' : '';
      return `${formatCount(group)}: ${actions.slice(0, MAX_ACTIONS_PER_ERROR).join(', ')}${omission}`;
    });
}

/**
 * Returns one item for each action and caller. An attacker can generate failed calls and session names, so the
 * order is: callers with a successful call, then one caller of each action before a second of any, then the rarest.
 */
function listDetails(actionGroups: EventGroup[]): string[] {
  const formatCaller = ({ principal, address, record }: IndexedEvent): string =>
    `by ${principal} from ${address} in ${formatValue(record.awsRegion)}`;
  const compareByFailure = (a: EventGroup, b: EventGroup): number =>
    Number(a[1].every(({ error }) => error)) - Number(b[1].every(({ error }) => error));
  return actionGroups
    .flatMap(([action, events]) =>
      groupEvents(events, formatCaller)
        .reverse()
        .sort(compareByFailure)
        .map((group, callerIndex) => ({ action, group, callerIndex, actionCount: events.length })),
    )
    .sort(
      (a, b) => compareByFailure(a.group, b.group) || a.callerIndex - b.callerIndex || a.actionCount - b.actionCount,
    )
    .map(({ action, group: [caller, events] }) => [`${action} ${caller}`, ...listEventLines(events)].join('\n '));
}

/** Lists the latest events, and omits failed ones before successful ones. */
function listEventLines(events: IndexedEvent[]): string[] {
  const listedEvents = events
    .toSorted((a, b) => Number(!a.error) - Number(!b.error))
    .slice(-MAX_LISTED_EVENTS)
    .sort((a, b) => a.index - b.index);
  const omittedCount = events.length - listedEvents.length;
  return [...listedEvents.map(formatEvent), ...(omittedCount > 0 ? [`… ${omittedCount} more not shown`] : [])];
}

/** Includes the request's first fields, and the first identifier in the response that the request lacks. */
function formatEvent({ index, record, error }: IndexedEvent): string {
  const requestFields = listFields(record.requestParameters);
  const createdField = listFields(record.responseElements).find(
    (field) => /^(?!request)\w+Id=/.test(field) && !requestFields.includes(field),
  );
  const outcome = error ? `failed: ${error}` : createdField && `returned ${formatValue(createdField)}`;
  const request = requestFields.length > 0 && formatValue(requestFields.join(' '));
  return [`#${index}`, formatValue(record.eventTime), request, outcome].filter(Boolean).join(' ');
}

function listFields(value: Json | undefined, name = ''): string[] {
  if (value === null || value === undefined) return [];
  if (typeof value !== 'object') return [`${name}=${value}`];
  return Object.entries(value).flatMap(([key, child]) => listFields(child, Array.isArray(value) ? name : key));
}

/** A caller controls most values, and a line break in one could imitate another line of the summary. */
function formatValue(value: Json | undefined): string {
  return truncateText(String(value ?? 'unknown').replace(/[\s\p{Cc}]+/gu, ' '), MAX_VALUE_CHARS);
}

import { readdirSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { fileURLToPath } from 'node:url';
import { expect, test } from '@jest/globals';
import { isObject } from '../../../lib/core/util/json.ts';
import { matchesPattern } from '../../../lib/triggers/pattern.ts';
import { spawnProcess } from '../../support/cli.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { sampleCases } from '../../support/sample.ts';
import { getMotoPython } from './support/moto.ts';

const readAlertFile = (name) => readFileSync(getCorpusPath('alerts', name), 'utf8');
const fileNames = readdirSync(getCorpusPath('alerts'), { recursive: true });
const alerts = fileNames.filter((name) => name.endsWith('.json')).map((name) => JSON.parse(readAlertFile(name)));
const logLines = fileNames
  .filter((name) => name.endsWith('.jsonl'))
  .flatMap((name) =>
    readAlertFile(name)
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  );

/** Calls moto's `EventPattern` class directly, since its PutEvents replaces each event's account, region and time. */
async function matchEventsWithMoto(patterns, events) {
  const scriptPath = fileURLToPath(new URL('support/moto-matches.py', import.meta.url));
  const result = await spawnProcess(getMotoPython(), [scriptPath], { stdin: JSON.stringify({ patterns, events }) });
  if (result.code !== 0) throw new Error(result.stderr);
  return result.parseStdout();
}

function listLeaves(value, path = []) {
  if (Array.isArray(value)) return value.flatMap((item) => listLeaves(item, path));
  return isObject(value)
    ? Object.entries(value).flatMap(([key, child]) => listLeaves(child, [...path, key]))
    : [{ path, value }];
}

/** Builds conditions with every operator, in forms that `value` matches and does not match. */
function buildConditions(value) {
  const commonConditions = [value, { exists: true }, { exists: false }];
  if (typeof value === 'number') {
    const comparisons = ['=', '<', '<=', '>', '>='].map((operator) => ({ numeric: [operator, value] }));
    return [
      ...commonConditions,
      ...comparisons,
      { numeric: ['>', value - 2, '<=', value + 2] },
      { 'anything-but': [value] },
      `${value}`,
    ];
  }
  if (typeof value !== 'string') return [...commonConditions, `${value}`];
  const [prefixText, suffixText] = [value.slice(0, 4), value.slice(-4)];
  const escapeWildcard = (text) => text.replace(/[\\*]/g, '\\$&');
  return [
    ...commonConditions,
    value.toUpperCase(),
    { 'equals-ignore-case': value.toUpperCase() },
    { prefix: prefixText },
    { prefix: { 'equals-ignore-case': prefixText.toUpperCase() } },
    { suffix: suffixText },
    { suffix: { 'equals-ignore-case': suffixText.toUpperCase() } },
    // moto's * stops at the end of a line, whereas EventBridge's matches any characters.
    ...(value.includes('\n') ? [] : [{ wildcard: `${escapeWildcard(prefixText)}*${escapeWildcard(suffixText)}` }]),
    { 'anything-but': value },
    { 'anything-but': [value, 'other'] },
    { 'anything-but': { prefix: prefixText } },
    { 'anything-but': { suffix: suffixText } },
    ...(isIP(value) ? [{ cidr: `${value}/${isIP(value) === 4 ? 32 : 128}` }, { cidr: '192.0.0.0/4' }] : []),
  ];
}

const nestConditions = (path, conditions) =>
  path.reduceRight((innerPattern, key) => ({ [key]: innerPattern }), conditions);

/** Builds patterns from the first value of each field in `events`, and some that combine two patterns. */
function buildPatterns(events) {
  const fields = new Map(
    events
      .flatMap((event) => listLeaves(event))
      .reverse()
      .map((leaf) => [leaf.path.join(), leaf]),
  );
  const singlePatterns = [...fields.values()].flatMap(({ path, value }) =>
    buildConditions(value).map((item) => nestConditions(path, [item])),
  );
  const combinedPatterns = singlePatterns.flatMap((pattern, index) =>
    index % 10 === 0
      ? [{ $or: [pattern, singlePatterns.at(-index)] }, { ...pattern, ...singlePatterns.at(-index) }]
      : [],
  );
  return sampleCases([...singlePatterns, ...combinedPatterns], 7);
}

/**
 * Merges each list of objects into one object, since moto, unlike EventBridge, does not match inside such lists. moto
 * also treats an object or an empty list as an existing value, whereas EventBridge counts only leaves.
 */
function flattenEventForMoto(event) {
  const fields = {};
  for (const { path, value } of listLeaves(event)) fields[path.join('.')] = [...(fields[path.join('.')] ?? []), value];
  return fields;
}

async function findMismatches(patterns, events, toMotoEvent) {
  const expectedMatches = await matchEventsWithMoto(patterns, events.map(toMotoEvent));
  expect(new Set(expectedMatches.flatMap((row) => [...new Set(row)]))).toEqual(new Set([true, false]));
  return patterns.filter((pattern, row) =>
    events.some((event, column) => matchesPattern(pattern, event) !== expectedMatches[row][column]),
  );
}

const isScalarList = (list) => list.length > 0 && !list.some(isObject);
const omitNonScalarLists = (value) =>
  JSON.parse(JSON.stringify(value, (_, child) => (Array.isArray(child) && !isScalarList(child) ? undefined : child)));

test('the corpus has alerts and log lines', () => {
  expect(alerts.length).toBeGreaterThanOrEqual(27);
  expect(logLines.length).toBeGreaterThan(0);
});

test('matchesPattern agrees with moto on alerts, excluding empty lists and lists of objects', async () => {
  const events = alerts.map(omitNonScalarLists);
  const patterns = buildPatterns(events);
  expect(await findMismatches(patterns, events, (event) => event)).toEqual([]);
}, 240_000);

test.each([
  ['alerts', alerts],
  ['log lines', logLines],
])(
  'matchesPattern agrees with moto on every field of the %s, with lists merged for moto',
  async (_, events) => {
    const patterns = buildPatterns(events);
    expect(await findMismatches(patterns, events, flattenEventForMoto)).toEqual([]);
  },
  240_000,
);

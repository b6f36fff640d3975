import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { compileAgent } from '../../../lib/compiler/index.ts';
import { buildEntities } from '../../../lib/core/alerts/entities.ts';
import { SEVERITIES } from '../../../lib/core/manifest/trigger.ts';
import { decideReuse, hashVerdict } from '../../../lib/runs/feedback/reuse/decide.ts';
import { computeReuseKey } from '../../../lib/runs/feedback/reuse/key.ts';

const createAlert = ({ ips = ['203.0.113.1'], ...fields } = {}) => ({
  id: 'a',
  account: '111122223333',
  region: null,
  severity: 'medium',
  type: 'scan',
  resource: 'web',
  title: null,
  entities: buildEntities((type) => (type === 'ip' ? ips : [])),
  ...fields,
});
const createRequest = ({ alert = createAlert(), ...fields } = {}) => ({
  alert,
  unmaskedAlert: alert,
  incidentAlerts: [],
  definition: 'v1',
  nowMs: 30,
  labels: ['benign'],
  ttlMs: 100,
  sampleRate: 0.1,
  samplePoint: 0.5,
  ...fields,
});
const SOURCE = {
  runId: 'source',
  verdict: 'Benign',
  alert: createAlert(),
  definition: 'v1',
  createdAt: 10,
  confirmedAt: 20,
  hasWriteCall: false,
};
const createJudgement = (verdict, judgedAt) => ({ runId: 'other', verdictHash: hashVerdict(verdict), judgedAt });
const compileReuseAgent = (reuse, definition) =>
  compileAgent(
    {
      model: 'bedrock/us.anthropic.claude-sonnet-5',
      task: 'Triage.',
      output: { schema: { type: 'object', properties: { verdict: { enum: ['benign', 'malicious'] } } } },
      feedback: { reuse: { key: '{{alert.type}}', labels: ['benign'], ...reuse } },
      ...definition,
    },
    { directory: '.', name: 'triage' },
  ).manifest;

describe('decideReuse', () => {
  const manyIps = Array.from({ length: 21 }, (_, index) => `203.0.113.${index + 1}`);
  test.each([
    ['the same alert', {}, 'reused'],
    ['a lower severity', { alert: createAlert({ severity: 'low' }) }, 'reused'],
    ['an address that normalization omits', { alert: createAlert({ ips: ['169.254.0.1'] }) }, 'missing_entity'],
    ['no resource', { alert: createAlert({ resource: null }) }, 'missing_entity'],
    ['a new region', { alert: createAlert({ region: 'sa-east-1' }) }, 'new_entity'],
    ['a higher severity', { alert: createAlert({ severity: 'high' }) }, 'higher_severity'],
    ['no severity', { alert: createAlert({ severity: null }) }, 'unknown_severity'],
    ['a new address', { alert: createAlert({ ips: ['203.0.113.2'] }) }, 'new_entity'],
    ['a new resource', { alert: createAlert({ resource: 'db' }) }, 'new_entity'],
    ['a new account', { alert: createAlert({ account: '444455556666' }) }, 'new_entity'],
    ['truncated entities', { alert: createAlert({ ips: manyIps }) }, 'hidden_entity'],
    ['a verdict that labels omits', { labels: ['duplicate'] }, 'no_confirmation'],
    ['a sample point below the rate', { samplePoint: 0.09 }, 'sampled'],
    ['an incident of alerts with the same type', { incidentAlerts: [{ type: 'scan', verdict: 'benign' }] }, 'reused'],
    ['an incident with another type', { incidentAlerts: [{ type: 'login', verdict: 'benign' }] }, 'incident'],
    ['an incident with another type, labelled', { incidentAlerts: [{ type: 'login', label: 'benign' }] }, 'reused'],
    ['an incident with no verdict yet', { incidentAlerts: [{ type: 'scan', verdict: null }] }, 'incident'],
    [
      'an incident with a corrected alert',
      { incidentAlerts: [{ type: 'scan', verdict: 'benign', label: 'malicious' }] },
      'incident',
    ],
  ])('%s', (_, fields, expectedOutcome) => {
    expect(decideReuse(createRequest(fields), [SOURCE], []).outcome).toBe(expectedOutcome);
  });

  test('only a run that was created after a contradiction supersedes it', () => {
    const judgements = [createJudgement('malicious', 15)];
    expect(decideReuse(createRequest(), [SOURCE], judgements)).toEqual({ outcome: 'suspended', runId: 'other' });
    const laterSource = { ...SOURCE, runId: 'later', createdAt: 16 };
    expect(decideReuse(createRequest(), [SOURCE, laterSource], judgements).runId).toBe('later');
  });

  test('reuses a verdict if and only if one source meets every condition', () => {
    const alerts = fc
      .record({
        severity: fc.constantFrom(null, 'low', 'medium', 'high'),
        ips: fc.subarray(['203.0.113.1', '203.0.113.2']),
      })
      .map(createAlert);
    const [times, verdicts] = [fc.nat(5), fc.constantFrom('benign', 'benign', 'malicious')];
    const sourceLists = fc.array(fc.record({ alert: alerts, verdict: verdicts, createdAt: times, confirmedAt: times }));
    const labelLists = fc.array(fc.tuple(verdicts, times), { maxLength: 3 });
    const property = fc.property(alerts, sourceLists, labelLists, (alert, sourceFields, labels) => {
      const sources = sourceFields.map((fields, index) => ({ ...SOURCE, ...fields, runId: String(index) }));
      const expectedSource = sources.find(
        (source) =>
          source.verdict === 'benign' &&
          source.confirmedAt > 1 &&
          alert.severity &&
          SEVERITIES.indexOf(source.alert.severity) >= SEVERITIES.indexOf(alert.severity) &&
          alert.entities.ip.every((ip) => source.alert.entities.ip.includes(ip)) &&
          (alert.entities.ip.length > 0 || source.alert.entities.ip.length === 0) &&
          labels.every(([label, labelledAt]) => label === 'benign' || labelledAt < source.createdAt),
      );
      const judgements = labels.map(([label, labelledAt]) => createJudgement(label, labelledAt));
      const { outcome, runId } = decideReuse(createRequest({ alert, nowMs: 5, ttlMs: 4 }), sources, judgements);
      expect(outcome === 'reused' ? runId : undefined).toBe(expectedSource?.runId);
    });
    fc.assert(property, { numRuns: 300 });
  });
});

describe('computeReuseKey', () => {
  const { key } = compileReuseAgent({ key: '{{input.rule}} {{input.host}}' }).reuse;
  const computeKey = (rule, host, fields) =>
    computeReuseKey(key, { input: { rule, host }, context: {}, alert: createAlert(), agent: 'triage', ...fields });

  test.each([[undefined], [null], [' '], ['[redacted]'], [[]], [['a', '']], [{ name: 'a' }]])(
    'returns undefined for the value %j',
    (host) => expect(computeKey('scan', host)).toBeUndefined(),
  );

  test('returns undefined for a masked input only in a loop', () => {
    const input = { rule: 'a', host: 'b', user: '[redacted]' };
    expect(computeKey('a', 'b', { input, step: { id: 'assess', isInLoop: true } })).toBeUndefined();
    expect(computeKey('a', 'b', { input, step: { id: 'assess', isInLoop: false } })).toBeDefined();
  });

  test('separates values and stages, and ignores the order of a list', () => {
    expect(computeKey('a b', 'c')).not.toBe(computeKey('a', 'b c'));
    expect(computeKey('a', 'b', { origin: { stage: 'staging' } })).not.toBe(computeKey('a', 'b'));
    expect(new Set([computeKey('a', ['b', 'c']), computeKey('a', ['c', 'b']), undefined]).size).toBe(2);
  });
});

test.each([
  [{ key: 'all' }, {}, '"key" has no reference'],
  [{ labels: ['bening'] }, {}, 'Did you mean "benign"?'],
  [{ labels: [] }, {}, 'List the verdicts'],
  [{ ttl: '400d' }, {}, 'Use 365d or less'],
  [{ sampleRate: 5 }, {}, 'from 0 to 1'],
  [{}, { output: undefined }, '"reuse" needs a verdict'],
  [{}, { interactive: true }, 'remove "interactive"'],
])('rejects reuse %j with %j', (reuse, definition, expectedMessage) => {
  expect(() => compileReuseAgent(reuse, definition)).toThrow(expectedMessage);
});

import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { SESSION, serveSiem } from '../triggers/siem.ts';

const SEVERITY_RANKS = { low: 1, high: 3 };

const deliveryArbitrary = fc.record({
  route: fc.constantFrom('hooks', 'events'),
  host: fc.constantFrom('web-1', 'web-2'),
  level: fc.constantFrom('low', 'low', 'high'),
  reusesId: fc.constantFrom(false, false, false, true),
  log: fc.constantFrom(0, 2000, 500_000).map((length) => 'x'.repeat(length)),
});
const settingsArbitrary = fc.record({
  isGrouped: fc.boolean(),
  whenBusy: fc.constantFrom(undefined, undefined, 'queue', 'reject'),
  mode: fc.constantFrom(undefined, 'express'),
  maxConcurrentRuns: fc.integer({ min: 1, max: 3 }),
});

/** Returns the expected outcome of each of `alerts` while no run ends, from the rules in docs/guides/triggers.md. */
function predictOutcomes(alerts, { isGrouped, whenBusy }) {
  const rankByKey = new Map();
  const rankByHost = new Map();
  return alerts.map(({ key, host, level }) => {
    const rank = SEVERITY_RANKS[level];
    if (rankByKey.get(key) >= rank) return 'redelivered';
    rankByKey.set(key, rank);
    const openRank = rankByHost.get(host);
    if (isGrouped && openRank >= rank) return 'repeat';
    rankByHost.set(host, rank);
    if (!openRank) return 'started';
    return whenBusy === 'reject' ? 'rejected' : 'queued';
  });
}

test('every accepted alert is run in order, or is stored with the run that the response identifies', async () => {
  const observedOutcomes = new Set();
  const checkDeliveries = async (settings, deliveries) => {
    const { isGrouped, whenBusy, mode, maxConcurrentRuns } = settings;
    const { promise: modelBarrier, resolve: releaseModelBarrier } = Promise.withResolvers();
    const siem = await serveSiem({
      modelBarrier,
      mode,
      limits: { maxConcurrentRuns },
      memory: { session: { ...SESSION, whenBusy } },
      trigger: isGrouped ? { dedupe: { key: '{{alert.resource}}', window: '1h' } } : {},
    });
    const alerts = deliveries.map(({ reusesId, ...fields }, index) => ({
      ...fields,
      key: `id-${reusesId ? 0 : index}`,
    }));
    const responses = [];
    try {
      for (const [index, alert] of alerts.entries())
        responses.push({ ...alert, marker: `marker-${index}`, ...(await siem.deliverAlert(index, alert)) });
    } finally {
      releaseModelBarrier();
    }
    expect(responses.map(({ outcome }) => outcome)).toEqual(predictOutcomes(alerts, settings));

    const turnsByHost = { 'web-1': [], 'web-2': [] };
    for (const { outcome, runId, marker, host, log } of responses) {
      observedOutcomes.add(outcome);
      if (outcome === 'repeat' || outcome === 'redelivered') {
        const storedAlerts = (await siem.admin.listAlerts(runId)).alerts.filter(({ input }) => input.marker === marker);
        expect(storedAlerts.map(({ input }) => input.log.length)).toEqual([log.length]);
        continue;
      }
      if (outcome === 'rejected') await siem.admin.resume(runId);
      expect(await siem.admin.getRun(runId, { wait: 10 })).toMatchObject({ status: 'succeeded' });
      turnsByHost[host].push(marker);
      expect(siem.prompts.filter((markers) => markers.at(-1) === marker)).toEqual([turnsByHost[host]]);
    }
    expect(siem.getWrites().sort()).toEqual(Object.values(turnsByHost).flat().sort());
  };
  await fc.assert(
    fc.asyncProperty(settingsArbitrary, fc.array(deliveryArbitrary, { minLength: 4, maxLength: 6 }), checkDeliveries),
    { seed: 1, numRuns: 14, endOnFailure: true },
  );
  expect([...observedOutcomes].sort()).toEqual(['queued', 'redelivered', 'rejected', 'repeat', 'started']);
}, 120_000);

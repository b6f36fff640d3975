import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { getCorpusPath } from '../../support/corpus.ts';
import { IS_FULL_RUN } from '../../support/sample.ts';
import { runAlertBurst } from './support.ts';

test('a burst of findings with 30% duplicates starts one run for each, ten at a time', async () => {
  const [eventCount, runCount] = IS_FULL_RUN ? [2000, 1400] : [100, 70];
  const sampleEvent = JSON.parse(readFileSync(getCorpusPath('alerts', 'guardduty-ec2-port-probe.json'), 'utf8'));
  const createFinding = (id) => ({ ...sampleEvent, id: randomUUID(), detail: { ...sampleEvent.detail, id } });
  expect(await runAlertBurst(createFinding, { eventCount, maxConcurrentRuns: 10, senderCount: 20 })).toEqual({
    startedCount: runCount,
    redeliveredCount: eventCount - runCount,
    storedCount: runCount,
    succeededCount: runCount,
    modelCallCount: runCount,
    distinctFindingCount: runCount,
    maxConcurrency: 10,
  });
}, 900_000);

import { expect, test } from '@jest/globals';
import { decompressRecord } from '../../lib/runs/log/record-compression.ts';
import { runSimulation } from './simulate.ts';

function listStoredNames({ pk, sk, body, packed: compressedBody, ...attributes }) {
  const itemType = `${pk.split('#')[0]} ${/^(log|summary|session|queue|redirect)\b/.exec(sk)?.[0] ?? 'item'}`;
  const json = compressedBody ? decompressRecord(Buffer.from(compressedBody.data)) : body;
  const record = json ? JSON.parse(json) : {};
  return [
    ...Object.keys(attributes).map((name) => [itemType, name]),
    ...Object.keys(Array.isArray(record) ? record[0] : record).map((name) => [
      record.type ? `record ${record.type}` : `${itemType} body`,
      name,
    ]),
  ];
}

// Items and records are serialized directly from TypeScript interfaces, so renaming a field breaks stored runs.
// A name may be added here, but never removed or changed.
test('the attributes of table items and the fields of log records keep their stored names', async () => {
  const { tableCalls } = await runSimulation({ faultsAtEveryPoint: [], tableCalls: true });
  const items = tableCalls.flat().flatMap(({ method, args }) => (method === 'put' ? [args[0]] : []));
  const namesByType = Object.entries(Object.groupBy(items.flatMap(listStoredNames), ([type]) => type)).map(
    ([type, pairs]) => `${type}: ${[...new Set(pairs.map(([, name]) => name))].sort().join(' ')}`,
  );
  expect(namesByType.sort()).toMatchInlineSnapshot(`
[
  "backfill item: expiresAt isComplete startedAt",
  "counters item body: agent counts day dryRun expiry hasAlert isChild label value verdict",
  "counters item: batchNumber expiresAt",
  "group item: endsAt expiresAt runId severityRank windowNumber",
  "incident item: createdAt endsAt expiresAt firstRunId id lastRunId mergedIds mergedInto runs version",
  "index item: expiresAt",
  "ledger item body: alertValues cells cohort dependentRunId runExpiresAt",
  "ledger item: batchNumber expiresAt",
  "links item: expiresAt incidentId",
  "openings item: at expiresAt runId",
  "queue item: attempt expiresAt runId slots",
  "receipt item: deliveryId endsAt expiresAt groupScope incidentId joined receivedAt runId severityRank windowNumber",
  "record acquired: at earlier earlierRuns type",
  "record admitted: at slot type",
  "record advanced: at items stepKey type",
  "record charged: at type usage",
  "record claimed: at callId deadline target type",
  "record closed: at by ending output text type",
  "record compacted: at cause durationMs isFallback messages text type usage",
  "record continued: at execution token type",
  "record created: agent alert at caller context dryRun execution express id incident input instanceId keys kind linkKey parent queue readsSharedFeedback redact retentionMs session sessionId type version waitsForIncident",
  "record decided: at by callId decision type",
  "record dequeued: at incident type",
  "record finished: at callId durationMs isExternal output startedAt status type whole",
  "record listed: at itemCount items pages stepKey type",
  "record modelFailed: at code text type",
  "record outlined: at manifest steps type",
  "record planned: approval args at callId child fingerprint input stepKey tool type waivedBy",
  "record replied: at durationMs message note purpose screenings stop type usage",
  "record reported: at attempt decisions failedCalls pending records runId status total type unknown waitsForSession",
  "record resolved: at by callId succeeded type",
  "record resumed: at by type",
  "record retargeted: at mode type",
  "record said: at text type",
  "record started: at earlier feedback interactive limits manifest output prefetch system task tools type",
  "record waiting: at notices token type",
  "repeats item: blob contentHash entityValues expiresAt receivedAt",
  "run log: expiresAt nonce",
  "run summary: allRuns approvalCount callerRuns expiresAt isStarting openRuns position records summary version",
  "session queue: attempt expiresAt runId",
  "session session: attempt claimedAt expiresAt isRunStored lastRunId runIds version",
  "slots item: expiresAt lease runId takenAt",
  "statistics item body: current nonce pk previous runId",
  "statistics item: batchNumber expiresAt nonce",
]
`);
});

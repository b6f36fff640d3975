import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { NO_USAGE } from '../../../lib/core/messages/usage.ts';
import { DAY_MS } from '../../../lib/core/util/time.ts';
import { deleteRun } from '../../../lib/engine/lifecycle/delete-run.ts';
import { reconcileOpenRuns } from '../../../lib/engine/lifecycle/reconcile.ts';
import { countRepeats, storeAlert } from '../../../lib/runs/alerts.ts';
import { buildRunResult } from '../../../lib/runs/projections/result.ts';
import { foldPendingRuns } from '../../../lib/runs/statistics/fold.ts';
import { resumedRecord } from '../../support/run-records.ts';
import { createAlert, createDeployment, createRunId } from './harness.ts';

const RUN_IDS = [0, 1, 2, 3].map(createRunId);
const VERDICTS = ['benign', 'malicious', '__proto__'];

const foldAllPendingRuns = ({ services }) => foldPendingRuns(services, { deadlineMs: Infinity });
const findEndedRun = async ({ services }, id) => {
  const run = await services.runs.find(id);
  return run?.closed && run;
};

/** Each operation does nothing if it does not apply to the run's state. */
const OPERATIONS = {
  async createRun(process, id, variant) {
    if (await process.services.runs.find(id)) return;
    const alert = createAlert({
      resource: `i-${variant % 2}`,
      entities: { ip: ['192.0.2.1', '192.0.2.2'].slice(variant) },
    });
    await process.storeEndedRun(id, {
      verdict: VERDICTS[variant],
      alert,
      tenant: [undefined, 'acme', 'globex'][variant],
    });
  },
  labelRun: async (process, id, variant) =>
    (await findEndedRun(process, id)) && process.addLabel(id, VERDICTS[variant]),
  recordUsage: async (process, id, variant) =>
    (await findEndedRun(process, id)) &&
    process.appendRecord(id, { type: 'charged', usage: { ...NO_USAGE, costUsd: 0.1 * (variant + 1) } }),
  async resumeRun(process, id, variant) {
    if (await findEndedRun(process, id)) await process.appendRecord(id, resumedRecord);
    if (await process.services.runs.find(id)) await process.endRun(id, VERDICTS[variant]);
  },
  async storeRepeat({ services }, id, variant) {
    const run = await services.runs.find(id);
    if (run) await storeAlert(services, run, { sortKey: `t#${variant}`, isInitialAlert: false, input: {} });
  },
  deleteRun: async (process, id) => {
    const run = await process.services.runs.find(id);
    if (!run || run.closed) await deleteRun(process.services, new Map(), id);
  },
  foldRuns: foldAllPendingRuns,
};
/** The operations that a caller retries after a failure. Reconciliation completes the others. */
const RETRIED_OPERATIONS = ['storeRepeat', 'deleteRun', 'resumeRun'];

/** Fails every write whose index is `writeIndex` or greater, to simulate a process crash. */
function createCrashInjector(writeIndex) {
  const crashInjector = {
    writeCount: 0,
    interceptWrite(applyWrite) {
      if (crashInjector.writeCount++ >= writeIndex) throw new Error('Injected crash.');
      return applyWrite();
    },
  };
  return crashInjector;
}

/** Returns true if the operation crashed. */
async function runOperation(deployment, { name, id, variant, crashIndex = Infinity }) {
  const crashInjector = createCrashInjector(crashIndex);
  const ignoreExpectedError = (error) => expect(error.message).toMatch(/Injected crash|There is no run/);
  await OPERATIONS[name](deployment.openProcess(crashInjector), id, variant).catch(ignoreExpectedError);
  const hasCrashed = crashInjector.writeCount > crashIndex;
  if (hasCrashed && RETRIED_OPERATIONS.includes(name)) await OPERATIONS[name](deployment.openProcess(), id, variant);
  return hasCrashed;
}

function countOccurrences(names) {
  return Object.fromEntries(
    [...Map.groupBy(names.filter(Boolean), String)].map(([name, occurrences]) => [name, occurrences.length]),
  );
}

function computeExpectedTotals(results) {
  const comparedResults = results.filter(({ verdict, label }) => verdict && label);
  return {
    runCount: results.length,
    alertCount: results.reduce((sum, { repeats }) => sum + 1 + repeats, 0),
    statuses: countOccurrences(results.map(({ status }) => status)),
    verdicts: countOccurrences(results.map(({ verdict }) => verdict)),
    labels: countOccurrences(results.map(({ label }) => label)),
    agreement: comparedResults.length
      ? comparedResults.filter(({ verdict, label }) => verdict === label).length / comparedResults.length
      : null,
    costUsd: expect.closeTo(
      results.reduce((sum, { usage }) => sum + usage.costUsd, 0),
      9,
    ),
  };
}

function selectComparedFields({ runCount, alertCount, statuses, verdicts, labels, agreement, costUsd }) {
  return { runCount, alertCount, statuses, verdicts, labels, agreement, costUsd };
}

/** Reconciles, and then compares reports with a count of the run logs. */
async function expectExactReports(deployment) {
  const { services, client } = deployment.openProcess();
  deployment.clock.nowMs += 10 * 60_000;
  await reconcileOpenRuns(services, async () => {});
  const results = [];
  for (const run of await Promise.all(RUN_IDS.map((id) => services.runs.find(id))))
    if (run?.closed) results.push({ ...buildRunResult(run), repeats: await countRepeats(services.table, run) });
  const listValuesByDimension = {
    day: ({ createdAt }) => [createdAt.slice(0, 10)],
    tenant: ({ tenant }) => [tenant ?? null],
    resource: ({ alert }) => [alert.resource],
    ip: ({ alert }) => (alert.entities.ip.length > 0 ? alert.entities.ip : [null]),
  };
  for (const [groupBy, listValues] of Object.entries(listValuesByDimension)) {
    const report = await client.getReport({ groupBy });
    expect(report.incomplete).toBeUndefined();
    expect(selectComparedFields(report)).toEqual(computeExpectedTotals(results));
    const expectedGroups = [...new Set(results.flatMap(listValues))].map((value) => [
      value,
      computeExpectedTotals(results.filter((result) => listValues(result).includes(value))),
    ]);
    expect(new Map(report.groups.map((group) => [group.value, selectComparedFields(group)]))).toEqual(
      new Map(expectedGroups),
    );
  }
  expect(selectComparedFields(await client.getReport({ tenant: 'acme' }))).toEqual(
    computeExpectedTotals(results.filter(({ tenant }) => tenant === 'acme')),
  );
}

const operationArbitrary = fc.record({
  name: fc.constantFrom(...Object.keys(OPERATIONS), 'createRun', 'foldRuns'),
  id: fc.constantFrom(...RUN_IDS),
  variant: fc.nat(2),
  crashIndex: fc.oneof(fc.constant(Infinity), fc.nat(8), fc.nat(60)),
  delayMs: fc.constantFrom(0, 0, DAY_MS / 2),
});

test('reports equal a count of the logs after any sequence of operations and crashes', async () => {
  const property = fc.asyncProperty(
    fc.array(operationArbitrary, { minLength: 10, maxLength: 30 }),
    async (operations) => {
      const deployment = createDeployment();
      for (const operation of operations) {
        deployment.clock.nowMs += operation.delayMs;
        await runOperation(deployment, operation);
      }
      await expectExactReports(deployment);
    },
  );
  await fc.assert(property, { numRuns: 60, seed: 1 });
});

test.each(['labelRun', 'recordUsage', 'resumeRun', 'storeRepeat', 'deleteRun', 'foldRuns'])(
  'a crash at any write of %s leaves reports exact',
  async (name) => {
    let crashIndex = 0;
    for (let hasCrashed = true; hasCrashed; crashIndex++) {
      const deployment = createDeployment();
      await OPERATIONS.createRun(deployment, RUN_IDS[0], 1);
      await OPERATIONS.createRun(deployment, RUN_IDS[1], 1);
      await foldAllPendingRuns(deployment);
      if (name === 'foldRuns') await deployment.addLabel(RUN_IDS[0], 'benign');
      hasCrashed = await runOperation(deployment, { name, id: RUN_IDS[0], variant: 0, crashIndex });
      await expectExactReports(deployment);
    }
    expect(crashIndex).toBeGreaterThan(2);
  },
);

test('a fold that stalls at any write, while its run is relabelled, deleted and folded, changes nothing', async () => {
  let stallIndex = 0;
  for (let hasStalled = true; hasStalled; stallIndex++) {
    const deployment = createDeployment();
    await OPERATIONS.createRun(deployment, RUN_IDS[0], 1);
    const [stallSignal, releaseSignal] = [Promise.withResolvers(), Promise.withResolvers()];
    let writeCount = 0;
    const interceptWrite = async (applyWrite) => {
      if (writeCount++ >= stallIndex) {
        stallSignal.resolve(true);
        await releaseSignal.promise;
      }
      return applyWrite();
    };
    const stalledFoldPromise = foldAllPendingRuns(deployment.openProcess({ interceptWrite }));
    hasStalled = await Promise.race([stallSignal.promise, stalledFoldPromise.then(() => false)]);
    await deployment.addLabel(RUN_IDS[0], 'benign');
    await foldAllPendingRuns(deployment);
    await OPERATIONS.deleteRun(deployment, RUN_IDS[0]);
    await OPERATIONS.createRun(deployment, RUN_IDS[1], 1);
    releaseSignal.resolve();
    await stalledFoldPromise;
    await expectExactReports(deployment);
  }
  expect(stallIndex).toBeGreaterThan(20);
});

test('reports are exact however the writes of concurrent folds and operations interleave', async () => {
  const operationsArbitrary = fc.array(operationArbitrary, { minLength: 2, maxLength: 2 });
  const property = fc.asyncProperty(fc.scheduler(), operationsArbitrary, async (scheduler, operations) => {
    const deployment = createDeployment();
    for (const id of RUN_IDS) await OPERATIONS.createRun(deployment, id, 1);
    const interceptWrite = (applyWrite) => scheduler.schedule(Promise.resolve()).then(applyWrite);
    const tasks = [...operations, { name: 'foldRuns' }, { name: 'foldRuns' }].map(({ name, variant }, index) =>
      OPERATIONS[name](deployment.openProcess({ interceptWrite }), RUN_IDS[index], variant),
    );
    await scheduler.waitFor(Promise.all(tasks));
    await expectExactReports(deployment);
  });
  await fc.assert(property, { numRuns: 25, seed: 1 });
});

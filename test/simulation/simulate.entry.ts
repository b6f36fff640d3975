/**
 * Runs the job in the file `argv[2]`, and prints a report. It replaces the global timers, so it needs its own process.
 */
import { readFileSync } from 'node:fs';
import { computeHash } from '../../lib/core/util/hash.ts';
import { createSeededRandom, MINUTE_MS } from './clock.ts';
import { FAULTS } from './container.ts';
import { scenarios } from './scenarios.ts';
import { Simulation } from './simulation.ts';

/** No fault is injected after this time, so that the system can recover. */
const FAULT_WINDOW_MS = 12 * MINUTE_MS;
const MAX_FAILURES = 20;

const job = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const scenarioNames = job.scenarios ?? Object.keys(scenarios);
const report = {
  scheduleCount: 0,
  faultPointCount: 0,
  faults: {},
  writeCount: 0,
  statuses: {},
  failures: [],
  digest: '',
  tableCalls: [],
};

async function runSchedule(name, seed, selectFault) {
  if (report.failures.length >= (job.maxFailures ?? MAX_FAILURES)) return undefined;
  const tableCalls = job.tableCalls ? [] : undefined;
  const scenario = { ...scenarios[name], ...job.settings };
  const simulation = await new Simulation({
    scenario,
    manifests: job.manifests[name],
    seed,
    selectFault,
    tableCalls,
  }).run();
  const { faultPoints, faults, violations, writes } = simulation;
  report.scheduleCount++;
  report.faultPointCount += faultPoints.length;
  report.writeCount += writes.length;
  report.digest = computeHash(report.digest + faultPoints.join());
  if (tableCalls) report.tableCalls.push(tableCalls);
  const incrementCount = (counts, key) => Object.assign(counts, { [key]: (counts[key] ?? 0) + 1 });
  for (const fault of faults) incrementCount(report.faults, fault.split(' ')[0]);
  for (const { status } of simulation.listRuns()) incrementCount(report.statuses, status);
  const logs = simulation
    .listRuns()
    .map(({ created, records }) => `${created.agent}: ${records.map(({ type }) => type).join(' ')}`);
  if (violations.length > 0) report.failures.push({ scenario: name, seed, faults, violations, logs });
  return simulation;
}

/** Injects each of `faults`, one per schedule, at each `job.pointStride`-th point of the fault-free schedule. */
async function injectAtEveryPoint(name, faults) {
  const baseline = await runSchedule(name, 0, () => undefined);
  if (!baseline) return;
  const statuses = baseline.listRuns().map(({ status }) => status);
  const expectedStatuses = scenarios[name].expectedStatuses ?? statuses;
  if (statuses.join() !== expectedStatuses.join())
    report.failures.push({ scenario: name, violations: [`scenario: unexpected statuses ${statuses}`] });
  for (const fault of faults)
    for (let pointIndex = 0; pointIndex < baseline.faultPoints.length; pointIndex += job.pointStride ?? 1)
      await runSchedule(name, 0, (_label, { faultPoints }) => faultPoints.length === pointIndex && fault);
}

/** A fault raises the probability of the next one, since a second fault during recovery finds the most bugs. */
function createRandomInjector(seed) {
  const random = createSeededRandom(~seed);
  const faultProbability = 0.01 + 0.08 * random();
  const maxFaultCount = 1 + Math.floor(8 * random());
  const weightedFaults = [...FAULTS, 'kill', 'kill', 'kill', 'duplicate', 'abandon', 'fail'];
  let lastFaultIndex = -Infinity;
  return (label, { faults, clock, faultPoints }) => {
    const isRecovering = faultPoints.length - lastFaultIndex < 8 || label.startsWith('reconcile');
    if (
      faults.length >= maxFaultCount ||
      clock.now - clock.startedAt > FAULT_WINDOW_MS ||
      random() > (isRecovering ? 0.15 : faultProbability)
    )
      return undefined;
    lastFaultIndex = faultPoints.length;
    return weightedFaults[Math.floor(random() * weightedFaults.length)];
  };
}

/** Injects each of `targetedFaults`, such as `kill think after model`, in order, at the first point with its label. */
function createTargetedInjector(targetedFaults) {
  return (label, { faults }) => {
    const [fault, ...labelWords] = targetedFaults[faults.length]?.split(' ') ?? [];
    return label === labelWords.join(' ') && fault;
  };
}

async function main() {
  for (const name of job.faultsAtEveryPoint ? scenarioNames : [])
    await injectAtEveryPoint(name, job.faultsAtEveryPoint);
  const { firstSeed = 1, seedCount = 0, targetedFaults } = job;
  for (let seed = firstSeed; seed < firstSeed + seedCount; seed++)
    await runSchedule(
      scenarioNames[seed % scenarioNames.length],
      seed,
      targetedFaults ? createTargetedInjector(targetedFaults) : createRandomInjector(seed),
    );
  process.stdout.write(JSON.stringify(report));
}
main();

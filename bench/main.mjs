import { availableParallelism, cpus, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { JOBS as GROWTH_JOBS } from './groups/growth.mjs';
import { JOBS as INTERFACE_JOBS } from './groups/interfaces.mjs';
import { openHarness } from './harness/harness.mjs';
import { formatTable, TARGET_HEADER } from './harness/statistics.mjs';
import { REPOSITORY_ROOT } from './harness/workspace.mjs';

const GROUP_NAMES = [
  'alerts',
  'latency',
  'recorded',
  'tokens',
  'storage',
  'cold',
  'cpu',
  'orchestration',
  'cost',
  'interfaces',
  'growth',
];
const INTERFACE_JOB_NAMES = INTERFACE_JOBS.map(({ name }) => name);
const GROWTH_JOB_NAMES = GROWTH_JOBS.map(({ name }) => name);
const USAGE = `Usage: npm run bench -- [${GROUP_NAMES.join('|')}]... [options]

  --rounds <n>        samples of each timed metric, of which the median is shown (default: 9)
  --stepagent-only    measure Stepagent alone, against the competitors' metrics from the last run
  --only <name>       run only this job of its group; may be repeated
                      interfaces: ${INTERFACE_JOB_NAMES.join(', ')}
                      growth: ${GROWTH_JOB_NAMES.join(', ')}
  --trajectories <file>  recorded: replay these runs (JSON Lines, or .gz) instead of the public ones; may be repeated
  --all               measure every input, where a group measures a sample by default
  --profile <directory>  write a CPU profile of each Stepagent handler; this adds overhead
  --dist <directory>     the build to measure (default: dist)`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '9' },
    'stepagent-only': { type: 'boolean' },
    only: { type: 'string', multiple: true },
    trajectories: { type: 'string', multiple: true },
    all: { type: 'boolean' },
    profile: { type: 'string' },
    dist: { type: 'string', default: join(REPOSITORY_ROOT, 'dist') },
    help: { type: 'boolean' },
  },
});
const areNamesValid =
  positionals.every((name) => GROUP_NAMES.includes(name)) &&
  (values.only ?? []).every((name) => [...INTERFACE_JOB_NAMES, ...GROWTH_JOB_NAMES].includes(name));
if (values.help || !areNamesValid || !/^[1-9]\d*$/.test(values.rounds)) {
  console.error(USAGE);
  process.exit(values.help ? 0 : 2);
}

const harnessOptions = {
  isStepagentOnly: values['stepagent-only'],
  roundCount: Number(values.rounds),
  trajectoryFiles: values.trajectories?.map((file) => resolve(REPOSITORY_ROOT, file)),
  shouldMeasureAll: values.all,
  distDirectory: resolve(REPOSITORY_ROOT, values.dist),
  profileDirectory: values.profile && resolve(REPOSITORY_ROOT, values.profile),
};
const reports = [];
for (const name of positionals.length > 0 ? positionals : GROUP_NAMES) {
  console.error(`Measuring ${name}…`);
  const { measureGroup } = await import(`./groups/${name}.mjs`);
  // Each group has its own table, so that none measures the reconciliation of another's runs.
  const harness = await openHarness(harnessOptions);
  const report = await measureGroup(harness, values.only).catch((error) => {
    process.exitCode = 1;
    return { details: [`## ${name}`, `Failed: ${error.message}`] };
  });
  reports.push(report);
  await harness.close();
}

const targets = reports.flatMap((report) => report.targets ?? []);
const hardwareDescription = `${availableParallelism()} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB`;
const sections = [
  '# Benchmark',
  `Node ${process.version} on ${process.platform} ${process.arch}, ${hardwareDescription}. Times are medians of ${harnessOptions.roundCount}. ` +
    'Token counts come from a scripted model and simulated caching. AWS is simulated by loopback servers.',
  values['stepagent-only'] && "The competitors' metrics are from an earlier run, so the samples were not interleaved.",
  targets.length > 0 && formatTable(TARGET_HEADER, targets),
  ...reports.flatMap((report) => report.details),
];
console.log(sections.filter(Boolean).join('\n\n'));

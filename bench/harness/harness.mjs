import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { stopFunctions } from '../competitors.mjs';
import { startCloud } from './cloud.mjs';
import { startModel } from './model.mjs';
import { createWorkspace, REPOSITORY_ROOT } from './workspace.mjs';

/** Creates the workspace and starts the servers that the benchmark groups share. The harness exposes `groupOptions`. */
export async function openHarness({ distDirectory, isStepagentOnly, profileDirectory, ...groupOptions }) {
  const directory = await createWorkspace(distDirectory);
  const importModule = (path) => import(pathToFileURL(join(directory, path)));
  const product = await importModule('harness/product.mjs');
  const testing = await importModule('dist/testing.js');
  const [cloud, model] = await Promise.all([startCloud(product), startModel(testing)]);

  /** Returns metrics by competitor name. With `isStepagentOnly`, the peers' are those stored under `cacheKey`. */
  async function collectMetrics(cacheKey, competitors, measureCompetitors) {
    const file = join(REPOSITORY_ROOT, `bench/.cached-${cacheKey}-${process.version}.json`);
    const cachedMetrics = isStepagentOnly && existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : {};
    const measuredCompetitors = competitors.filter(({ name, isStepagent }) => isStepagent || !cachedMetrics[name]);
    const results = await measureCompetitors(measuredCompetitors);
    const entries = measuredCompetitors.map(({ name }, index) => [name, results[index]]);
    const metricsByName = { ...cachedMetrics, ...Object.fromEntries(entries) };
    writeFileSync(file, JSON.stringify(metricsByName));
    return metricsByName;
  }

  const harness = {
    directory,
    product,
    cloud,
    model,
    ...groupOptions,
    startModel: () => startModel(testing),
    compileModel: (id) =>
      product.compileAgent({ model: id, task: 'None' }, { directory, name: 'price' }).manifest.model,
    getNodeFlags: (name) =>
      profileDirectory ? ['--cpu-prof', '--cpu-prof-interval=200', `--cpu-prof-dir=${profileDirectory}/${name}`] : [],

    /** Returns metrics by competitor name. `measureDeployments` returns one result for each deployment. */
    compareCompetitors: (group, competitors, measureDeployments) =>
      collectMetrics(group, competitors, async (measuredCompetitors) => {
        const deployments = [];
        try {
          for (const competitor of measuredCompetitors)
            deployments.push({ ...competitor, ...(await competitor.deploy(harness)) });
          return await measureDeployments(deployments);
        } finally {
          await Promise.all(deployments.map(stopFunctions));
        }
      }),

    /** Like `compareCompetitors`, for metrics that are not times: `measureCompetitor` runs for all at once. */
    compareConcurrently: (cacheKey, competitors, measureCompetitor) =>
      collectMetrics(cacheKey, competitors, (measuredCompetitors) =>
        Promise.all(measuredCompetitors.map(measureCompetitor)),
      ),

    async close() {
      cloud.close();
      await model.close();
      rmSync(directory, { recursive: true, force: true });
    },
  };
  return harness;
}

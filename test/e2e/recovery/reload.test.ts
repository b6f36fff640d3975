import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, jest, test } from '@jest/globals';
import { LiveCatalog } from '../../../lib/runtime/local/catalog.ts';
import { Deployments } from '../../../lib/runtime/local/deployments.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';

const AGENT_DEFINITION = { model: MODEL, task: 'Go.' };

function createCatalog() {
  const directory = createTempDirectory({
    'helper.json': AGENT_DEFINITION,
    'helper.script.json': { replies: [{ text: 'Old.' }] },
  });
  const deployments = new Deployments(createTempDirectory());
  const catalog = new LiveCatalog(deployments, { directory, script: directory });
  const getModelUrl = (name) =>
    catalog
      .getCatalog()
      .get(name)
      .getScriptedUrl({ created: { input: { word: 'New' }, context: {} } });
  return { directory, deployments, catalog, getModelUrl };
}

async function fetchReplyText(url) {
  const body = JSON.stringify({ model: 'any', messages: [{ role: 'user', content: 'Hi.' }] });
  const response = await fetch(`${url}/v1/chat/completions`, { method: 'POST', body });
  return (await response.json()).choices[0].message.content;
}

test("a reload serves the edited script from the agent's existing server", async () => {
  const { directory, deployments, catalog, getModelUrl } = createCatalog();
  await catalog.load();
  const url = getModelUrl('helper');
  expect(await fetchReplyText(url)).toBe('Old.');
  writeFileSync(join(directory, 'helper.script.json'), JSON.stringify({ replies: [{ text: '{{input.word}}.' }] }));
  await catalog.reload();

  expect([getModelUrl('helper'), await fetchReplyText(url)]).toEqual([url, 'New.']);
  await deployments.close();
});

test('a scripted model that a reload starts during shutdown is closed', async () => {
  const { directory, deployments, catalog, getModelUrl } = createCatalog();
  const stopController = new AbortController();
  const loadStart = Promise.withResolvers();
  jest.spyOn(catalog, 'reload').mockImplementation(() => {
    loadStart.resolve();
    return LiveCatalog.prototype.reload.call(catalog);
  });
  catalog.watch(stopController.signal, () => {});
  writeFileSync(join(directory, 'helper.json'), JSON.stringify(AGENT_DEFINITION));
  await loadStart.promise;
  stopController.abort();
  await catalog.waitForReload();
  await deployments.close();

  await expect(fetchReplyText(getModelUrl('helper'))).rejects.toMatchObject({ cause: { code: 'ECONNREFUSED' } });
});

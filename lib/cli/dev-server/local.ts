import { relative } from 'node:path';
import type { Hono } from 'hono';
import { mount } from 'hono/mount';
import { createApi } from '../../api/app.ts';
import type { ConsoleTarget } from '../../api/contract/console.ts';
import type { InvalidDefinition } from '../../api/contract/invalid-definition.ts';
import { HttpError } from '../../api/http-error.ts';
import { createJsonResponse } from '../../api/json-response.ts';
import type { ApiOptions } from '../../api/options.ts';
import type { PlaygroundData } from '../../console/dev-types.ts';
import type { Catalog } from '../../engine/services.ts';
import { createToolTrials } from '../../runtime/local/tool-trial.ts';
import { createConsoleApp, rejectQueryParameters } from './app.ts';
import { buildBacktestCommand } from './backtest-command.ts';
import { loadSamples } from './samples.ts';

interface LocalConsoleOptions extends ApiOptions {
  listInvalidDefinitions(): InvalidDefinition[];
}

/** Creates the app that serves the console and the API for a directory of agents. */
export function createLocalConsole(token: string, { listInvalidDefinitions, ...options }: LocalConsoleOptions): Hono {
  const buildTrialCatalog = (): Catalog =>
    new Map([...options.getCatalog().values()].flatMap(createToolTrials).map((trial) => [trial.manifest.name, trial]));

  const app = createConsoleApp(token, '/console/*');
  app.get('/console/target', rejectQueryParameters, () => createJsonResponse({} satisfies ConsoleTarget));
  app.get('/console/invalid-definitions', rejectQueryParameters, () => createJsonResponse(listInvalidDefinitions()));
  app.get('/console/playground/:name', rejectQueryParameters, async ({ req }) => {
    const deployedDefinition = options.getCatalog().get(req.param('name'));
    if (!deployedDefinition) throw new HttpError(404, `There is no agent or workflow named ${req.param('name')}.`);
    const tools = createToolTrials(deployedDefinition)
      .flatMap(({ manifest }) => manifest.tools)
      .map(({ name, description, parameters }) => ({ name, description, parameters }));
    const { file, model, script, stage } = deployedDefinition.origin ?? { file: req.param('name') };
    const backtestCommand = buildBacktestCommand(relative('', file), {
      stage,
      model,
      script: script && relative('', script),
    });
    const samples = await loadSamples(deployedDefinition);
    return createJsonResponse({ samples, tools, backtestCommand } satisfies PlaygroundData);
  });
  // Tool trials use a separate API instance, so that the main API lists only what a deployed stack would.
  app.all('/console/trials/*', mount(createApi({ ...options, getCatalog: buildTrialCatalog }).fetch));
  const api = createApi(options);
  return app.all('*', ({ req }) => api.fetch(req.raw));
}

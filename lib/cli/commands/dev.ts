import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createTokenIdentityResolver } from '../../api/identity/token.ts';
import type { Json } from '../../core/util/json.ts';
import { reconcileOpenRuns } from '../../engine/lifecycle/reconcile.ts';
import { buildRunEvent } from '../../engine/lifecycle/run-event.ts';
import { type CatalogSource, LiveCatalog } from '../../runtime/local/catalog.ts';
import type { LocalRuntime } from '../../runtime/local/runtime.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { serveOnLoopback } from '../../runtime/local/server.ts';
import { deliverEvent } from '../../triggers/deliver.ts';
import { runSchedules } from '../../triggers/schedule.ts';
import { createLocalConsole } from '../dev-server/local.ts';
import { EXIT_CODES, UsageError } from '../exit.ts';
import { getStatusColor } from '../output/report.ts';
import { printStderr, printStdout } from '../output/terminal.ts';
import { resolvePathArgument } from '../paths.ts';
import { warnAboutMissingSecrets } from '../run-starter.ts';
import { describeStage } from '../stage.ts';
import { openRuntime, printLogEvent, type TargetOptions } from '../target.ts';

const RECONCILE_INTERVAL_MS = 1000;
const INVALID_FILE_MESSAGE =
  'An invalid file starts no run. Its open runs continue, and its triggers store failed runs that you can resume.';

interface DevOptions extends TargetOptions {
  port: number;
  model?: string;
  script?: string;
}

interface DevServerSettings {
  env: Environment;
  token: string;
  port: number;
  stopController: AbortController;
}

/** Serves the API and the console until SIGINT or SIGTERM. */
export async function startDevServer(
  env: Environment,
  directory: string | undefined,
  options: DevOptions,
): Promise<number> {
  const { stack, stage, model, script } = options;
  if (stack && (directory || model || script))
    throw new UsageError(
      '--stack uses the deployed definitions, so it cannot be combined with a directory, --model or --script.',
    );
  const token = env.STEPAGENT_TOKEN || randomBytes(24).toString('base64url');
  const stopController = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stopController.abort());
  const serverSettings = { env, token, stopController, port: options.port };
  await (stack
    ? serveStack(serverSettings, stack, stage)
    : serveDirectory(serverSettings, { directory: resolvePathArgument(directory), model, script, stage }));
  return EXIT_CODES.ok;
}

async function serveStack(
  { env, token, port, stopController }: DevServerSettings,
  stack: string,
  stage?: string,
): Promise<void> {
  const [{ getStackClientOptions }, { createStackConsole }] = await Promise.all([
    import('../stack.ts'),
    import('../dev-server/stack.ts'),
  ]);
  const app = createStackConsole(token, stack, await getStackClientOptions(env, stack, stage), stage);
  const url = await serveOnLoopback(app.fetch, port, stopController.signal);
  printStdout(['yellow', `Connected to the stack ${stack}. Runs and approvals use your AWS credentials.`]);
  printAddresses(env, url, token);
  if (!stopController.signal.aborted) await once(stopController.signal, 'abort');
}

/** Serves the agents in `source.directory`, as a deployed stack would. */
async function serveDirectory(
  { env, token, port, stopController }: DevServerSettings,
  source: CatalogSource,
): Promise<void> {
  const { directory, script, stage } = source;
  const stageOptions = { stage, definitionPath: directory };
  const runtime = await openRuntime(env, stageOptions, {
    isQueueingEnabled: true,
    async publishRunEvent(run) {
      printStderr(['dim', run.id], ` ${run.created.agent} `, [getStatusColor(run.status), run.status]);
      await deliverEvent(runtime, catalog.getCatalog(), buildRunEvent(run) as unknown as Json);
    },
  });
  const catalog = new LiveCatalog(runtime.deployments, source);
  const printCatalogWarnings = (): void => {
    const manifests = [...catalog.getCatalog().values()].map(({ manifest }) => manifest);
    const isDryRun = manifests.some(({ dryRun }) => dryRun);
    for (const line of describeStage(stage, isDryRun, manifests)) printStdout(['yellow', line]);
    for (const [name, { manifest }] of catalog.getCatalog()) {
      const requirements = [...manifest.tools, ...(manifest.triggers ?? [])].flatMap((consumer) => consumer.needs);
      warnAboutMissingSecrets(env, [{ name, needs: requirements }]);
    }
  };
  try {
    await catalog.load();
    catalog.watch(stopController.signal, (error) => {
      const messages = new Set((error ? [error] : catalog.listInvalidDefinitions()).map(({ message }) => message));
      printStderr(messages.size > 0 ? ['red', [...messages, INVALID_FILE_MESSAGE].join('\n')] : ['dim', 'Reloaded.']);
      if (messages.size === 0) printCatalogWarnings();
    });
    const app = createLocalConsole(token, {
      services: runtime,
      getCatalog: catalog.getCatalog,
      readSecret: runtime.getSecret,
      identifyCaller: createTokenIdentityResolver(token),
      listInvalidDefinitions: catalog.listInvalidDefinitions,
    });
    const handleRequest = async (request: Request): Promise<Response> => {
      await catalog.waitForReload();
      return app.fetch(request);
    };
    runtime.apiUrl = await serveOnLoopback(handleRequest, port, stopController.signal);
    runtime.consoleUrl = `${runtime.apiUrl}/`;
    printStdout(`Serving ${[...catalog.getCatalog().keys()].join(', ')}`);
    if (script) printStdout(['yellow', `Scripted model: the replies come from ${script}. No real model is called.`]);
    printCatalogWarnings();
    printAddresses(env, runtime.apiUrl, token);

    const stopSchedules = runSchedules(runtime, catalog.getCatalog);
    await runReconciliationLoop(runtime, stopController.signal).finally(stopSchedules);
    printStderr(['dim', 'Stopping. Waiting for writes in progress. Unfinished runs resume at the next start.']);
  } finally {
    stopController.abort();
    await catalog.waitForReload();
    await runtime.close();
  }
}

/** `STEPAGENT_TOKEN` may outlive this process, so it is never printed, and the console prompts for it. */
function printAddresses(env: Environment, url: string, token: string): void {
  printStdout(`Console: ${url}/${env.STEPAGENT_TOKEN ? '' : `#token=${token}`}`);
  printStdout(`API:     ${url}`);
  printStdout(`Token:   ${env.STEPAGENT_TOKEN ? 'the value of STEPAGENT_TOKEN' : token}`);
}

/**
 * Emulates the stack's scheduled reconciliation and wait timeouts. The interval is proportional to the duration of a
 * pass, so that reconciling a long queue does not starve the runs.
 */
async function runReconciliationLoop(runtime: LocalRuntime, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const startedAt = Date.now();
    await reconcileOpenRuns(runtime, runtime.recoverRun, signal).catch((error: Error) =>
      printLogEvent('sweep failed', { error: error.message }, 'warn'),
    );
    await sleep(Math.max(RECONCILE_INTERVAL_MS, 10 * (Date.now() - startedAt)), undefined, { signal }).catch(() => {});
  }
}

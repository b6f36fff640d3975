import { lookup } from 'node:dns';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { parseJson } from '../../core/util/json.ts';
import { buildRunEvent } from '../../engine/lifecycle/run-event.ts';
import type { Catalog, DeployedDefinition, LifecycleServices, Services } from '../../engine/services.ts';
import { createSdkTableClient } from '../../io/storage/sdk-table-client.ts';
import { Table } from '../../io/storage/table.ts';
import { createStores } from '../../runs/stores.ts';
import { publishMetrics } from '../../telemetry/publish-metrics.ts';
import { getDeploymentName } from './arns.ts';
import { createClientConfig } from './client-config.ts';
import { createLambdaFunctions } from './functions.ts';
import { type AgentSettings, MANIFESTS_FILE, type StackSettings } from './settings.ts';

/** Most invocations need only DynamoDB, so every other client is loaded on first use. */
export function createAwsLifecycleServices(settings: StackSettings, log: LifecycleServices['log']): LifecycleServices {
  const getBlobs = createLazyGetter(async () => (await import('./blobs.ts')).createS3Blobs(settings.STEPAGENT_BUCKET));
  const getExecutions = createLazyGetter(async () =>
    (await import('./executions.ts')).createStepFunctionsExecutions(settings.STEPAGENT_MACHINE_PREFIX),
  );
  const getPublisher = createLazyGetter(async () => (await import('./events.ts')).createEventPublisher());
  const { STEPAGENT_LAYER: layer } = settings as Partial<AgentSettings>;
  const getCatalog = createLazyGetter(() => (layer ? readLayerCatalog(layer) : undefined));
  const table = new Table(createSdkTableClient(new DynamoDBClient(createClientConfig())), settings.STEPAGENT_TABLE);
  const name = getDeploymentName(settings.STEPAGENT_MACHINE_PREFIX);
  const getSlackUpdateStarter = createLazyGetter(async () =>
    (await import('./slack-updates.ts')).createSlackUpdateStarter(name),
  );
  return {
    log,
    deployment: { name, peers: settings.STEPAGENT_PEER_DEPLOYMENTS?.split(',') ?? [] },
    isQueueingEnabled: true,
    consoleUrl: settings.STEPAGENT_CONSOLE_URL,
    publishRunEvent: async (run) => (await getPublisher())(buildRunEvent(run, name)),
    startSlackUpdate: async (agent, request) => (await getSlackUpdateStarter())(agent, request),
    publishMetrics: (run) => publishMetrics(table, run, name),
    ...createStores(
      table,
      {
        put: async (key, content) => (await getBlobs()).put(key, content),
        get: async (key) => (await getBlobs()).get(key),
        deleteAll: async (prefix) => (await getBlobs()).deleteAll(prefix),
      },
      Date.now,
      async ({ agent }) => getCatalog()?.get(agent)?.manifest.redact,
    ),
    executions: {
      start: async (run) => (await getExecutions()).start(run),
      getState: async (run) => (await getExecutions()).getState(run),
      resumeExecution: async (run, token) => (await getExecutions()).resumeExecution(run, token),
    },
  };
}

export function createAwsServices(settings: AgentSettings, log: LifecycleServices['log']): Services {
  const catalog = readLayerCatalog(settings.STEPAGENT_LAYER);
  return {
    ...createAwsLifecycleServices(settings, log),
    lookup,
    apiUrl: settings.STEPAGENT_API_URL,
    functions: createLambdaFunctions(settings.STEPAGENT_FUNCTION_PREFIX),
    getSecret: createAwsSecretReader(),
    getAssetPath: (hash) => join(settings.STEPAGENT_LAYER, hash),
    async getDeployedDefinition<M extends Manifest>({ agent }: { agent: string }) {
      if (!catalog.has(agent)) throw new Error(`This function's layer has no manifest named ${agent}.`);
      return catalog.get(agent) as DeployedDefinition<M>;
    },
  };
}

export function createAwsSecretReader(): Services['getSecret'] {
  const getReader = createLazyGetter(async () => (await import('./secrets.ts')).createSecretsManagerReader());
  return async (name) => (await getReader())(name);
}

/** Reads the manifests that were deployed in this function's layer. */
export function readLayerCatalog(directory: string): Catalog {
  const manifests: Manifest[] = parseJson(readFileSync(join(directory, MANIFESTS_FILE), 'utf8'));
  return new Map(manifests.map((manifest) => [manifest.name, { manifest }]));
}

function createLazyGetter<T>(createValue: () => T): () => T {
  let value: T | undefined;
  return () => {
    value ??= createValue();
    return value;
  };
}

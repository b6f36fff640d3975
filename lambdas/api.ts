import { join } from 'node:path';
import { streamHandle } from '@hono/aws-lambda';
import type { Handler } from 'aws-lambda';
import type { Hono } from 'hono';
import { createApi } from '../lib/api/app.ts';
import { resolveIamIdentity } from '../lib/api/identity/iam.ts';
import type { ApiOptions } from '../lib/api/options.ts';
import { type ApiSettings, CONSOLE_LAYER_DIRECTORY, type JwtAuth } from '../lib/api/settings.ts';
import { BackgroundTasks } from '../lib/core/util/background-tasks.ts';
import { parseJson } from '../lib/core/util/json.ts';
import { getMode } from '../lib/runs/log/run.ts';
import { buildExecutionArn } from '../lib/runtime/aws/arns.ts';
import { createAwsSecretReader, readLayerCatalog } from '../lib/runtime/aws/services.ts';
import { createLifecycleServices, settings } from './shared/handler.ts';

const { STEPAGENT_AUTH, STEPAGENT_CONSOLE } = settings as ApiSettings;
const auth: JwtAuth | undefined = STEPAGENT_AUTH ? parseJson(STEPAGENT_AUTH) : undefined;
const catalog = readLayerCatalog(settings.STEPAGENT_LAYER);
const backgroundTasks = new BackgroundTasks();

const apiOptions: ApiOptions = {
  services: createLifecycleServices(),
  getCatalog: () => catalog,
  readSecret: createAwsSecretReader(),
  identifyCaller: auth
    ? (await import('../lib/api/identity/jwt.ts')).createJwtIdentityResolver(auth.jwt)
    : resolveIamIdentity,
  getExecutionArn: (run) =>
    getMode(run) === 'express' ? undefined : buildExecutionArn(settings.STEPAGENT_MACHINE_PREFIX, run),
  runAfterResponse: (task) => backgroundTasks.addTask(task),
  corsOrigins: auth?.corsOrigins,
  createUploadUrl: async (blobKey, byteCount) =>
    (await import('../lib/runtime/aws/blobs.ts')).presignUpload(settings.STEPAGENT_BUCKET, blobKey, byteCount),
};

async function createApp(): Promise<Hono> {
  if (!STEPAGENT_CONSOLE) return createApi(apiOptions);
  const { createHostedConsole } = await import('../lib/api/console/hosted.ts');
  const directory = join(settings.STEPAGENT_LAYER, CONSOLE_LAYER_DIRECTORY);
  return createHostedConsole(apiOptions, parseJson(STEPAGENT_CONSOLE), directory);
}

const streamResponse: Handler = streamHandle(await createApp());

/**
 * A streaming function runs until its handler returns, even after its response has ended. A proxy keeps the properties
 * that mark `streamResponse` as a streaming handler.
 */
export const handler: Handler = new Proxy(streamResponse, {
  apply: (handleEvent, _this, args: Parameters<Handler>) =>
    Promise.resolve(handleEvent(...args)).finally(() => backgroundTasks.waitForTasks()),
});

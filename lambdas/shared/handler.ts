import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import { toRawJson } from '../../lib/core/util/json.ts';
import type { LifecycleServices, Services } from '../../lib/engine/services.ts';
import { createAwsLifecycleServices, createAwsServices } from '../../lib/runtime/aws/services.ts';
import type { AgentSettings } from '../../lib/runtime/aws/settings.ts';

export type Handler<Event, Result> = (event: Event, context: Context) => Promise<Result>;

export const settings = process.env as unknown as AgentSettings;
/** Lambda's JSON log format adds the time, the level and the request id. */
export const writeLog: LifecycleServices['log'] = (event, fields, level = 'info') =>
  console[level](toRawJson({ event, ...fields }));

/** Creates the services of the functions that all agents share. */
export function createLifecycleServices(): LifecycleServices {
  return createAwsLifecycleServices(settings, writeLog);
}

/** Wraps `handleEvent`, so that it fails with a descriptive error 3 s before the function's timeout. */
export function createLambdaHandler<Event, Result>(
  handleEvent: (event: Event) => Promise<Result>,
): Handler<Event, Result> {
  // The runtime serializes the result with `JSON.stringify`.
  return middy<Event, Result>({ timeoutEarlyInMillis: 3000 }).handler(async (event) =>
    toRawJson(await handleEvent(event as Event)),
  );
}

/** Creates the handler of a Task state in one agent's state machine. */
export function createStateHandler<Event, Result>(
  handleEvent: (services: Services, event: Event) => Promise<Result>,
): Handler<Event, Result> {
  const services = createAwsServices(settings, writeLog);
  return createLambdaHandler((event) => handleEvent(services, event));
}

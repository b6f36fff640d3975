import type { Context } from 'hono';
import type { JsonObject } from '../core/util/json.ts';
import type { Catalog, LifecycleServices } from '../engine/services.ts';
import type { Run } from '../runs/log/run.ts';
import type { Permission } from './contract/routes.ts';

export interface CallerIdentity {
  /** The owner id of the caller's runs, sessions, files and memories. */
  caller: string;
  /** Recorded in `by` when the caller decides a call, or cancels or resumes a run. */
  name: string;
  permissions: readonly Permission[];
  /** If set, the context of the caller's runs. A request may then not supply a context. */
  context?: JsonObject;
}

export type IdentityResolver = (request: Context) => CallerIdentity | undefined | Promise<CallerIdentity | undefined>;

export interface ApiOptions {
  services: LifecycleServices;
  getCatalog(): Catalog;
  /** Reads the secrets that verify webhooks and Slack's clicks. */
  readSecret(name: string): Promise<string>;
  identifyCaller: IdentityResolver;
  /** The web origins whose pages may call the API. */
  corsOrigins?: string[];
  /** Returns a URL that accepts a PUT of exactly `byteCount` bytes. If unset, all uploads go through the API. */
  createUploadUrl?(blobKey: string, byteCount: number): Promise<string>;
  getExecutionArn?(run: Run): string | undefined;
  /** Keeps the process running until `task` settles. Lambda would freeze it after the response. */
  runAfterResponse?(task: Promise<unknown>): void;
  /** Maximum duration of a wait or a stream connection. Defaults to `MAX_WAIT_SECONDS`. */
  maxWaitMs?: number;
}

/** The API's options, with one request and its authenticated caller. */
export interface RequestContext extends ApiOptions {
  honoContext: Context;
  identity: CallerIdentity;
  maxWaitMs: number;
}

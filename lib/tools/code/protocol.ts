import type { Json, JsonObject } from '../../core/util/json.ts';

// The request and response types between the runner and the JavaScript and Python wrappers.

export type CodeEvent = {
  args: JsonObject;
  context: { runId: string; callId: string; context: Json; alert: Json; incident: Json };
  env: Record<string, string>;
  /** A regular expression for the values to mask in the log. */
  logPattern?: string;
  /** The names in `env` that contain secrets. Required by release 0.1.0 wrappers, which run during an upgrade. */
  secrets: string[];
};

export type CodeResponse =
  | { result: Json }
  /** The handler threw, or its module failed to load. */
  | { error: string }
  /** The handler completed, but its result cannot be returned. `undelivered` is the reason. */
  | { undelivered: string };

// The responses of the console routes that `stepagent dev` serves in addition to the API.

import type { ToolSpec } from '../core/manifest/tool.ts';
import type { Json, JsonObject } from '../core/util/json.ts';

export interface SampleInput {
  label: string;
  input: Json;
  context: JsonObject;
}

/** Data that is read from an agent's source files. The lists are empty for a deployed stack. */
export interface PlaygroundData {
  samples: SampleInput[];
  /** The tools that can be called individually in a trial. */
  tools: ToolSpec[];
  /** The shell command that backtests the agent on the runs that this console shows. Unset in the hosted console. */
  backtestCommand?: string;
}

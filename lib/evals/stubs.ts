import type { Tool } from '../core/manifest/tool.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import { replaceMasksWithText } from '../core/masking/masks.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import { type Json, type JsonObject, parseJson, stringifyJson } from '../core/util/json.ts';
import { truncateText } from '../core/util/text.ts';
import { MODEL_MESSAGES } from '../engine/model-messages.ts';
import { omitFixedArguments } from '../engine/policy/deployed-tools.ts';
import { loadRunner } from '../engine/tool-calls/tool-context.ts';
import { type DiscoveredTool, ToolError, type ToolRunner } from '../tools/tool-runner.ts';
import { matchesExpectedValue, selectEntriesByArgs, takeNextUnusedEntry } from './match.ts';
import { readDataOrText } from './read-file.ts';
import { type TestCase, type ToolStub, toArray } from './schema.ts';
import { resolveSiblingPath } from './test-files.ts';

/** Runners that read only the run's own data, and so work offline. */
const SELF_CONTAINED_RUNNERS = [
  'analyse_tool_result',
  'calculator',
  'input_lookup',
  'run_code',
  'save_summary_and_end_chat',
];

/** Intercepts every tool call of one case's runs, so that no write is executed. */
export class ToolStubs {
  /** One message for each call that has no stub. */
  readonly missingStubMessages: string[] = [];
  readonly #case: TestCase;
  readonly #file: string;
  readonly #isLive: boolean;
  readonly #onRecordingEnd: (() => Promise<void>) | undefined;
  readonly #usedStubs = new Set<ToolStub>();
  readonly #argsByCall = new Map<string, JsonObject>();

  constructor(testCase: TestCase, file: string, isLive: boolean, onRecordingEnd?: () => Promise<void>) {
    this.#onRecordingEnd = onRecordingEnd;
    this.#case = testCase;
    this.#file = file;
    this.#isLive = isLive;
  }

  /** Returns the arguments of a call, including `fixed` values, or undefined if the call never ran. */
  getCallArgs(runId: string, callId: string): JsonObject | undefined {
    return this.#argsByCall.get(`${runId} ${callId}`);
  }

  createRunner(manifest: Manifest, tool: Tool): ToolRunner {
    const { tools = {}, recording, backtest: isBacktest, offline = recording !== undefined } = this.#case;
    const loadRealRunner = (): Promise<ToolRunner> => loadRunner({ manifest }, tool);
    const isSelfContained = tool.effect === 'read' && SELF_CONTAINED_RUNNERS.includes(tool.runner);
    // A self-contained call may name an earlier call by its id, which changes with the order of a backtest's calls.
    const isStubbed = Object.hasOwn(tools, tool.name) && !(isBacktest && isSelfContained);
    const stubs = isStubbed ? toArray(tools[tool.name]) : [];
    const canRunUnstubbed = isSelfContained || (tool.effect === 'read' && !offline && stubs.length === 0);
    return {
      // A live model needs the MCP server's actual descriptions and schemas.
      discoverTools: async (config, context) =>
        offline && !this.#isLive
          ? { tools: this.#listOfflineTools(tool) }
          : ((await (await loadRealRunner()).discoverTools?.(config, context)) ?? { tools: [] }),
      run: async (config, args, context) => {
        this.#argsByCall.set(`${context.runId} ${context.callId}`, args);
        const stub = takeNextUnusedEntry(
          selectEntriesByArgs(stubs, (expectedArgs) =>
            recording ? isSameCall(tool, expectedArgs, args) : matchesExpectedValue(expectedArgs, args),
          ),
          this.#usedStubs,
        );
        if (stub?.responseMetadata) context.recordResponseMetadata(stub.responseMetadata);
        if (stub) return this.#getStubResult(stub);
        return canRunUnstubbed
          ? (await loadRealRunner()).run(config, args, context)
          : this.#handleMissingStub(manifest, tool, args);
      },
    };
  }

  #getStubResult({ output = null, file, error, unknown: unknownOutcomeMessage }: ToolStub): Json {
    if (error) throw new ToolError(error);
    if (unknownOutcomeMessage) throw new Error(unknownOutcomeMessage);
    return file ? readDataOrText(resolveSiblingPath(this.#file, file)) : output;
  }

  async #handleMissingStub({ kind }: Manifest, { name, effect }: Tool, args: JsonObject): Promise<Json> {
    // A live model can continue without the result, but a workflow step cannot.
    if (this.#onRecordingEnd && (!this.#isLive || kind === 'workflow')) return this.#onRecordingEnd().then(() => null);
    const reason = this.#case.recording ? 'was not recorded' : 'has no stub';
    this.missingStubMessages.push(
      `The ${effect} ${name} ${truncateText(stringifyJson(args), 300)} ${reason}, and was not executed.`,
    );
    if (effect === 'write' && !this.#case.backtest) return MODEL_MESSAGES.dryRun;
    throw new ToolError('There is no result for these arguments.');
  }

  /**
   * Lists the tools of `server` that the test case references, for offline discovery.
   * A tool with an `approvals` entry has effect `write`.
   */
  #listOfflineTools(server: Tool): DiscoveredTool[] {
    const { tools, approvals = {} } = this.#case;
    return Object.keys({ ...tools, ...approvals })
      .filter((name) => name.startsWith(`${server.name}_`))
      .map((name) => ({
        name,
        description: name,
        parameters: { type: 'object' },
        effect: Object.hasOwn(approvals, name) ? 'write' : 'read',
        config: {},
      }));
  }
}

function isSameCall(tool: Tool, recordedArgs: Json, args: JsonObject): boolean {
  // An exported test case has placeholder text instead of each masked value.
  const hashArguments = (callArgs: JsonObject): string =>
    computeFingerprint(parseJson(replaceMasksWithText(stringifyJson(omitFixedArguments(tool, callArgs)))));
  return hashArguments(recordedArgs as JsonObject) === hashArguments(args);
}

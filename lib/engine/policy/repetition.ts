import type { ManifestBase } from '../../core/manifest/agent.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { isObject, stringifyJson } from '../../core/util/json.ts';
import type { CallResult, ToolSnapshot } from '../../runs/log/records.ts';
import { findCompaction, getAgentSnapshot, listCurrentTurns, type Run, type RunCall } from '../../runs/log/run.ts';
import { omitFixedArguments } from './deployed-tools.ts';

const MAX_IDENTICAL_CALLS = 2;

type ToolCallRequest = Pick<RunCall, 'tool' | 'input'>;

interface CallHistoryEntry {
  call: RunCall;
  /** Equal for calls of one tool with the same arguments. */
  key: string;
  /** Whether it is a write that was not rejected: it ran, may have run, or was sent for approval. */
  isAcceptedWrite: boolean;
  /** Whether a repeated call may have a different result from this call onward. */
  isChange: boolean;
}

/** Detects calls in one reply that repeat a call made since the last user message, with no change in between. */
export class RepetitionDetector {
  readonly #run: Run;
  readonly #manifest: ManifestBase;
  readonly #earlierCalls: CallHistoryEntry[];
  readonly #compactedCallCount: number;
  readonly #replyKeys: string[] = [];

  constructor(run: Run, manifest: ManifestBase) {
    this.#run = run;
    this.#manifest = manifest;
    this.#earlierCalls = this.#listEarlierCalls();
    const compactedTurns = run.turns.slice(0, findCompaction(run)?.precedingTurnCount ?? 0);
    this.#compactedCallCount = listCurrentTurns({ ...run, turns: compactedTurns }).flatMap(({ calls }) => calls).length;
  }

  /**
   * Must be called for each request of the reply, in order. `warn` rejects `request`, and `stop` also ends the run.
   * `isAfterWrite` is true if the reply has an accepted write before `request`.
   */
  checkRequest(request: ToolCallRequest, isAfterWrite: boolean): 'warn' | 'stop' | undefined {
    const key = this.#computeKey(request);
    const duplicateCount = this.#replyKeys.filter((replyKey) => replyKey === key).length;
    this.#replyKeys.push(key);
    // The model no longer sees the results that precede a compaction, so reading one again is not a loop.
    const changeIndex = isAfterWrite
      ? Infinity
      : Math.max(
          this.#earlierCalls.findLastIndex(({ isChange }) => isChange),
          this.#compactedCallCount,
        );
    const sameCalls = this.#earlierCalls.flatMap((entry, index) => (entry.key === key ? { ...entry, index } : []));
    // A change does not reset the count of an accepted write, because two alternating writes are also a loop.
    const identicalCalls = sameCalls.some(({ isAcceptedWrite }) => isAcceptedWrite)
      ? sameCalls
      : sameCalls.filter(({ call, index }) => index >= changeIndex && call.attempt === this.#run.attempt);
    if (identicalCalls.at(-1)?.call.refusal?.code === 'repeated_call') return 'stop';
    return identicalCalls.length + duplicateCount >= MAX_IDENTICAL_CALLS ? 'warn' : undefined;
  }

  #listEarlierCalls(): CallHistoryEntry[] {
    const lastResultHashes = new Map<string, string>();
    return listCurrentTurns(this.#run)
      .flatMap(({ calls }) => calls)
      .map((call) => {
        const { refusal: rejection, result } = call;
        const key = this.#computeKey(call);
        if (rejection) return { call, key, isAcceptedWrite: false, isChange: false };
        if (this.#findSnapshotTool(call)?.effect === 'write') {
          const isAcceptedWrite = result?.status !== 'error';
          return { call, key, isAcceptedWrite, isChange: isAcceptedWrite };
        }
        // A read whose result differs from its previous result is polling, not repetition.
        const resultHash = computeResultHash(result);
        const isChange = (lastResultHashes.get(key) ?? resultHash) !== resultHash;
        lastResultHashes.set(key, resultHash);
        return { call, key, isAcceptedWrite: false, isChange };
      });
  }

  #computeKey(request: ToolCallRequest): string {
    const source = this.#findSnapshotTool(request)?.source;
    const tool = this.#manifest.tools.find(({ name }) => name === source);
    const { input } = request;
    return computeFingerprint([request.tool, tool && isObject(input) ? omitFixedArguments(tool, input) : input]);
  }

  #findSnapshotTool({ tool }: ToolCallRequest): ToolSnapshot | undefined {
    return getAgentSnapshot(this.#run).tools.find(({ name }) => name === tool);
  }
}

/** A saved file has a new id each time, so it is compared by its text, or else by its name, type and size. */
function computeResultHash({
  whole: fullOutputBlob,
  output = null,
  files = [],
  documents = {},
}: Partial<CallResult> = {}): string {
  const content =
    fullOutputBlob?.blob ?? files.reduce((json, file) => json.replaceAll(file, ''), stringifyJson(output));
  return computeFingerprint([content, Object.values(documents).map(({ blob: blobKey }) => blobKey)]);
}

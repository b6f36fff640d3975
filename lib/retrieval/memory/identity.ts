import type { LongTermMemory } from '../../core/manifest/memory.ts';
import type { TemplateScope } from '../../core/manifest/template.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { buildMemoryNamespace } from '../../io/storage/keys.ts';
import { findKeyPart } from '../../runs/key-parts.ts';

export interface MemoryOwner {
  agent: string;
  caller: string;
  scripted?: boolean;
}

/**
 * Returns the namespace `key` for the agent, caller and scope. If a `scope` reference has no value, returns
 * `{ lacking }`, which contains that reference.
 */
export function getMemoryNamespace(
  { scope = [], acrossCallers: isSharedAcrossCallers }: LongTermMemory,
  { agent, caller, scripted: isScripted }: MemoryOwner,
  values: TemplateScope,
  findPart: typeof findKeyPart = findKeyPart,
): { key: string } | { lacking: string } {
  const parts = scope.map((part) => (typeof part === 'string' ? part.trim() : findPart(part, values)?.trim()));
  const missingReference = scope[parts.indexOf(undefined)];
  if (typeof missingReference === 'object') return { lacking: missingReference.written };
  // The parts are hashed as an array, so that ["a-b", "c"] differs from ["a", "b-c"].
  const identity = [agent, isSharedAcrossCallers ? null : caller, Boolean(isScripted), parts.filter(Boolean)];
  return { key: buildMemoryNamespace(identity) };
}

/**
 * The id of a run's summary or, with `callId`, of the note that the call saves. It is short because the model reads it.
 */
export function computeMemoryId(uniqueRunId: string, callId?: string): string {
  return computeFingerprint([uniqueRunId, callId]).slice(0, 12);
}

import type { AgentManifest } from '../../../core/manifest/agent.ts';
import type { Reference, TemplateScope, TextTemplate } from '../../../core/manifest/template.ts';
import { resolveReference } from '../../../core/templates/render.ts';
import { computeFingerprint } from '../../../core/util/hash.ts';
import { stringifyJson } from '../../../core/util/json.ts';
import { toKeyPart } from '../../key-parts.ts';
import type { RunCreatedRecord } from '../../log/records.ts';
import { toTemplateScope } from '../../log/run.ts';
import { isUnresolvedTenant } from '../../tenants/tenant-key.ts';

type KeyedRun = Pick<
  RunCreatedRecord,
  | 'input'
  | 'context'
  | 'alert'
  | 'agent'
  | 'parent'
  | 'caller'
  | 'readsSharedFeedback'
  | 'keys'
  | 'origin'
  | 'dryRun'
  | 'scripted'
> & { step?: ParentStep };

/** The workflow step that starts a child run. */
export interface ParentStep {
  id: string;
  isInLoop: boolean;
}

/**
 * Hashes the values of `template` together with the scope in which `maskedRun` may share verdicts. Each value is hashed
 * separately, so that no concatenation is ambiguous. Returns undefined without an alert, or if a value is unusable.
 */
export function computeReuseKey(template: TextTemplate, maskedRun: KeyedRun): string | undefined {
  const { alert, agent, parent, caller, readsSharedFeedback, keys, origin, dryRun, scripted, step, input } = maskedRun;
  if (!alert || isUnresolvedTenant(keys?.tenant)) return undefined;
  const scope = toTemplateScope(maskedRun);
  const parts = template.map((part) => (typeof part === 'string' ? part : findKeyValues(part, scope)));
  // All the children of a workflow have its alert, so only the input distinguishes the items of a loop.
  if (step?.isInLoop) parts.push(toKeyPart(stringifyJson(input)));
  if (parts.includes(undefined)) return undefined;
  return computeFingerprint([
    [agent, parent?.workflow, step?.id, keys?.tenant, readsSharedFeedback ? null : caller],
    [origin?.stage, Boolean(dryRun), Boolean(scripted)],
    parts,
  ]);
}

/** Hashes the parts of a definition that determine the meaning and the format of a stored answer. */
export function computeAnswerFingerprint({ system, task, output, verdict, redact }: AgentManifest): string {
  return computeFingerprint([system, task, output, verdict, redact]);
}

/** Returns the expression of `reference` and its sorted values, unless one is missing, blank, masked or an object. */
function findKeyValues(reference: Reference, scope: TemplateScope): string[] | undefined {
  try {
    const values = [resolveReference(reference, scope)].flat().map(toKeyPart);
    const isUsable = values.length > 0 && values.every((value) => value !== undefined);
    return isUsable ? [reference.expression, ...values.toSorted()] : undefined;
  } catch {
    // A missing value, or a function that rejects its argument, must not prevent the alert from being stored and assessed.
    return undefined;
  }
}

import type { AgentManifest } from '../../core/manifest/agent.ts';
import { MAX_PREFETCH_CALLS, type PrefetchEntry } from '../../core/manifest/prefetch.ts';
import { QUERY_ARGUMENT, splitQuery } from '../../core/manifest/result-query.ts';
import type { Template, TemplateScope } from '../../core/manifest/template.ts';
import { buildMaskedView } from '../../core/masking/view.ts';
import { UnsafeValueError } from '../../core/templates/embed.ts';
import { findValue, listTemplateReferences, renderValue } from '../../core/templates/render.ts';
import { getArgumentRenderer } from '../../core/templates/render-arguments.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import type { Json } from '../../core/util/json.ts';
import type { AgentSnapshotRecord, PrefetchedCall, PrefetchPlan } from '../../runs/log/records.ts';
import { listOpenCalls, type Run, toTemplateScope } from '../../runs/log/run.ts';
import { getMasker, getUnmaskedRun } from '../../runs/masking/views.ts';
import type { Stores } from '../../runs/stores.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { RetryableError } from '../lifecycle/retryable-error.ts';
import { authorizeCall, rejectCall } from '../policy/authorize-call.ts';
import { type DeployedTool, findDeployedTool } from '../policy/deployed-tools.ts';
import { bindFilters, renderMaskedInput, renderMaskedValue } from '../policy/masked-rendering.ts';
import { bindOutboundReferences } from '../policy/outbound-references.ts';
import type { Services } from '../services.ts';
import { claimAndRunCall } from '../tool-calls/claim-and-run.ts';

const REJECTION_MESSAGES = {
  missingTool: 'Not run: this run has no such tool.',
  write: 'Not run: this tool may change data, so it cannot be prefetched.',
  approval: 'Not run: this call needs an approval, so it cannot be prefetched.',
  query: `Not run: a reference cannot add ${QUERY_ARGUMENT} to a prefetched call.`,
};

interface TemplateScopes {
  scope: TemplateScope;
  maskedScope: TemplateScope;
}

/** One call of an entry. `callIndex` is the number of calls of that entry that precede it. */
interface PrefetchRequest extends TemplateScopes {
  entry: PrefetchEntry;
  callIndex: number;
}

/** Renders and authorizes the calls of `manifest.prefetch`. `run` has not recorded `agentSnapshot` yet. */
export async function planPrefetch(
  stores: Stores,
  run: Run,
  manifest: AgentManifest,
  agentSnapshot: AgentSnapshotRecord,
): Promise<PrefetchPlan> {
  const scopes = { scope: toTemplateScope(getUnmaskedRun(run).created), maskedScope: toTemplateScope(run.created) };
  const notes = new Set<string>();
  const requests = listRequests(run, manifest.prefetch ?? [], scopes, notes);
  // Calls are selected from the entries round-robin, so that a long list cannot displace a later entry.
  const omittedRequests = new Set(
    requests.toSorted((left, right) => left.callIndex - right.callIndex).slice(MAX_PREFETCH_CALLS),
  );
  for (const [{ tool, forEach }, entryRequests] of Map.groupBy(omittedRequests, ({ entry }) => entry)) {
    const list = forEach && 'text' in forEach ? listTemplateReferences(forEach)[0]?.written : 'its list';
    notes.add(
      `${tool} was not called for the last ${entryRequests.length} of the items in ${list}: ` +
        `at most ${MAX_PREFETCH_CALLS} calls are prefetched.`,
    );
  }
  const calls = await Array.fromAsync(
    requests.filter((request) => !omittedRequests.has(request)),
    (request) => {
      const tool = findDeployedTool({ ...run, agentSnapshot }, manifest, request.entry);
      return authorizeRequest(stores, run, manifest, tool, request);
    },
  );
  return { calls, notes: [...notes] };
}

/** Lists the distinct calls of `entries`. Adds to `notes` why a call was skipped for a reference with no value. */
function listRequests(
  run: Run,
  entries: PrefetchEntry[],
  scopes: TemplateScopes,
  notes: Set<string>,
): PrefetchRequest[] {
  const fingerprints = new Set<string>();
  return entries.flatMap((entry) => {
    const hasValues = (template: Template, scope: TemplateScope): boolean => {
      const missingReference = listTemplateReferences(template).find((reference) =>
        isMissing(findValue(reference, scope)),
      );
      if (missingReference) notes.add(`A call of ${entry.tool} was skipped: ${missingReference.written} has no value.`);
      return !missingReference;
    };
    const { forEach } = entry;
    // In a list of references, each one that has no value skips only its own call.
    const lists = forEach && 'list' in forEach ? forEach.list : forEach && [forEach];
    const itemScopes = lists?.flatMap((list) =>
      hasValues(list, scopes.scope) ? listItemScopes(run, list, scopes) : [],
    );
    return (itemScopes ?? [scopes])
      .filter(({ scope }) => {
        if (!hasValues(entry.input, scope)) return false;
        const fingerprint = computeFingerprint([entry.tool, renderValue(entry.input, scope)]);
        return !fingerprints.has(fingerprint) && fingerprints.add(fingerprint);
      })
      .map((itemScope, callIndex) => ({ ...itemScope, entry, callIndex }));
  });
}

/** An alert has null, or an empty list, for a field or an entity that its finding lacks. */
function isMissing(value: Json | undefined): boolean {
  return value === undefined || value === null || (Array.isArray(value) && value.length === 0);
}

/** Returns the scopes of each item of `list`. A value that is not a list is one item. */
function listItemScopes(run: Run, list: Template, { scope, maskedScope }: TemplateScopes): TemplateScopes[] {
  const toArray = (value: Json): Json[] => (Array.isArray(value) ? value : [value]);
  const items = toArray(renderValue(list, scope));
  const maskedItems = run.views
    ? toArray(renderMaskedValue(renderValue, bindFilters(list, scope, maskedScope, getMasker(run)), maskedScope))
    : items;
  return items.map((item, index) => ({
    scope: { ...scope, item },
    maskedScope: { ...maskedScope, item: buildMaskedView(item, maskedItems[index]) },
  }));
}

async function authorizeRequest(
  stores: Stores,
  run: Run,
  manifest: AgentManifest,
  tool: DeployedTool | undefined,
  { entry, scope, maskedScope }: PrefetchRequest,
): Promise<PrefetchedCall> {
  const rejectRequest = (message: string): PrefetchedCall => ({ tool: entry.tool, input: {}, ...rejectCall(message) });
  // Only a discovered tool can fail these checks, which the compiler makes for the others.
  if (!tool) return rejectRequest(REJECTION_MESSAGES.missingTool);
  if (tool.effect === 'write') return rejectRequest(REJECTION_MESSAGES.write);
  try {
    const renderTemplate = getArgumentRenderer(tool);
    const input = renderTemplate(bindOutboundReferences(entry.input, { run, tool, scope }), scope);
    // A query can return any literal, so the sender of an alert could forge the result with one.
    if ('text' in entry.input && splitQuery(tool, input).query !== undefined)
      return rejectRequest(REJECTION_MESSAGES.query);
    const maskedInput = renderMaskedInput(
      run,
      tool,
      { renderTemplate, template: entry.input, input },
      { scope, maskedScope },
    );
    const decision = await authorizeCall(stores, run, manifest, {
      tool,
      input,
      scope,
      masked: { input: maskedInput, scope: maskedScope },
      // The input of a workflow's agent may contain text that another model generated.
      isAuthored: !run.created.parent || 'literal' in entry.input,
    });
    return {
      tool: entry.tool,
      input,
      maskedInput,
      ...(decision.approval ? rejectCall(REJECTION_MESSAGES.approval) : decision),
    };
  } catch (error) {
    if (error instanceof UnsafeValueError) return rejectRequest(error.message);
    throw error;
  }
}

/**
 * Runs the prefetched calls in this invocation, which saves a state transition for each. A call that cannot start
 * remains open, so the Think state routes it to a Tool state, which has the retry policy for it.
 */
export async function runPrefetchedCalls(services: Services, run: Run): Promise<void> {
  const scope = toTemplateScope(run.created);
  // Concurrent appends would conflict, and DynamoDB bills each rejected put, so the results are committed sequentially.
  let latestCommit = Promise.resolve({ run });
  const commitSequentially: typeof commitRecord = (_services, _run, createRecord) => {
    const commit = latestCommit.then((previousCommit) => commitRecord(services, previousCommit.run, createRecord));
    latestCommit = commit.catch(() => ({ run }));
    return commit;
  };
  const outcomes = await Promise.allSettled(
    listOpenCalls(run).map(({ id }) => claimAndRunCall(services, run, run.attempt, id, scope, commitSequentially)),
  );
  for (const outcome of outcomes)
    if (outcome.status === 'rejected' && !(outcome.reason instanceof RetryableError)) throw outcome.reason;
}

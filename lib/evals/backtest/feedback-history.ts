import { pMapIterable, pMapSkip } from 'p-map';
import type { Client, Result, RunSummary } from '../../client/index.ts';
import { completeAlert } from '../../core/alerts/complete-alert.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { REDACTED } from '../../core/masking/masks.ts';
import type { DeployedDefinition } from '../../engine/services.ts';
import { type FeedbackCandidate, selectFeedbackExamples } from '../../runs/feedback/examples.ts';
import { resolveTenant } from '../../runs/tenants/tenant.ts';
import { ignoreMissingRun, listStoredRuns, type RunFilter } from '../stored-runs.ts';

const FETCH_CONCURRENCY = 8;

type FeedbackSource = Pick<Client, 'listRuns' | 'getRun' | 'getInput'>;
type ScopedCandidate = FeedbackCandidate & Pick<Result, 'agent' | 'tenant' | 'scripted'>;

/** The feedback on stored runs, from which each replay gets the examples that existed when its stored run started. */
export class FeedbackHistory {
  readonly #source: FeedbackSource;
  readonly #manifests: Manifest[];
  readonly #filter: RunFilter;
  readonly #candidatesByAgent = new Map<string, Promise<ScopedCandidate[]>>();

  /** `manifests` starts with the definition under test. Feedback from before `filter.since` is read too. */
  constructor(source: FeedbackSource, manifests: Manifest[], { tenant, until }: RunFilter) {
    this.#source = source;
    this.#manifests = manifests;
    this.#filter = { tenant, until };
  }

  /** Returns the `getFeedbackExamples` hook for the replay of `storedRun` and for that replay's child runs. */
  async createSelector(storedRun: Result): Promise<DeployedDefinition['getFeedbackExamples']> {
    const { runId, parentRunId, createdAt } = storedRun;
    const isEnabled = this.#manifests.some(
      (manifest) => manifest.kind === 'agent' && manifest.feedbackExampleCount !== 0,
    );
    if (!isEnabled || !storedRun.alert) return undefined;
    const storedParent = parentRunId ? await ignoreMissingRun(this.#source.getRun(parentRunId)) : undefined;
    const names = [...this.#manifests.map(({ name }) => name), ...(storedParent ? [storedParent.agent] : [])];
    const candidates = (await Promise.all(names.map((name) => this.#getCandidates(name)))).flat();

    return ({ created: { agent, parent, alert, keys, scripted, tenant: replayTenant } }, maxCount) => {
      const tenant = storedRun.tenant ?? replayTenant;
      // The run has a tenant whose name is masked or unresolved.
      if (!alert || (tenant === undefined && keys?.tenant)) return [];
      const readableAgentNames = [agent, parent?.workflow ?? storedParent?.agent];
      const readableCandidates = candidates.filter(
        (candidate) =>
          candidate.tenant === tenant &&
          readableAgentNames.includes(candidate.agent) &&
          (!candidate.scripted || scripted || storedRun.scripted) &&
          candidate.runId !== runId &&
          candidate.runId !== parentRunId,
      );
      return selectFeedbackExamples(alert, readableCandidates, { maxCount, olderThanMs: Date.parse(createdAt) });
    };
  }

  #getCandidates(agent: string): Promise<ScopedCandidate[]> {
    const fetchCandidate = async (summary: RunSummary): Promise<ScopedCandidate | typeof pMapSkip> =>
      (summary.hasFeedback && (await ignoreMissingRun(this.#fetchCandidate(summary.runId)))) || pMapSkip;
    return this.#candidatesByAgent.getOrInsertComputed(agent, () =>
      Array.fromAsync(
        pMapIterable(listStoredRuns(this.#source, { ...this.#filter, agent }), fetchCandidate, {
          concurrency: FETCH_CONCURRENCY,
        }),
      ),
    );
  }

  /** Returns undefined for a run that has no alert, or whose tenant is masked or unresolved. */
  async #fetchCandidate(runId: string): Promise<ScopedCandidate | undefined> {
    const [result, runInput] = await Promise.all([this.#source.getRun(runId), this.#source.getInput(runId)]);
    const { agent, createdAt, alert, verdict, feedback, scripted } = result;
    const template = this.#manifests[0]?.tenant ?? this.#manifests.find(({ name }) => name === agent)?.tenant;
    const tenant = result.tenant ?? resolveTenant(template, runInput);
    if (!alert || tenant === null || tenant?.includes(REDACTED)) return undefined;
    return {
      runId,
      agent,
      tenant,
      scripted,
      createdAt,
      alert: completeAlert(alert, runInput.input),
      verdict,
      feedback,
    };
  }
}

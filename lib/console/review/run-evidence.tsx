import type { JSX } from 'preact';
import type { Result } from '../../client/index.ts';
import { formatDateTime } from '../format.ts';
import { AttentionBadge, LabelBadge, ModeBadges, SeverityBadge, TenantBadge } from '../parts/badge.tsx';
import { Collapsible } from '../parts/collapsible.tsx';
import { AlertFields, getRunTitle } from '../parts/finding.tsx';
import { RunId } from '../parts/run-id.tsx';
import { buildRunHref } from '../route.ts';
import { CallRow } from '../run/call.tsx';
import { ChildRuns } from '../run/child-runs.tsx';
import { FeedbackHistory } from '../run/feedback.tsx';
import { Answer } from '../run/outcome-card.tsx';
import { RunInputView } from '../run/run-input.tsx';
import { ReuseBanner } from './reuse-banner.tsx';

/** Later calls start collapsed, so that a long run renders quickly. */
const MAX_EXPANDED_CALLS = 6;

/** Shows what an analyst needs to label `run`: its alert, the model's answer and the tool results. */
export function RunEvidence({ run }: { run: Result }): JSX.Element {
  const { runId, alert, agent } = run;
  return (
    <article class="stack">
      <header>
        <h2>{getRunTitle(run)}</h2>
        <div class="row metadata">
          <SeverityBadge severity={alert?.severity} />
          <a href={buildRunHref(runId)}>Run of {agent}</a>
          <RunId runId={runId} />
          <span>{formatDateTime(run.createdAt)}</span>
          <TenantBadge tenant={run.tenant} />
          <ModeBadges {...run} />
          {run.needsAttention && <AttentionBadge />}
          <LabelBadge label={run.label} verdict={run.verdict} />
        </div>
      </header>
      <ReuseBanner {...run} />
      <div class="two-columns review-summary">
        <section class="stack panel">
          <h3>Answer</h3>
          <Answer value={run.output ?? run.text} />
        </section>
        <section class="stack panel">
          <h3>{alert ? 'Alert' : 'Request'}</h3>
          {alert ? <AlertFields alert={alert} incidentId={run.incidentId} /> : <RunInputView runId={runId} />}
        </section>
      </div>
      <FeedbackHistory run={run} />
      {alert && (
        <Collapsible summary="The full alert">
          <RunInputView runId={runId} />
        </Collapsible>
      )}
      <h3>Evidence</h3>
      <ToolCalls run={run} />
    </article>
  );
}

/** Includes the calls of child runs, because a workflow's agent step gathers the evidence for its verdict. */
function ToolCalls({ run }: { run: Result }): JSX.Element {
  const calls = run.steps.flatMap(({ toolCalls }) => toolCalls);
  if (calls.length === 0) return <p class="muted">The run called no tool.</p>;
  return (
    <>
      <div class="calls">
        {calls.map((call, index) => (
          <CallRow key={call.id} run={run} call={call} isInitiallyOpen={index < MAX_EXPANDED_CALLS} />
        ))}
      </div>
      <ChildRuns calls={calls} renderRun={(childRun) => <ToolCalls run={childRun} />} />
    </>
  );
}

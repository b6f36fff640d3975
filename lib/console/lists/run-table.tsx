import type { JSX } from 'preact';
import type { RunSummary } from '../../client/index.ts';
import { formatCostUsd, formatElapsedTime } from '../format.ts';
import { AttentionBadge, Badge, LabelBadge, ModeBadges, SeverityBadge, TenantBadge } from '../parts/badge.tsx';
import { getRunTitle } from '../parts/finding.tsx';
import { RunId } from '../parts/run-id.tsx';
import { RelativeTime } from '../parts/text.tsx';
import { buildRunHref } from '../route.ts';
import { RunStatusBadge } from '../run/status.tsx';

export function RunTable({ runs }: { runs: RunSummary[] }): JSX.Element {
  return (
    <div class="card flush">
      <table class="list-table" aria-label="Runs">
        <thead>
          <tr>
            <th>Run</th>
            <th class="wide-column">Resource and account</th>
            <th class="medium-column">Verdict and label</th>
            <th class="medium-column">Status</th>
            <th class="medium-column number">Started</th>
          </tr>
        </thead>
        <tbody>
          {runs.map((run) => (
            <RunRow key={run.runId} run={run} />
          ))}
        </tbody>
      </table>
    </div>
  );
}

function RunRow({ run }: { run: RunSummary }): JSX.Element {
  const { runId, alert, agent, verdict, createdAt } = run;
  const title = getRunTitle(run);
  return (
    <tr>
      <td>
        <a class="truncate" href={buildRunHref(runId)} title={title}>
          {title}
        </a>
        <div class="row metadata">
          <SeverityBadge severity={run.severity} />
          {title !== agent && <span>{agent}</span>}
          <RunId runId={runId} />
          {run.parentRunId && <Badge>Step</Badge>}
          <TenantBadge tenant={run.tenant} />
          <ModeBadges {...run} />
        </div>
      </td>
      <td class="resource-cell">
        {alert?.resource && (
          <div class="truncate truncate-start mono">
            <bdi>{alert.resource}</bdi>
          </div>
        )}
        {alert?.account && <div class="truncate metadata">{alert.account}</div>}
      </td>
      <td class="two-line-cell">
        <div class="truncate">{verdict ?? <span class="muted">No verdict</span>}</div>
        <LabelBadge label={run.label} verdict={verdict} />
      </td>
      <td class="two-line-cell">
        <div>
          <RunStatusBadge run={run} />
        </div>
        {run.needsAttention && <AttentionBadge />}
      </td>
      <td class="number metadata">
        <RelativeTime timestamp={createdAt} />
        <div>
          {run.stopReason &&
            `${formatElapsedTime(Date.parse(run.endedAt ?? run.updatedAt) - Date.parse(createdAt))} · `}
          {formatCostUsd(run.costUsd)}
        </div>
      </td>
    </tr>
  );
}

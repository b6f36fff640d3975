import type { JSX } from 'preact';
import type { Result } from '../../client/index.ts';
import { formatCountWithNoun, formatDateTime } from '../format.ts';
import { useRun } from '../hooks/use-run.ts';
import { ModeBadges, SeverityBadge, TenantBadge } from '../parts/badge.tsx';
import { Collapsible } from '../parts/collapsible.tsx';
import { AlertFields, getRunTitle } from '../parts/finding.tsx';
import { Icon } from '../parts/icon.tsx';
import { Page } from '../parts/page.tsx';
import { buildHref, buildRunHref } from '../route.ts';
import { canRequest } from '../user.ts';
import { AlertList } from './alert-list.tsx';
import { FeedbackCard } from './feedback.tsx';
import { RunInputView } from './run-input.tsx';
import { RunView } from './run-view.tsx';

const CONSOLE_HOSTS: Record<string, string> = {
  'aws-cn': 'console.amazonaws.cn',
  'aws-us-gov': 'console.amazonaws-us-gov.com',
};

export function RunPage({ runId }: { runId: string }): JSX.Element {
  const liveRun = useRun(runId);
  const run = liveRun.value;
  return (
    <Page
      title={run ? getRunTitle(run) : 'Run'}
      parent={canRequest('listRuns') ? ['Runs', buildHref(['runs'])] : ['Approvals', buildHref(['approvals'])]}
      description={run && <RunMetadata run={run} />}
      actions={run && <RunLinks run={run} />}
    >
      <RunView liveRun={liveRun} aside={run && <FeedbackCard run={run} onLabelled={liveRun.reload} />}>
        {run?.alert && (
          <section class="card stack panel" aria-label="Alert">
            <h2>Alert</h2>
            <AlertFields alert={run.alert} incidentId={run.incidentId} />
          </section>
        )}
        <Collapsible class="card" summary="Input">
          <RunInputView runId={runId} />
        </Collapsible>
        {run?.alert && (
          <Collapsible class="card" summary="Grouped alerts">
            <AlertList runId={runId} />
          </Collapsible>
        )}
      </RunView>
    </Page>
  );
}

function RunMetadata({ run }: { run: Result }): JSX.Element {
  const { runId, agent, createdAt, alert, repeats: repeatCount } = run;
  return (
    <div class="row metadata">
      {getRunTitle(run) !== agent && <span>{agent}</span>}
      <span class="mono">{runId}</span>
      <span>{formatDateTime(createdAt)}</span>
      {repeatCount ? <span>{formatCountWithNoun(repeatCount, 'repeat')}</span> : null}
      <SeverityBadge severity={alert?.severity} />
      <TenantBadge tenant={run.tenant} />
      <ModeBadges {...run} />
    </div>
  );
}

function RunLinks({ run: { agent, kind, parentRunId, executionArn } }: { run: Result }): JSX.Element {
  const [name = agent, tool] = agent.split('.');
  return (
    <>
      {parentRunId && (
        <a class="button" href={buildRunHref(parentRunId)}>
          Workflow run
        </a>
      )}
      <a class="button" href={buildHref(tool ? ['agents', name, 'tools', tool] : ['agents', name])}>
        See the {tool ? 'tool' : kind}
      </a>
      {executionArn && (
        <a class="button" href={buildExecutionUrl(executionArn)} target="_blank" rel="noreferrer">
          AWS execution <Icon name="external-link" />
        </a>
      )}
    </>
  );
}

function buildExecutionUrl(arn: string): string {
  const [, partition = '', , region = ''] = arn.split(':');
  const host = CONSOLE_HOSTS[partition] ?? 'console.aws.amazon.com';
  return `https://${host}/states/home?${new URLSearchParams({ region })}#/v2/executions/details/${arn}`;
}

import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { CallTrace, Result } from '../../client/index.ts';
import { truncateText } from '../../core/util/text.ts';
import { toVisibleJson } from '../../core/util/visible-json.ts';
import { client } from '../api.ts';
import { formatByteSize, formatDateTime, formatElapsedTime } from '../format.ts';
import { useAction } from '../hooks/use-action.ts';
import { Badge, StatusBadge } from '../parts/badge.tsx';
import { Collapsible } from '../parts/collapsible.tsx';
import { Banner, ErrorBanner } from '../parts/states.tsx';
import { CodeBlock } from '../parts/text.tsx';
import { buildRunHref } from '../route.ts';
import { canRequest } from '../user.ts';
import { ReferencedFiles } from './files.tsx';
import { ReservedSpace } from './reserved-space.tsx';
import { countChildFailures, RunStatusBadge } from './status.tsx';
import { UsageLine } from './usage.tsx';

const INPUT_PREVIEW_CHARS = 120;

interface Props {
  run: Result;
  call: CallTrace;
}

/** `maxDurationMs` is the duration at which the duration bar has 100% width. */
export function CallRow({
  run,
  call,
  maxDurationMs,
  isInitiallyOpen,
}: Props & { maxDurationMs?: number; isInitiallyOpen?: boolean }): JSX.Element {
  const { tool, input, status, durationMs, approval } = call;
  const failedCallCount = status === 'ok' && call.runId ? countChildFailures(run, call.id) : 0;
  const statusBadge =
    failedCallCount > 0 ? (
      <RunStatusBadge run={{ status: 'succeeded', failedCallCount }} />
    ) : (
      <StatusBadge status={status} />
    );
  const summary = (
    <>
      <strong class="mono">{tool}</strong>
      <span class="input-preview mono muted">
        {!run.trimmed && truncateText(toVisibleJson(input), INPUT_PREVIEW_CHARS)}
      </span>
      <span class="call-badges">
        {approval?.decision === 'approved' && <Badge tone="accent">Approved</Badge>}
        {call.waivedBy && <Badge>Approval waived</Badge>}
        {call.dryRun ? <Badge tone="accent">Not executed: dry run</Badge> : statusBadge}
      </span>
      {maxDurationMs !== undefined && (
        <span class="meter">
          <span style={{ width: `${(100 * (durationMs ?? 0)) / maxDurationMs}%` }} />
        </span>
      )}
      <span class="duration muted">{durationMs !== null && formatElapsedTime(durationMs)}</span>
    </>
  );
  return (
    <Collapsible
      class={`call call-${status}`}
      summary={summary}
      isInitiallyOpen={isInitiallyOpen || status === 'unknown'}
    >
      <CallBody run={run} call={call} />
    </Collapsible>
  );
}

/** If the call can still change when its row is opened, the body has a fixed height, so that no later row moves. */
function CallBody({ run, call }: Props): JSX.Element {
  const [canChange] = useState(call.durationMs === null || call.status === 'unknown');
  const details = <CallDetails key={call.status} run={run} call={call} />;
  return canChange ? <ReservedSpace name="call">{details}</ReservedSpace> : details;
}

function CallDetails({ run: { runId, trimmed }, call }: Props): JSX.Element {
  const [fullCall, setFullCall] = useState<CallTrace>();
  const { runAction, isBusy, error } = useAction();
  const { input, query, output, outputBytes, responseMetadata, approval, usage, startedAt } = fullCall ?? call;
  const isOmitted = trimmed && !fullCall;
  return (
    <>
      {approval?.decision && <DecisionBanner approval={approval} />}
      {call.waivedBy && (
        <Banner>
          The rule <code>{call.waivedBy}</code> waived the approval.
        </Banner>
      )}
      {call.resolution && <ResolutionBanner resolution={call.resolution} />}
      {approval?.noticeError && <Banner tone="caution">The approvers were not notified: {approval.noticeError}</Banner>}
      {!isOmitted && (
        <div class="two-columns">
          <CodeBlock label="Arguments" value={input} />
          {startedAt && !call.dryRun && (
            <CodeBlock label={outputBytes ? 'Preview that the model saw' : 'Result'} value={output} />
          )}
        </div>
      )}
      {query !== undefined && <CodeBlock label="The model's query of the result" value={query} />}
      {responseMetadata && <CodeBlock label="Response metadata" value={responseMetadata} />}
      <ReferencedFiles value={output} runId={runId} />
      {(isOmitted || outputBytes) && canRequest('getCall') && (
        <div>
          <button
            type="button"
            aria-disabled={isBusy}
            onClick={() => runAction(() => client.getCall(runId, call.id).then(setFullCall))}
          >
            {outputBytes ? `Load the full output (${formatByteSize(outputBytes)})` : 'Load the arguments and result'}
          </button>
        </div>
      )}
      <ErrorBanner error={error} />
      <div class="row metadata">
        <span>Call {call.id}</span>
        {startedAt && <span>{formatDateTime(startedAt)}</span>}
        {usage && <UsageLine usage={usage} />}
        {call.runId && <a href={buildRunHref(call.runId)}>Open the run of {call.tool}</a>}
      </div>
    </>
  );
}

function DecisionBanner({ approval }: { approval: NonNullable<CallTrace['approval']> }): JSX.Element {
  const { decision, by: approver, at: decidedAt, comment } = approval;
  return (
    <Banner>
      {decision === 'expired' ? 'The approval expired' : `This call was ${decision}`}
      {approver && ` by ${approver}`}
      {decidedAt && `, ${formatDateTime(decidedAt)}`}.{comment && <q>{comment}</q>}
    </Banner>
  );
}

function ResolutionBanner({ resolution }: { resolution: NonNullable<CallTrace['resolution']> }): JSX.Element {
  const { succeeded, by: operator = 'An operator', at: resolvedAt, comment } = resolution;
  return (
    <Banner>
      {operator} recorded that this write {succeeded ? 'happened' : 'did not happen'}, {formatDateTime(resolvedAt)}.
      {comment && <q>{comment}</q>}
    </Banner>
  );
}

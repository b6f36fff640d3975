import type { JSX } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Result, RunSummary } from '../../client/index.ts';
import { client } from '../api.ts';
import { formatCountWithNoun, formatInteger } from '../format.ts';
import { useAction } from '../hooks/use-action.ts';
import { useLoad } from '../hooks/use-load.ts';
import { createAgentField, type Filter, FilterForm, readFilter } from '../parts/filter-form.tsx';
import { getRunTitle } from '../parts/finding.tsx';
import { Page } from '../parts/page.tsx';
import { Banner, EmptyState, ErrorBanner, Skeleton } from '../parts/states.tsx';
import { labelRun } from '../run/feedback.tsx';
import { LabelPanel, MAX_DIGIT_SHORTCUTS } from './label-panel.tsx';
import { RunEvidence } from './run-evidence.tsx';
import { ShortcutButton } from './shortcut-button.tsx';
import { discardQueue, useReviewQueue, useSelectedRun } from './use-review-queue.ts';

export function ReviewPage({ query }: { query: URLSearchParams }): JSX.Element {
  const fields = [createAgentField(useLoad(() => client.listAgents()).value)];
  const filter = readFilter(query, fields);
  const [reloadCount, setReloadCount] = useState(0);
  function reloadQueue(): void {
    discardQueue(filter);
    setReloadCount(reloadCount + 1);
  }
  return (
    <Page
      title="Review"
      description="Unlabelled runs with a verdict, newest first."
      actions={<FilterForm section="review" fields={fields} filter={filter} />}
    >
      <ReviewQueue key={`${query}/${reloadCount}`} filter={filter} onReload={reloadQueue} />
    </Page>
  );
}

function ReviewQueue({ filter, onReload }: { filter: Filter; onReload(): void }): JSX.Element {
  const { runs, cursor, index, savedLabels, isAtEnd, error: queueError, updateQueue } = useReviewQueue(filter);
  const setIndex = (nextIndex: number): void => updateQueue({ index: nextIndex });
  const summary = runs[index];
  const { value: run, error: runError, reload: reloadRun } = useSelectedRun(summary?.runId, runs[index + 1]?.runId);
  const { runAction, isBusy, error: labelError } = useAction();
  const knownLabels = useMemo(() => listKnownLabels(runs, summary?.agent), [summary]);
  const labelledIndexes = new Set(savedLabels.map((savedLabel) => savedLabel.index));
  const lastLabel = savedLabels.at(-1);

  const evidenceRef = useRef<HTMLElement>(null);
  const focusEvidence = (): void => evidenceRef.current?.focus({ preventScroll: true });
  // The arrow keys scroll the focused element. A control that has the focus retains it.
  useLayoutEffect(() => {
    evidenceRef.current?.scrollTo(0, 0);
    if (document.activeElement?.matches('body, h1')) focusEvidence();
  }, [summary]);

  /** The selection advances only after the API has stored the label, so an error is displayed with its run. */
  async function saveLabel(displayedRun: Result, label: string, comment: string): Promise<void> {
    const title = getRunTitle(displayedRun);
    const result = await labelRun(displayedRun.runId, label, comment).catch((error: Error) => {
      throw new Error(`The request to label "${title}" as ${label} failed. ${error.message}`);
    });
    let nextIndex = index + 1;
    while (labelledIndexes.has(nextIndex)) nextIndex++;
    updateQueue({ index: nextIndex, savedLabels: [...savedLabels, { index, title, label: result.label ?? label }] });
  }

  const skippedCount = runs.length - labelledIndexes.size;
  return (
    <div class="review">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard scrolls only a focused element. */}
      <section class="card scroller review-evidence" aria-label="Run to review" tabIndex={0} ref={evidenceRef}>
        {run && <RunEvidence key={run.runId} run={run} />}
        {!run && !isAtEnd && !runError && !queueError && <Skeleton />}
        {isAtEnd && (
          <EmptyState icon="review" title={runs.length > 0 ? 'End of the queue' : 'Nothing to review'}>
            {skippedCount > 0 && `You skipped ${formatCountWithNoun(skippedCount, 'run')}. `}
            Reload the queue to see the runs that ended after it was loaded.
          </EmptyState>
        )}
      </section>
      <section class="card stack" aria-label="Label">
        <header class="row spread">
          <h2 aria-live="polite">
            {summary ? `Run ${formatInteger(index + 1)} of ${formatInteger(runs.length)}${cursor ? '+' : ''}` : 'Queue'}
          </h2>
          <span class="muted">{formatInteger(labelledIndexes.size)} labelled</span>
        </header>
        <div class="review-navigation">
          <ShortcutButton shortcut="k" isEnabled={!isBusy && index > 0} onActivate={() => setIndex(index - 1)}>
            Previous
          </ShortcutButton>
          <ShortcutButton shortcut="j" isEnabled={!isBusy && Boolean(summary)} onActivate={() => setIndex(index + 1)}>
            Next
          </ShortcutButton>
          <ShortcutButton
            shortcut="u"
            isEnabled={!isBusy && Boolean(lastLabel)}
            onActivate={() => setIndex(lastLabel?.index ?? index)}
          >
            Correct last
          </ShortcutButton>
          <ShortcutButton shortcut="r" isEnabled={!isBusy} onActivate={onReload}>
            Reload
          </ShortcutButton>
        </div>
        <LabelPanel
          selectedRunId={summary?.runId}
          run={run}
          knownLabels={knownLabels}
          isBusy={isBusy}
          onLabel={(...args) => runAction(() => saveLabel(...args))}
          blurField={focusEvidence}
        />
        <ErrorBanner error={labelError} />
        <ErrorBanner error={runError} onRetry={reloadRun} />
        <ErrorBanner error={queueError} onRetry={() => updateQueue({ error: undefined })} />
        <div role="status">
          {lastLabel && !labelError && (
            <Banner tone="success">
              Labelled <strong>{lastLabel.label}</strong>: <bdi>{lastLabel.title}</bdi>
            </Banner>
          )}
        </div>
      </section>
    </div>
  );
}

/** Returns the verdicts of `agentName` in order of first occurrence, so that loading a page reassigns no shortcut. */
function listKnownLabels(runs: RunSummary[], agentName?: string): string[] {
  const verdicts = runs.flatMap(({ agent, verdict }) => (agent === agentName && verdict ? [verdict] : []));
  return [...new Set(verdicts)].slice(0, MAX_DIGIT_SHORTCUTS);
}

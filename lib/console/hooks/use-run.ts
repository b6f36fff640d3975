import { useEffect, useState } from 'preact/hooks';
import { ApiError, type Result } from '../../client/index.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { client } from '../api.ts';
import type { LoadState } from './use-load.ts';
import { useVisible } from './use-visible.ts';

const READ_INTERVAL_MS = 250;
const RENDER_INTERVAL_MS = 50;
const MIN_POLL_INTERVAL_MS = 1000;
const MAX_OPEN_POLL_INTERVAL_MS = 10_000;
const MAX_ENDED_POLL_INTERVAL_MS = 60_000;

/** The reply in progress, by run id: that of the displayed run, or of one of its child runs. */
export type ReplyDrafts = Record<string, { step: number; text: string }>;

export interface LiveRun extends LoadState<Result> {
  drafts: ReplyDrafts;
}

/**
 * Loads a run and keeps it up to date while the page is visible. To load another run, change the component's `key`.
 * With `stopsAtEnd`, an ended run is not polled unless it has an unknown write.
 */
export function useRun(runId: string, { stopsAtEnd = false } = {}): LiveRun {
  const [state, setState] = useState<{ value?: Result; error?: Error }>({});
  const [drafts, setDrafts] = useState<ReplyDrafts>({});
  const [reloadCount, setReloadCount] = useState(0);
  const isVisible = useVisible();
  const setRun = (value: Result): void =>
    setState((previousState) =>
      value.lastEventId < (previousState.value?.lastEventId ?? 0) ? { value: previousState.value } : { value },
    );
  const setError = (error: Error): void => setState(({ value }) => ({ value, error }));

  const isPolled = isVisible && !(stopsAtEnd && state.value?.endedAt && !state.value.needsAttention);
  useEffect(() => {
    const controller = new AbortController();
    if (isPolled) pollRun(runId, controller.signal, setRun, setError);
    return () => controller.abort();
  }, [reloadCount, isPolled]);

  const openRun = isVisible && !state.error && !state.value?.endedAt ? state.value : undefined;
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    if (openRun)
      followRunEvents(openRun, signal, setRun, setDrafts).catch((error: Error) => signal.aborted || setError(error));
    return () => controller.abort();
  }, [openRun !== undefined]);
  return { ...state, drafts, reload: () => setReloadCount((previousCount) => previousCount + 1) };
}

/**
 * Finds the changes that have no event: a model error, a label, and anything after the run's end, such as a late write
 * result or a resume. The interval grows with the time since the last change.
 */
async function pollRun(
  runId: string,
  signal: AbortSignal,
  setRun: (run: Result) => void,
  setError: (error: Error) => void,
): Promise<void> {
  let previousJson = '';
  let changedAtMs = Date.now();
  let maxIntervalMs = MAX_OPEN_POLL_INTERVAL_MS;
  while (!signal.aborted) {
    try {
      const run = await client.getRun(runId, { signal });
      const json = stringifyJson(run);
      if (json !== previousJson) changedAtMs = Date.now();
      previousJson = json;
      maxIntervalMs = run.endedAt ? MAX_ENDED_POLL_INTERVAL_MS : MAX_OPEN_POLL_INTERVAL_MS;
      setRun(run);
    } catch (error) {
      if (!signal.aborted) setError(error as Error);
      if (error instanceof ApiError && error.status === 404) return;
    }
    await sleep(Math.min(maxIntervalMs, MIN_POLL_INTERVAL_MS + (Date.now() - changedAtMs) / 4));
  }
}

function sleep(durationMs: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, durationMs));
}

/** Assembles text from events. Other events only trigger a refetch, so that only the server computes the result. */
async function followRunEvents(
  { runId, lastEventId }: Result,
  signal: AbortSignal,
  setRun: (run: Result) => void,
  setDrafts: (drafts: ReplyDrafts) => void,
): Promise<void> {
  const refreshRun = throttleTask(READ_INTERVAL_MS, () => client.getRun(runId, { signal }).then(setRun));
  const drafts: ReplyDrafts = {};
  const renderDrafts = throttleTask(RENDER_INTERVAL_MS, async () => setDrafts({ ...drafts }));
  for await (const { event, data } of client.events(runId, { after: lastEventId, signal })) {
    if (event === 'text' || event === 'reset') {
      const previousDraft = drafts[data.runId];
      const isContinuation = event === 'text' && previousDraft?.step === data.step;
      drafts[data.runId] = {
        step: data.step,
        text: (isContinuation ? previousDraft.text : '') + (event === 'text' ? data.text : ''),
      };
      renderDrafts();
      if (!isContinuation) refreshRun();
    } else if (event === 'done') setRun(data);
    else refreshRun();
  }
}

/**
 * Coalesces a burst of calls, and increases the interval after a slow `task`. Errors are ignored: the next call
 * retries.
 */
function throttleTask(minIntervalMs: number, task: () => Promise<void>): () => void {
  let isPending = false;
  let isRunning = false;
  return async () => {
    isPending = true;
    if (isRunning) return;
    isRunning = true;
    while (isPending) {
      isPending = false;
      const startedAt = Date.now();
      await task().catch(() => {});
      await sleep(Math.max(minIntervalMs, 3 * (Date.now() - startedAt)));
    }
    isRunning = false;
  };
}

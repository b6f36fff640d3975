import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Result, RunSummary } from '../../client/index.ts';
import { client } from '../api.ts';
import type { LoadState } from '../hooks/use-load.ts';
import type { Filter } from '../parts/filter-form.tsx';

const PAGE_SIZE = 100;
/** The next page is loaded when fewer runs than this follow the selection. */
const MIN_REMAINING_RUNS = 10;

interface SavedLabel {
  /** The run's index in the queue. */
  index: number;
  label: string;
  title: string;
}

interface QueueState {
  runs: RunSummary[];
  /** Undefined before the first page, and null after the last. */
  cursor?: string | null;
  /** The index of the selected run, or `runs.length` at the end of the queue. */
  index: number;
  savedLabels: SavedLabel[];
  error?: Error;
}

interface ReviewQueue extends QueueState {
  isAtEnd: boolean;
  updateQueue(change: Partial<QueueState>): void;
}

/** The unfinished queue of each filter, so that a review continues after a visit to another page. */
const retainedQueues = new Map<string, QueueState>();
const getQueueKey = (filter: Filter): string => new URLSearchParams(filter).toString();

export function discardQueue(filter: Filter): void {
  retainedQueues.delete(getQueueKey(filter));
}

/** Lists the runs to review, newest first. The list only grows at its end, so an index always means the same run. */
export function useReviewQueue(filter: Filter): ReviewQueue {
  const [state, setState] = useState<QueueState>(
    retainedQueues.get(getQueueKey(filter)) ?? { runs: [], index: 0, savedLabels: [] },
  );
  const updateQueue = (change: Partial<QueueState>): void =>
    setState((previousState) => ({ ...previousState, ...change }));
  const { runs, cursor, index, error } = state;
  const isAtEnd = index === runs.length && cursor === null;
  useLayoutEffect(() => {
    if (isAtEnd) discardQueue(filter);
    else retainedQueues.set(getQueueKey(filter), { ...state, error: undefined });
  }, [state]);

  // Without `filter.agent`, a child run would duplicate its workflow's run. A disputed sample needs its own label.
  const isReviewable = ({ verdict, parentRunId, needsAttention }: RunSummary) =>
    verdict && (filter.agent || !parentRunId || needsAttention);
  const needsPage = cursor !== null && !error && runs.length - index < MIN_REMAINING_RUNS;
  useEffect(() => {
    if (!needsPage) return undefined;
    let isActive = true;
    client.listRuns({ ...filter, labelled: false, limit: PAGE_SIZE, cursor }).then(
      (page) => isActive && updateQueue({ runs: [...runs, ...page.runs.filter(isReviewable)], cursor: page.cursor }),
      (caughtError: Error) => isActive && updateQueue({ error: caughtError }),
    );
    return () => {
      isActive = false;
    };
  }, [needsPage, runs]);
  return { ...state, isAtEnd, updateQueue };
}

/** Loads the run `runId`, and prefetches `nextRunId`. Never returns the previous run while `runId` is loading. */
export function useSelectedRun(runId?: string, nextRunId?: string): LoadState<Result> {
  const [state, setState] = useState<{ runId?: string; value?: Result; error?: Error }>({});
  const [reloadCount, setReloadCount] = useState(0);
  const prefetchedRun = useRef<Result | undefined>(undefined);
  // The prefetched run is displayed at once, and then reloaded: another analyst may have labelled it since.
  const value = [state.value, prefetchedRun.current].find((run) => run && run.runId === runId);

  useEffect(() => {
    if (!runId) return undefined;
    const controller = new AbortController();
    const { signal } = controller;
    setState({ runId, value });
    client.getRun(runId, { signal }).then(
      (run) => signal.aborted || setState({ runId, value: run }),
      (error: Error) => signal.aborted || setState({ runId, value, error }),
    );
    return () => controller.abort();
  }, [runId, reloadCount]);

  useEffect(() => {
    if (!nextRunId) return undefined;
    const controller = new AbortController();
    client.getRun(nextRunId, { signal: controller.signal }).then(
      (run) => {
        prefetchedRun.current = run;
      },
      // The request is repeated, and its error displayed, when the run is selected.
      () => {},
    );
    return () => controller.abort();
  }, [nextRunId]);

  const error = state.runId === runId ? state.error : undefined;
  return { value, error, reload: () => setReloadCount(reloadCount + 1) };
}

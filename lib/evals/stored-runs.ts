import type { Client, RunSummary, RunsQuery } from '../client/index.ts';
import { paginateList } from '../client/paginate.ts';

const PAGE_SIZE = 100;

export type RunFilter = Pick<RunsQuery, 'agent' | 'tenant' | 'since' | 'until' | 'labelled'>;

/** Yields the runs that match `filter`, newest first. */
export async function* listStoredRuns(source: Pick<Client, 'listRuns'>, filter: RunFilter): AsyncGenerator<RunSummary> {
  for await (const { runs } of paginateList((cursor) => source.listRuns({ ...filter, cursor, limit: PAGE_SIZE })))
    yield* runs;
}

/** Resolves to undefined if `request` fails because its run was deleted or has expired. */
export function ignoreMissingRun<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: { status?: number }) => {
    if (error.status === 404) return undefined;
    throw error;
  });
}

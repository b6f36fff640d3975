import type { PaginatedResponse } from '../api/contract/types.ts';

/** Yields each page of a list, and fetches the next only when it is consumed. */
export async function* paginateList<Page extends PaginatedResponse>(
  fetchPage: (cursor: string | undefined) => Promise<Page>,
): AsyncGenerator<Page> {
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Page = await fetchPage(cursor);
    yield page;
    ({ cursor } = page);
  }
}

import { setTimeout as delay } from 'node:timers/promises';
import type { Json } from '../../core/util/json.ts';
import { parseRetryAfterMs } from '../../models/retry-after.ts';
import { type ConnectContext, ToolError } from '../tool-runner.ts';
import { InvalidResponseError, isTransient } from './errors.ts';
import { normalizeFields } from './fields.ts';
import { type McpServer, type McpSession, openSession, type SessionOptions } from './session.ts';

const MAX_PAGE_COUNT = 64;
const RETRY_DELAYS_MS = [200, 800, 3200];
const MAX_RETRY_AFTER_MS = 10_000;
/** The timeout is multiplied by the attempt number, in case the server is slow and does not support `initialize`. */
const PROBE_TIMEOUT_MS = 5000;

type Collection = 'tools' | 'skills';

export interface McpListing extends Pick<McpSession, 'era' | 'instructions'> {
  /** The items as the server sent them, unvalidated. */
  items: Json[];
}

/** Reads every page of `tools/list` or `skills/list`. After a transient failure, it restarts in a new session. */
export async function fetchListing(
  server: McpServer,
  context: ConnectContext,
  collection: Collection,
): Promise<McpListing> {
  for (let attempt = 0; ; attempt++) {
    let retryAfterMs = 0;
    try {
      return await readPages(server, context, collection, {
        probeTimeoutMs: PROBE_TIMEOUT_MS * (attempt + 1),
        onResponse({ headers }) {
          retryAfterMs = Math.max(retryAfterMs, parseRetryAfterMs((name) => headers.get(name) ?? undefined, []) ?? 0);
        },
      });
    } catch (error) {
      const delayMs = RETRY_DELAYS_MS[attempt];
      if (delayMs === undefined || retryAfterMs > MAX_RETRY_AFTER_MS || !isTransient(error)) throw error;
      await delay(Math.max(delayMs, retryAfterMs), undefined, { signal: context.signal });
    }
  }
}

async function readPages(
  server: McpServer,
  context: ConnectContext,
  collection: Collection,
  options: SessionOptions,
): Promise<McpListing> {
  await using session = await openSession(server, context, options);
  const pages: Json[] = [];
  const cursors = new Set<Json | undefined>();
  let cursor: Json | undefined;
  try {
    while (!cursors.has(cursor)) {
      if (pages.length === MAX_PAGE_COUNT) throw new InvalidResponseError(`it has more than ${MAX_PAGE_COUNT} pages`);
      cursors.add(cursor);
      const page = normalizeFields(await session.request(`${collection}/list`, cursor === undefined ? {} : { cursor }));
      pages.push(page[collection] ?? []);
      cursor = page.nextCursor ?? undefined;
    }
  } catch (cause) {
    // An empty cursor is valid, but some servers use it to mark the last page, and reject a request that has it.
    if (cursor !== '' || isTransient(cause)) {
      const reason = session.describeError(cause);
      throw new ToolError(`The MCP server "${server.name}" did not list its ${collection}: ${reason}`, { cause });
    }
  }
  return { era: session.era, instructions: session.instructions, items: pages.flat() };
}

import pMap from 'p-map';
import { truncateText } from '../../core/util/text.ts';
import type { Run } from '../../runs/log/run.ts';
import { READ_CONCURRENCY } from '../../runs/log/store.ts';
import { getMaskedRun } from '../../runs/masking/views.ts';
import type { RunSummary } from '../../runs/projections/summaries.ts';
import { queryIndex } from '../../runs/search/run-index.ts';
import { findSessionTerm } from '../../runs/search/terms.ts';
import type { Stores } from '../../runs/stores.ts';
import { getAccessibleRun, getDeployedDefinition } from '../access.ts';
import { extractMessage } from '../contract/chat-message.ts';
import type { Conversation, ConversationPage } from '../contract/conversations.ts';
import { pageQuery } from '../contract/schemas.ts';
import { createJsonResponse } from '../json-response.ts';
import type { RequestContext } from '../options.ts';
import { readQuery } from '../request.ts';
import { readRunPage } from './lists.ts';

const MAX_TURNS = 50;
/** `MAX_TURNS` messages of this length fit Lambda's response limit. */
const MAX_MESSAGE_CHARS = 20_000;
const MAX_TITLE_CHARS = 200;

/** Lists only the caller's own conversations, even for an operator: no other caller can continue a session. */
export async function listConversations(requestContext: RequestContext): Promise<Response> {
  const { honoContext, identity, services } = requestContext;
  const { manifest } = getDeployedDefinition(requestContext, 'agent');
  const query = { ...readQuery(honoContext, pageQuery), agent: manifest.name };
  const { runs, cursor } = await readRunPage(requestContext, query, identity.caller);
  const conversations = await pMap(runs, (summary) => summarizeConversation(services, summary), {
    concurrency: READ_CONCURRENCY,
  });
  return createJsonResponse({
    conversations: conversations.filter((conversation) => conversation !== undefined),
    cursor,
  } satisfies ConversationPage);
}

export async function getConversation(requestContext: RequestContext): Promise<Response> {
  const { services } = requestContext;
  const run = await getAccessibleRun(
    requestContext,
    ({ caller }, { created }) => created.caller === caller && !created.parent,
  );
  const runIds = await listConversationRunIds(services, run);
  const runs = await pMap(runIds.slice(0, MAX_TURNS), (id) => findConversationRun(services, run, id), {
    concurrency: READ_CONCURRENCY,
  });
  const turns = runs
    .filter((turnRun) => turnRun !== undefined)
    .map((turnRun) => ({
      runId: turnRun.id,
      message: getMessage(turnRun, MAX_MESSAGE_CHARS),
      attachmentCount: turnRun.created.attachments?.length ?? 0,
    }));
  return createJsonResponse({
    agent: run.created.agent,
    hasSession: Boolean(run.created.session),
    turns: turns.toReversed(),
    isTruncated: runIds.length > MAX_TURNS,
  } satisfies Conversation);
}

/** Returns undefined unless the run is the latest of its conversation, so that each conversation is listed once. */
async function summarizeConversation(
  stores: Stores,
  { runId, parentRunId, status, tenant, updatedAt }: RunSummary,
): Promise<ConversationPage['conversations'][number] | undefined> {
  const run = parentRunId ? undefined : await stores.runs.find(runId);
  if (!run) return undefined;
  const runIds = (await listConversationRunIds(stores, run)).slice(0, MAX_TURNS);
  if (runIds[0] !== runId) return undefined;
  const firstRun = await findConversationRun(stores, run, runIds.at(-1) as string);
  const title = getMessage(firstRun ?? run, MAX_TITLE_CHARS);
  return { runId, title, runCount: runIds.length, status, tenant, updatedAt };
}

/** Returns at most `MAX_TURNS + 1` ids, newest first. A session's own item lacks its dry runs and expired turns. */
async function listConversationRunIds(stores: Stores, run: Run): Promise<string[]> {
  const term = findSessionTerm(run);
  const runIds: string[] = [];
  for await (const { runId } of term ? queryIndex(stores, term) : []) if (runIds.push(runId) > MAX_TURNS) break;
  return runIds.length > 0 ? runIds : [run.id];
}

/** An index entry may be stale. A session's key includes its caller and tenant, so an equal key implies access. */
async function findConversationRun({ runs }: Stores, accessibleRun: Run, runId: string): Promise<Run | undefined> {
  const run = runId === accessibleRun.id ? accessibleRun : await runs.find(runId);
  return run?.created.session?.key === accessibleRun.created.session?.key ? run : undefined;
}

function getMessage(run: Run, maxChars: number): string {
  return truncateText(extractMessage(getMaskedRun(run).created.input), maxChars);
}

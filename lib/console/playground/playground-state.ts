import { stringify } from 'safe-stable-stringify';
import { replaceMessage } from '../../api/contract/chat-message.ts';
import { type AgentInfo, ApiError, type Conversation } from '../../client/index.ts';
import type { AgentDetails } from '../agents/agent-details.ts';
import { client } from '../api.ts';
import { parseJsonField, parseObjectField } from './form-values.ts';
import { getDefaultSelection, type InputSelection, loadRunSelection } from './input-selection.ts';

export interface PlaygroundState extends InputSelection {
  sessionId: string;
  dryRun: boolean;
  files: File[];
  /** The run in the page's URL: the displayed run, or any run of the displayed conversation. */
  runId?: string;
  /** The conversation of `runId`. Undefined while it loads. */
  conversation?: Conversation;
  /** The session to which the chat has sent a message, even if the response was lost. */
  usedSession?: { id: string; scope: string };
  /** Set if a change to the form, and not New conversation, started the conversation. */
  isRestarted?: boolean;
}

export const NO_CONVERSATION = {
  runId: undefined,
  conversation: undefined,
  usedSession: undefined,
  isRestarted: undefined,
} satisfies Partial<PlaygroundState>;

export function hasChat({ interactive, memory }: AgentInfo): boolean {
  return interactive || memory.session;
}

/** An agent always has an id, so that it has a session as soon as its file gains `memory.session`. */
export function createSessionId({ kind }: AgentInfo): string {
  return kind === 'agent' ? `console-${crypto.randomUUID().slice(0, 8)}` : '';
}

export function createInitialState(details: AgentDetails): PlaygroundState {
  return { ...getDefaultSelection(details), sessionId: createSessionId(details.agent), dryRun: false, files: [] };
}

/** The API returns 404 for another caller's conversation, even if this user can read its run. */
function loadConversation(runId: string): Promise<Conversation> {
  return client.getConversation(runId).catch(async (error: Error) => {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
    await client.getRun(runId);
    throw new Error(`Another user or a trigger started run ${runId}, so you can open it only under Runs.`);
  });
}

/** Loads the conversation of `runId`, and the form as it was for the last turn. */
export async function loadRunState(agent: AgentInfo, runId: string): Promise<Partial<PlaygroundState>> {
  const conversation = await loadConversation(runId);
  if (conversation.agent !== agent.name) throw new Error(`Run ${runId} is a run of ${conversation.agent}.`);
  const lastRunId = conversation.turns.at(-1)?.runId ?? runId;
  const [selection, { dryRun = false }] = await Promise.all([
    // A chat has already sent its files.
    loadRunSelection(lastRunId, { includesFiles: !hasChat(agent) }),
    client.getRun(lastRunId),
  ]);
  // A session with no `sessionId` has the id that `memory.session.id` renders.
  const sessionId = selection.sessionId ?? (conversation.hasSession ? '' : createSessionId(agent));
  const isChat = conversation.hasSession || agent.interactive;
  const usedSession = isChat ? { id: sessionId, scope: computeScope(selection) } : undefined;
  return { ...selection, sessionId, dryRun, conversation, usedSession };
}

/**
 * Serializes all of the form's values except the message. Any of them may identify a customer, so a session is used
 * for one scope only. Throws if a field is not JSON.
 */
export function computeScope({ input, context }: InputSelection): string {
  return stringify([replaceMessage(parseJsonField('The input', input), ''), parseObjectField('The context', context)]);
}

/** Whether the form differs from the chat's session, so that the next message starts another one. */
export function isSessionOutdated(state: PlaygroundState): boolean {
  const { usedSession, sessionId } = state;
  try {
    return usedSession !== undefined && (usedSession.id !== sessionId || usedSession.scope !== computeScope(state));
  } catch {
    // The invalid field is reported when the user sends the message.
    return false;
  }
}

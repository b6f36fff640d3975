import type { JSX } from 'preact';
import { replaceMessage } from '../../api/contract/chat-message.ts';
import type { Result } from '../../client/index.ts';
import { stringifyJson } from '../../core/util/json.ts';
import type { AgentDetails } from '../agents/agent-details.ts';
import { client } from '../api.ts';
import { type UpdateState, useRetainedState } from '../hooks/use-retained-state.ts';
import { uploadFiles } from './attachments.ts';
import { parseJsonField, parseObjectField } from './form-values.ts';
import { usePendingWriteDialog } from './pending-write-dialog.tsx';
import {
  computeScope,
  createInitialState,
  createSessionId,
  hasChat,
  isSessionOutdated,
  NO_CONVERSATION,
  type PlaygroundState,
} from './playground-state.ts';
import { sendOnce } from './send-once.ts';

interface ChatMessage {
  text: string;
  files: File[];
  /** The interactive run that is waiting for this message, if there is one. */
  recipient?: { runId: string; onReceived(run: Result): void };
}

export interface PlaygroundController {
  state: PlaygroundState;
  updateState: UpdateState<PlaygroundState>;
  dialog?: JSX.Element;
  /** Sends the form, with `message` in its input if there is one. Returns false if the user aborts. */
  submitForm(formId: string, message?: ChatMessage): Promise<boolean>;
  startNewConversation(): Promise<void>;
}

export function usePlayground(details: AgentDetails): PlaygroundController {
  const { agent } = details;
  const [state, updateState] = useRetainedState(agent.name, () => createInitialState(details));
  const [dialog, confirmLeavingRun] = usePendingWriteDialog();
  const lastRunId = state.conversation?.turns.at(-1)?.runId;

  /** Returns the id of the session for the next request, or undefined if the user aborts. */
  async function selectSession(): Promise<string | undefined> {
    const { usedSession, sessionId } = state;
    const isRestarted = hasChat(agent) && isSessionOutdated(state);
    const isContinued = hasChat(agent) && usedSession && !isRestarted;
    const keepsLastRun = isContinued && agent.memory.session;
    if (!keepsLastRun && !(await confirmLeavingRun(lastRunId))) return undefined;
    if (!hasChat(agent) || isContinued) return sessionId;
    const id = usedSession?.id === sessionId ? createSessionId(agent) : sessionId;
    updateState({ ...NO_CONVERSATION, sessionId: id, usedSession: { id, scope: computeScope(state) }, isRestarted });
    return id;
  }

  async function submitForm(formId: string, message?: ChatMessage): Promise<boolean> {
    const formInput = parseJsonField('The input', state.input);
    const input = message ? replaceMessage(formInput, message.text) : formInput;
    const context = state.context.trim() ? parseObjectField('The context', state.context) : undefined;
    const files = [...state.files, ...(message?.files ?? [])];
    const recipient = isSessionOutdated(state) ? undefined : message?.recipient;
    const sessionId = await selectSession();
    if (sessionId === undefined) return false;
    const acceptsSessionId = agent.memory.session || agent.kind === 'workflow';
    const request = {
      input,
      context,
      sessionId: (acceptsSessionId && sessionId.trim()) || undefined,
      dryRun: state.dryRun,
      stream: true,
    };
    const outcome = await sendOnce(formId, [stringifyJson(request), ...files], async (idempotencyKey) => {
      const attachments = await uploadFiles(files, idempotencyKey);
      const startMethod = agent.kind === 'agent' ? 'runAgent' : 'runWorkflow';
      const run = await (message && recipient
        ? client.sendMessage(recipient.runId, { text: message.text, attachments }, { idempotencyKey })
        : client[startMethod](agent.name, { ...request, attachments }, { idempotencyKey }));
      recipient?.onReceived(run);
      return { runId: run.runId, conversation: await client.getConversation(run.runId) };
    });
    updateState((latestState) => ({
      // The user may have opened another conversation during the request.
      ...(latestState.sessionId === sessionId && outcome),
      // A file that a chat has sent is in its history, and must not be sent with each later message.
      ...(hasChat(agent)
        ? { files: latestState.files.filter((file) => !files.includes(file)) }
        : { usedSession: undefined }),
    }));
    return true;
  }

  async function startNewConversation(): Promise<void> {
    if (await confirmLeavingRun(lastRunId)) updateState({ ...NO_CONVERSATION, sessionId: createSessionId(agent) });
  }

  return { state, updateState, dialog, submitForm, startNewConversation };
}

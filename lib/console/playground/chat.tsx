import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { AgentInfo, Result } from '../../client/index.ts';
import { useAction } from '../hooks/use-action.ts';
import type { LiveRun } from '../hooks/use-run.ts';
import { Banner, EmptyState, ErrorBanner } from '../parts/states.tsx';
import { RunControls } from '../run/controls.tsx';
import { isAwaitingMessage } from '../run/run-view.tsx';
import { ChatLog } from './chat-log.tsx';
import { ChatTurn } from './chat-turn.tsx';
import { MessageForm } from './message-form.tsx';
import { isSessionOutdated } from './playground-state.ts';
import { useStartAction } from './run-panel.tsx';
import type { PlaygroundController } from './use-playground.ts';

interface Props {
  agent: AgentInfo;
  controller: PlaygroundController;
  /** Rendered in the log while its conversation loads. */
  children: ComponentChildren;
}

export function Chat({ agent, controller, children }: Props): JSX.Element {
  const { state, submitForm, startNewConversation } = controller;
  const { conversation, runId, usedSession, isRestarted } = state;
  // A run from before the file gained `memory.session` is in no session's history.
  const turns = (usedSession && conversation?.turns) || [];
  const lastRunId = turns.at(-1)?.runId;
  const [liveRun, setLiveRun] = useState<LiveRun>();
  const [sentReply, setSentReply] = useState<{ runId: string; stepCount: number; text: string }>();
  const [replyCount, setReplyCount] = useState(0);
  const run = liveRun?.value?.runId === lastRunId ? liveRun?.value : undefined;
  const sendAction = useStartAction(agent);
  const restartAction = useAction();

  const formId = `chat:${agent.name}`;
  const isOutdated = isSessionOutdated(state);
  const isReplyPending =
    run && !run.endedAt && sentReply?.runId === run.runId && sentReply.stepCount === run.steps.length;
  const recipientRun = run && isAwaitingMessage(run) && !isReplyPending ? run : undefined;
  const isLoading = runId && !conversation;
  const canSend = !isLoading && (!lastRunId || isOutdated || run?.endedAt || recipientRun);
  async function sendMessage(text: string, files: File[]): Promise<boolean> {
    const onReceived = ({ runId: recipientRunId, steps, pending }: Result): void => {
      // A repeated request returns a run that may already have answered the message.
      const isUnanswered = pending.length === 0 && steps.length === recipientRun?.steps.length;
      if (isUnanswered) setSentReply({ runId: recipientRunId, stepCount: steps.length, text });
      setReplyCount((count) => count + 1);
      liveRun?.reload();
    };
    return submitForm(formId, { text, files, recipient: recipientRun && { runId: recipientRun.runId, onReceived } });
  }
  return (
    <div class="card stack">
      <header class="row spread">
        <h2>Chat</h2>
        <button type="button" onClick={() => restartAction.runAction(startNewConversation)}>
          New conversation
        </button>
      </header>
      <ChatLog isBusy={run?.status === 'running'} exchangeKey={`${lastRunId} ${replyCount}`}>
        {children}
        {!lastRunId && !isLoading && (
          <EmptyState icon="agent" title="Say something">
            A message replaces the text in the input. The other fields, the context and the files are sent with it.
          </EmptyState>
        )}
        {isRestarted && <p class="chat-note">New session: the input, the context or the session id changed.</p>}
        {conversation?.isTruncated && <p class="chat-note">Older turns are under Runs.</p>}
        {turns.map((turn, index) => (
          <ChatTurn
            key={turn.runId}
            turn={turn}
            isFirst={index === 0}
            {...(turn.runId === lastRunId && {
              onChange: setLiveRun,
              pendingMessage: isReplyPending ? sentReply.text : undefined,
            })}
          />
        ))}
        {isOutdated && (
          <Banner tone="accent">
            The form has changed, so your next message starts a new session, without this history.
          </Banner>
        )}
      </ChatLog>
      <MessageForm formId={formId} action={sendAction} sendMessage={canSend ? sendMessage : undefined} />
      <div class="chat-controls">{run && liveRun && <RunControls run={run} onDone={liveRun.reload} />}</div>
      <ErrorBanner error={restartAction.error} />
    </div>
  );
}

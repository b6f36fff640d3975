import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { AgentInfo } from '../../client/index.ts';
import type { AgentDetails } from '../agents/agent-details.ts';
import { useLoad } from '../hooks/use-load.ts';
import { DryRunCheckbox, TextField } from '../parts/fields.tsx';
import { Banner, EmptyState, LoadBoundary } from '../parts/states.tsx';
import { buildHref, useRoute } from '../route.ts';
import { EmbeddedRunView } from '../run/run-view.tsx';
import { getUser } from '../user.ts';
import { Chat } from './chat.tsx';
import { buildConversationHref, ConversationList } from './conversation-list.tsx';
import { AttachButton, AttachedFiles } from './file-picker.tsx';
import { InputPicker } from './input-picker.tsx';
import { useSourceUpdates } from './input-selection.ts';
import { hasChat, loadRunState, NO_CONVERSATION } from './playground-state.ts';
import { RunPanel, useStartAction } from './run-panel.tsx';
import { type PlaygroundController, usePlayground } from './use-playground.ts';

export function Playground(details: AgentDetails): JSX.Element {
  const { agent } = details;
  const controller = usePlayground(details);
  const { state, updateState, submitForm } = controller;
  const { source, input, context, sessionId, dryRun, files, warnings, runId, conversation } = state;
  const action = useStartAction(agent);
  useRunUrlSync(agent, controller);
  useSourceUpdates(details, source, updateState);

  const fileProps = { files, onChange: (files: File[]) => updateState({ files }) };
  const fields = (
    <>
      <InputPicker
        details={details}
        source={source}
        onSelect={({ source, input, context, warnings, files: runFiles }) =>
          updateState((latestState) => ({ source, input, context, warnings, files: runFiles ?? latestState.files }))
        }
        onError={(error) => action.runAction(() => Promise.reject(error))}
      />
      <TextField label="Input (JSON)" rows={8} value={input} onChange={(input) => updateState({ input, source: '' })} />
      {!getUser() && (
        <TextField
          label="Context (JSON, optional)"
          rows={4}
          value={context}
          onChange={(context) => updateState({ context, source: '' })}
        />
      )}
      <div class="row">
        <AttachButton label="Attach files" {...fileProps} />
      </div>
      <AttachedFiles {...fileProps} />
      {warnings.map((warning) => (
        <Banner key={warning} tone="caution">
          {warning}
        </Banner>
      ))}
      <DryRunCheckbox isForced={agent.dryRun} value={dryRun} onChange={(dryRun) => updateState({ dryRun })} />
    </>
  );
  const sessionField = (agent.memory.session || agent.kind === 'workflow') && (
    <TextField label="Session id (optional)" value={sessionId} onChange={(sessionId) => updateState({ sessionId })} />
  );
  const loader = runId && !conversation && <RunStateLoader key={runId} agent={agent} runId={runId} {...controller} />;
  return (
    <RunPanel
      submitLabel="Run"
      action={action}
      fields={fields}
      footer={sessionField}
      isOutcomeFirst={hasChat(agent)}
      startRun={() => submitForm(`run:${agent.name}`)}
    >
      {hasChat(agent) ? (
        <>
          <Chat agent={agent} controller={controller}>
            {loader}
          </Chat>
          <ConversationList agentName={agent.name} />
        </>
      ) : runId ? (
        loader || <EmbeddedRunView key={runId} runId={runId} />
      ) : (
        <EmptyState icon="play" title="Nothing has run yet">
          Pick or paste an input, and press Run. The answer and each step appear here as they happen.
        </EmptyState>
      )}
      {controller.dialog}
    </RunPanel>
  );
}

/** Copies the URL's `run` parameter to `state.runId` after a navigation, and `state.runId` to the URL otherwise. */
function useRunUrlSync({ name }: AgentInfo, { state: { runId }, updateState }: PlaygroundController): void {
  const urlRunId = useRoute().query.get('run') ?? undefined;
  const previousUrlRunId = useRef<string | undefined>(undefined);
  useEffect(() => {
    const isNavigation = urlRunId && urlRunId !== previousUrlRunId.current;
    previousUrlRunId.current = urlRunId;
    // Effects are deferred, so the user may already have left the page.
    if (urlRunId === runId || location.hash.split('?')[0] !== buildHref(['agents', name, 'playground'])) return;
    if (isNavigation) updateState({ ...NO_CONVERSATION, runId: urlRunId });
    else location.replace(buildConversationHref(name, runId));
  }, [urlRunId, runId]);
}

function RunStateLoader({
  agent,
  runId,
  updateState,
}: Pick<PlaygroundController, 'updateState'> & { agent: AgentInfo; runId: string }): JSX.Element {
  const loadState = useLoad(() => loadRunState(agent, runId));
  useEffect(() => loadState.value && updateState(loadState.value), [loadState.value]);
  return <LoadBoundary loadState={loadState}>{() => null}</LoadBoundary>;
}

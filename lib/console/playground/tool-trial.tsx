import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { buildTrialName, TRIAL_ARGUMENTS_KEY } from '../../api/contract/trial.ts';
import type { ToolSpec } from '../../core/manifest/tool.ts';
import { stringifyJson } from '../../core/util/json.ts';
import type { AgentDetails } from '../agents/agent-details.ts';
import { trialClient } from '../api.ts';
import { useRetainedState } from '../hooks/use-retained-state.ts';
import { Collapsible } from '../parts/collapsible.tsx';
import { DryRunCheckbox, Select, TextField } from '../parts/fields.tsx';
import { EmptyState } from '../parts/states.tsx';
import { CodeBlock, LongText } from '../parts/text.tsx';
import { buildHref } from '../route.ts';
import { EmbeddedRunView } from '../run/run-view.tsx';
import { buildPlaceholderValue, parseJsonField, parseObjectField, toFieldText } from './form-values.ts';
import { getDefaultSelection, useSourceUpdates } from './input-selection.ts';
import { usePendingWriteDialog } from './pending-write-dialog.tsx';
import { RunPanel, useStartAction } from './run-panel.tsx';
import { sendOnce } from './send-once.ts';

export function ToolTrial({ toolName, ...details }: AgentDetails & { toolName?: string }): JSX.Element {
  const { agent, playgroundData } = details;
  const { tools } = playgroundData;
  const tool = toolName ? tools.find(({ name }) => name === toolName) : tools[0];
  const buildToolHref = (name: string): string => buildHref(['agents', agent.name, 'tools', name]);
  // Name the default tool in the URL, so that an edit to the file cannot replace it with another.
  useEffect(() => {
    if (!toolName && tool) location.replace(buildToolHref(tool.name));
  }, [toolName, tool?.name]);
  return (
    <>
      {tools.length > 0 && (
        <div class="tool-menu">
          <Select label="Tool" value={tool?.name ?? ''} onChange={(name) => location.replace(buildToolHref(name))}>
            <option value="" hidden>
              Choose a tool
            </option>
            {tools.map(({ name }) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </Select>
        </div>
      )}
      {tool ? (
        <ToolTrialForm key={tool.name} tool={tool} {...details} />
      ) : (
        <EmptyState
          icon="tool"
          title={toolName ? `There is no tool named ${toolName} to try` : 'There is no tool to try'}
        >
          This page offers the tools of {agent.name} that work outside a run, and only for local files.
        </EmptyState>
      )}
    </>
  );
}

function ToolTrialForm({ tool, ...details }: AgentDetails & { tool: ToolSpec }): JSX.Element {
  const name = buildTrialName(details.agent.name, tool.name);
  const [state, updateState] = useRetainedState(name, () => ({
    ...getDefaultSelection(details),
    editedArgs: undefined as string | undefined,
    dryRun: false,
    runId: '',
  }));
  const [lastTrial, updateLastTrial] = useRetainedState('trial:last', () => ({ runId: '' }));
  const [dialog, confirmLeavingRun] = usePendingWriteDialog();
  const action = useStartAction(details.agent);
  const { source, input, context, dryRun, runId } = state;
  const args = state.editedArgs ?? toFieldText(buildPlaceholderValue(tool.parameters));
  useSourceUpdates(details, source, updateState);

  async function startRun(): Promise<boolean> {
    const request = {
      input: parseJsonField('The input', input),
      context: {
        ...parseObjectField('The context', context),
        [TRIAL_ARGUMENTS_KEY]: parseObjectField('The arguments field', args),
      },
      dryRun,
    };
    if (!(await confirmLeavingRun(lastTrial.runId))) return false;
    updateLastTrial({ runId: '' });
    const run = await sendOnce(name, [stringifyJson(request)], (idempotencyKey) =>
      trialClient.runWorkflow(name, request, { idempotencyKey }),
    );
    updateState({ runId: run.runId });
    updateLastTrial({ runId: run.runId });
    return true;
  }
  const fields = (
    <>
      <TextField
        label="Arguments (JSON)"
        rows={6}
        value={args}
        onChange={(editedArgs) => updateState({ editedArgs })}
      />
      <Collapsible summary="Input and context, for fixed values">
        <TextField
          label="Input (JSON)"
          rows={5}
          value={input}
          onChange={(input) => updateState({ input, source: '' })}
        />
        <TextField
          label="Context (JSON)"
          rows={4}
          value={context}
          onChange={(context) => updateState({ context, source: '' })}
        />
      </Collapsible>
      <DryRunCheckbox isForced={details.agent.dryRun} value={dryRun} onChange={(dryRun) => updateState({ dryRun })} />
    </>
  );
  const footer = (
    <>
      <Collapsible summary="Parameters">
        <CodeBlock label="JSON Schema" value={tool.parameters} />
      </Collapsible>
      <div class="muted">
        <LongText text={tool.description} initialChars={300} />
      </div>
    </>
  );
  return (
    <RunPanel submitLabel="Call the tool" action={action} startRun={startRun} fields={fields} footer={footer}>
      {runId ? (
        <EmbeddedRunView key={runId} runId={runId} />
      ) : (
        <EmptyState icon="tool" title="Try this tool by itself">
          The call is validated and logged like an agent's tool call. A write waits for your approval.
        </EmptyState>
      )}
      {dialog}
    </RunPanel>
  );
}

import type { JSX } from 'preact';
import type { AgentInfo, StepOutline } from '../../client/index.ts';
import { Badge, type Tone } from '../parts/badge.tsx';
import { Icon } from '../parts/icon.tsx';
import { buildHref } from '../route.ts';
import { GraphNode, StartNode, ToolBadges } from './nodes.tsx';

/** A step's execution summary in one run, aggregated over all loop iterations. */
export interface StepVisit {
  label: string;
  tone: Tone;
  reason: string;
  isSkipped: boolean;
  /** The values of a switch's selected cases. Null is its default case. */
  takenCases: Set<string | null>;
}

interface GraphData {
  tools: AgentInfo['tools'];
  /** By step id. Set in the graph of a run. */
  visits?: Map<string, StepVisit>;
}

export function WorkflowGraph({ agent }: { agent: AgentInfo }): JSX.Element {
  return (
    <div class="workflow-graph">
      <StartNode agent={agent} />
      <StepSequence steps={agent.steps ?? []} tools={agent.tools} />
      <span class="edge" />
      <GraphNode icon="output" tone="success" kind="Output" name="Result" />
    </div>
  );
}

export function StepSequence({ steps, ...graphData }: GraphData & { steps: StepOutline[] }): JSX.Element {
  return (
    <ol class="flow">
      {steps.map((step) => (
        <li key={step.id} class={graphData.visits?.get(step.id)?.isSkipped === false ? 'visited' : undefined}>
          <span class="edge" />
          <StepNode step={step} {...graphData} />
        </li>
      ))}
    </ol>
  );
}

function StepNode({ step, ...graphData }: GraphData & { step: StepOutline }): JSX.Element {
  const { id, kind, agent, onError, cases = [] } = step;
  const { tools, visits } = graphData;
  const conditionBadge = step.conditional && <Badge>Conditional</Badge>;
  const visitNote = visits && <VisitNote step={step} visit={visits.get(id)} />;
  // The `id` of a switch or a loop defaults to its `kind`.
  const label = id === kind ? undefined : id;
  if (kind === 'forEach') {
    return (
      <div class="loop">
        <div class="row">
          <Icon name="loop" />
          <strong>For each item</strong> {label && <code>{label}</code>} {conditionBadge}
        </div>
        {visitNote}
        <StepSequence steps={step.steps ?? []} {...graphData} />
      </div>
    );
  }
  if (kind === 'switch') {
    return (
      <>
        <GraphNode icon="branch" kind="Switch" name={label ?? `One of ${cases.length + 1} branches`}>
          {conditionBadge}
          {visitNote}
        </GraphNode>
        <ul class="branches">
          {[...cases, { value: null, steps: step.default ?? [] }].map(({ value, steps }, index) => (
            <li key={index} class={visits?.get(id)?.takenCases.has(value) ? 'visited' : undefined}>
              <code class="branch-label">{value ?? 'otherwise'}</code>
              <StepSequence steps={steps} {...graphData} />
            </li>
          ))}
        </ul>
      </>
    );
  }
  const tool = tools.find(({ name }) => name === step.tool);
  return (
    <>
      <GraphNode
        icon={kind}
        tone={agent ? 'accent' : 'neutral'}
        kind={agent ? 'Agent' : tool ? `Tool · ${tool.type}` : 'Tool'}
        name={id}
      >
        {agent && <a href={buildHref(['agents', agent])}>{agent}</a>}
        {tool && <ToolBadges tool={tool} />}
        {conditionBadge}
        {onError === 'continue' && <Badge>Continues on error</Badge>}
        {visitNote}
      </GraphNode>
      {Array.isArray(onError) && (
        <div class="loop fallback">
          <strong>On error, replaces the remaining steps</strong>
          <StepSequence steps={onError} {...graphData} />
        </div>
      )}
    </>
  );
}

/** Has a fixed height, so that the graph keeps its size while the run progresses. */
function VisitNote({ step, visit }: { step: StepOutline; visit?: StepVisit }): JSX.Element {
  const isSwitch = step.kind === 'switch';
  // A run from an earlier release recorded no decision of a switch or a loop.
  const { label = step.agent || step.tool ? 'Not run' : 'No decision recorded', tone, reason } = visit ?? {};
  return (
    <div class="visit-note">
      <Badge tone={tone}>
        <span class="truncate" title={label}>
          {label}
        </span>
      </Badge>
      {(isSwitch || step.conditional) && <p title={reason}>{reason}</p>}
    </div>
  );
}

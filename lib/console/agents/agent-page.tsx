import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import { Collapsible } from '../parts/collapsible.tsx';
import { Page } from '../parts/page.tsx';
import { Banner, EmptyState, ErrorBanner, Skeleton } from '../parts/states.tsx';
import { CodeBlock } from '../parts/text.tsx';
import { Playground } from '../playground/playground.tsx';
import { ToolTrial } from '../playground/tool-trial.tsx';
import { buildHref } from '../route.ts';
import { canRequest, describeRequiredPermission } from '../user.ts';
import { type AgentDetails, type AgentLookup, loadAgentLookup } from './agent-details.ts';
import { AgentGraph } from './agent-graph.tsx';
import { useDefinitions } from './definitions.ts';
import { WorkflowGraph } from './workflow-graph.tsx';

interface Props {
  name: string;
  tab?: string;
  tool?: string;
}

export function AgentPage({ name, tab = '', tool }: Props): JSX.Element {
  const { value: lookup, error, reload } = useDefinitions(() => loadAgentLookup(name));
  // The forms stay mounted if the file is deleted, which some editors do briefly when they save it.
  const lastDetails = useRef(lookup?.details);
  const details = lookup?.details ?? lastDetails.current;
  lastDetails.current = details;
  const tabs = [
    ['', 'Overview'],
    ['playground', 'Playground'],
    ...(details?.playgroundData.tools.length ? [['tools', 'Try a tool']] : []),
  ] as [path: string, label: string][];
  const description = details?.agent.description;
  return (
    <Page
      title={name}
      parent={['Agents', buildHref(['agents'])]}
      description={
        <p class="agent-description" title={description}>
          {details?.agent.dryRun && <strong>Dry-run stage. </strong>}
          {description}
        </p>
      }
      actions={
        canRequest('listRuns') && (
          <a class="button" href={buildHref(['runs'], { agent: name })}>
            See its runs
          </a>
        )
      }
    >
      {details && (
        <nav class="tabs" aria-label={name}>
          {tabs.map(([path, label]) => (
            <a key={path} href={buildHref(['agents', name, path])} aria-current={path === tab ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
      )}
      {details && <AgentTab details={details} tab={tab} tool={tool} />}
      {!lookup && !error && <Skeleton />}
      <div class="page-notices stack">
        <ErrorBanner error={error} onRetry={reload} />
        {lookup && <DefinitionErrorBanner name={name} {...lookup} />}
      </div>
    </Page>
  );
}

function AgentTab({ details, tab, tool }: Omit<Props, 'name'> & { details: AgentDetails }): JSX.Element {
  if (tab === 'tools') return <ToolTrial {...details} toolName={tool} />;
  if (!tab) return <Overview {...details} />;
  if (tab !== 'playground')
    return (
      <EmptyState icon="info" title="There is no such tab">
        Select one of the tabs above.
      </EmptyState>
    );
  if (canRequest('runAgent')) return <Playground {...details} />;
  return (
    <EmptyState icon="stop" title="You cannot start runs">
      {describeRequiredPermission('Starting a run', 'runAgent')}
    </EmptyState>
  );
}

function DefinitionErrorBanner({ name, details, definitionError }: AgentLookup & { name: string }): JSX.Element | null {
  if (!definitionError)
    return details ? null : <Banner tone="danger">There is no agent or workflow named {name}.</Banner>;
  return (
    <Banner tone="danger">
      <strong>The file has errors.</strong>{' '}
      {details?.agent.definitionError && 'No run starts until you fix them. This page shows its last valid version.'}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a scrollable element must accept the keyboard's focus. */}
      <div class="text mono diagnostics" tabIndex={0}>
        {definitionError}
      </div>
    </Banner>
  );
}

function Overview({ agent, playgroundData }: AgentDetails): JSX.Element {
  const schemas = [
    ['Input schema', agent.input],
    ['Output schema', agent.output?.schema],
  ] as const;
  return (
    <>
      <section class="canvas" aria-label="Graph">
        {agent.kind === 'agent' ? (
          <AgentGraph agent={agent} playgroundData={playgroundData} />
        ) : (
          <WorkflowGraph agent={agent} />
        )}
      </section>
      {playgroundData.backtestCommand && (
        <section class="card stack" aria-label="Backtest">
          <h2>Backtest</h2>
          <p class="muted">
            Runs the current file on the labelled runs of the last 30 days, with their recorded tool results and no
            write.
          </p>
          <CodeBlock label="Command" value={playgroundData.backtestCommand} />
        </section>
      )}
      {schemas.map(
        ([label, schema]) =>
          schema && (
            <Collapsible key={label} class="card" summary={label}>
              <CodeBlock label="JSON Schema" value={schema} />
            </Collapsible>
          ),
      )}
    </>
  );
}

import type { JSX } from 'preact';
import { Badge, ModeBadges } from '../parts/badge.tsx';
import { buildHref } from '../route.ts';
import type { AgentDetails } from './agent-details.ts';
import { GraphNode, SchemaFields, StartNode, ToolBadges } from './nodes.tsx';

export function AgentGraph({ agent, playgroundData }: AgentDetails): JSX.Element {
  const { name, model = '', tools, memory, output, interactive, scripted } = agent;
  const memoryLabels = [memory.session && 'Session', memory.longTerm && 'Long-term'].filter(Boolean);
  const hasMemory = memoryLabels.length > 0;
  const findTrialHref = (tool: string): string | undefined =>
    playgroundData.tools.some((candidate) => candidate.name === tool)
      ? buildHref(['agents', name, 'tools', tool])
      : undefined;
  return (
    <div class="agent-graph">
      <div class="input-node">
        <StartNode agent={agent} />
      </div>
      <div class="model-node">
        <GraphNode icon="model" tone="accent" kind="Model" name={model}>
          {interactive && <Badge>Interactive</Badge>}
          <ModeBadges scripted={scripted} />
        </GraphNode>
      </div>
      {(tools.length > 0 || hasMemory) && (
        <ul class="capabilities" aria-label="Tools and memory">
          {tools.map((tool) => (
            <li key={tool.name}>
              <GraphNode
                icon="tool"
                kind={tool.type === tool.name ? 'Tool' : `Tool · ${tool.type}`}
                name={tool.name}
                link={findTrialHref(tool.name)}
              >
                <ToolBadges tool={tool} />
              </GraphNode>
            </li>
          ))}
          {hasMemory && (
            <li>
              <GraphNode icon="memory" kind="Memory" name={memoryLabels.join(', ')} />
            </li>
          )}
        </ul>
      )}
      <div class="output-node">
        <GraphNode icon="output" tone="success" kind="Output" name={output?.schema ? 'Validated JSON' : 'Text'}>
          <SchemaFields schema={output?.schema} />
        </GraphNode>
      </div>
    </div>
  );
}

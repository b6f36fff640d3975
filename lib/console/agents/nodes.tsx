import type { ComponentChildren, JSX } from 'preact';
import type { AgentInfo } from '../../client/index.ts';
import { isObject, type Json } from '../../core/util/json.ts';
import { Badge, type Tone } from '../parts/badge.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';

interface Props {
  icon: IconName;
  tone?: Tone;
  kind: string;
  name: string;
  link?: string;
  children?: ComponentChildren;
}

const TRIGGER_LABELS: Record<AgentInfo['triggers'][number], string> = {
  guardduty: 'GuardDuty',
  securityhub: 'Security Hub',
  eventbridge: 'EventBridge',
  webhook: 'Webhook',
  schedule: 'Schedule',
};

export function GraphNode({ icon, tone = 'neutral', kind, name, link, children }: Props): JSX.Element {
  return (
    <div class="node">
      <span class={`icon-tile ${tone}`}>
        <Icon name={icon} />
      </span>
      <div>
        <div class="node-kind">{kind}</div>
        <strong>{link ? <a href={link}>{name}</a> : name}</strong>
        <div class="row">{children}</div>
      </div>
    </div>
  );
}

export function StartNode({ agent: { triggers, input } }: { agent: AgentInfo }): JSX.Element {
  const sources = [...new Set(triggers.map((type) => TRIGGER_LABELS[type])), 'API'];
  return (
    <GraphNode icon="trigger" kind="Started by" name={sources.join(', ')}>
      <SchemaFields schema={input} />
    </GraphNode>
  );
}

export function SchemaFields({ schema }: { schema?: Json }): JSX.Element {
  const propertyNames = isObject(schema) && isObject(schema.properties) ? Object.keys(schema.properties) : [];
  return (
    <>
      {propertyNames.map((name) => (
        <code key={name}>{name}</code>
      ))}
    </>
  );
}

export function ToolBadges({ tool: { effect, approval } }: { tool: AgentInfo['tools'][number] }): JSX.Element {
  const needsApproval = approval === 'always' || (approval === 'writes' && effect === 'write');
  return (
    <>
      <Badge tone={effect === 'write' ? 'caution' : 'neutral'}>{effect === 'write' ? 'Writes' : 'Reads'}</Badge>
      {needsApproval && <Badge tone="accent">Needs approval</Badge>}
      {approval === 'conditional' && <Badge tone="accent">Approval by rule</Badge>}
      {approval === 'never' && effect === 'write' && <Badge>No approval</Badge>}
    </>
  );
}

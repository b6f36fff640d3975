import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { type AgentDefinition, compileAgent, compileAgentFile } from '../compiler/index.ts';
import type { CompiledAgent } from '../core/manifest/agent.ts';
import { listSlackTargets } from '../core/manifest/tool.ts';
import { Backend, type BackendProps } from './backend.ts';
import { Machine } from './machine.ts';
import { Monitoring } from './monitoring.ts';
import { Triggers } from './triggers.ts';

export interface AgentProps extends BackendProps {
  /** The path of the agent file. Set either this or `definition`. */
  readonly file?: string;
  /**
   * The content of an agent file.
   * Its paths are relative to the working directory, and its name defaults to the construct id.
   */
  readonly definition?: AgentDefinition;
  /**
   * Another agent's `backend`, to share its table and bucket. It determines the stage, key, VPC and log retention.
   * @default a new backend for this agent
   */
  readonly backend?: Backend;
  /**
   * For an agent with triggers: receives the alarms for failed runs and undelivered alerts.
   * @default the alarms have no action
   */
  readonly alarmTopic?: ITopic;
}

/** Deploys one agent. */
export class Agent extends Machine {
  constructor(scope: Construct, id: string, props: AgentProps) {
    if (props.backend && (props.encryptionKey || props.vpc || props.logRetention)) {
      throw new Error(
        `${id}: encryptionKey, vpc and logRetention cannot be combined with backend. Set them on the shared backend.`,
      );
    }
    const stage = props.stage ?? props.backend?.stage;
    if (props.backend && props.backend.stage !== stage)
      throw new Error(`${id}: stage "${stage}" differs from the stage of backend. Stages cannot share a backend.`);
    const compiledAgent = compileAgentFromProps({ ...props, stage }, id);
    if (compiledAgent.manifest.triggers?.some(({ type }) => type === 'webhook')) {
      throw new Error(`${id}: a webhook trigger requires the HTTP API. Deploy the agent's directory with Agents.`);
    }
    if (compiledAgent.manifest.tools.flatMap(listSlackTargets).length > 0)
      throw new Error(`${id}: "notify.slack" requires the HTTP API. Deploy the agent's directory with Agents.`);
    super(scope, id, compiledAgent, (self) => props.backend ?? new Backend(self, 'Backend', props));
    const { backend, stateMachine } = this;
    const { deadLetters: deadLetterQueue } = new Triggers(this, 'Triggers', {
      backend,
      manifests: [compiledAgent.manifest],
      stateMachines: [stateMachine],
    });
    // No caller waits for a triggered run, so a failure would go unnoticed without alarms.
    if (deadLetterQueue)
      new Monitoring(this, 'Monitoring', { backend, deadLetters: deadLetterQueue, alarmTopic: props.alarmTopic });
  }
}

function compileAgentFromProps({ file, definition, stage }: AgentProps, id: string): CompiledAgent {
  if (file && !definition) return compileAgentFile(file, { stage });
  if (definition && !file) return compileAgent(definition, { directory: '.', name: id, stage });
  throw new Error(`${id}: set exactly one of the Agent props "file" and "definition".`);
}

import { NestedStack } from 'aws-cdk-lib';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { compilePath } from '../compiler/index.ts';
import { Api, type ApiProps } from './api.ts';
import { Backend, type BackendProps } from './backend.ts';
import { Machine } from './machine.ts';
import { Monitoring } from './monitoring.ts';
import { Triggers } from './triggers.ts';

/** Lambda's control plane allows an account 15 requests per second, which many concurrent stacks would exceed. */
const DEFAULT_DEPLOYMENT_CONCURRENCY = 3;

export interface AgentsProps extends BackendProps, Omit<ApiProps, 'backend' | 'manifests'> {
  /** The directory of agent and workflow files. */
  readonly path: string;
  /**
   * Receives the alarms for failed runs and undelivered alerts.
   * @default the alarms have no action
   */
  readonly alarmTopic?: ITopic;
  /**
   * The number of agents that CloudFormation creates or updates at once.
   * @default 3
   */
  readonly deploymentConcurrency?: number;
}

/** Deploys a directory of agents and workflows, which share one table, bucket, HTTP API, alert queue and dashboard. */
export class Agents extends Construct {
  readonly backend: Backend;
  readonly api: Api;
  readonly triggers: Triggers;
  readonly monitoring: Monitoring;
  /** The agents and workflows, by name. */
  readonly agents: Record<string, Machine> = {};

  constructor(scope: Construct, id: string, props: AgentsProps) {
    super(scope, id);
    const { deploymentConcurrency = DEFAULT_DEPLOYMENT_CONCURRENCY } = props;
    if (!Number.isInteger(deploymentConcurrency) || deploymentConcurrency < 1)
      throw new Error(`${id}: deploymentConcurrency is ${deploymentConcurrency}. Specify an integer of at least 1.`);
    const definitions = compilePath(props.path, { stage: props.stage });
    const manifests = definitions.map(({ manifest }) => manifest);
    const backend = new Backend(this, 'Backend', props);
    this.backend = backend;
    this.api = new Api(this, 'Api', { ...props, backend, manifests });
    const stacks: NestedStack[] = [];
    for (const compiledDefinition of definitions) {
      const { name } = compiledDefinition.manifest;
      // Always one stack per agent: a stack is limited to 500 resources, and moving an agent later would replace it.
      const stack = new NestedStack(this, `Agent-${name}`, { description: `Stepagent: ${name}` });
      this.agents[name] = new Machine(stack, 'Agent', compiledDefinition, () => backend);
      const predecessor = stacks.at(-deploymentConcurrency);
      if (predecessor) stack.addStackDependency(predecessor);
      stacks.push(stack);
    }
    const stateMachines = Object.values(this.agents).map(({ stateMachine }) => stateMachine);
    this.triggers = new Triggers(this, 'Triggers', { backend, manifests, stateMachines });
    const { deadLetters: deadLetterQueue } = this.triggers;
    this.monitoring = new Monitoring(this, 'Monitoring', {
      backend,
      deadLetters: deadLetterQueue,
      alarmTopic: props.alarmTopic,
    });
  }
}

import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ArnFormat, Aws, Stack, Tags, Token, Validations } from 'aws-cdk-lib';
import { Grant, type IGrantable, PolicyStatement, type Role } from 'aws-cdk-lib/aws-iam';
import { type IFunction, type ILayerVersion, Runtime } from 'aws-cdk-lib/aws-lambda';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import {
  CustomerManagedEncryptionConfiguration,
  DefinitionBody,
  IntegrationPattern,
  StateMachine,
  StateMachineType,
  TaskInput,
} from 'aws-cdk-lib/aws-stepfunctions';
import {
  StepFunctionsStartExecution,
  type StepFunctionsStartExecutionProps,
} from 'aws-cdk-lib/aws-stepfunctions-tasks';
import { Construct } from 'constructs';
import { buildStateMachine, type HandlerName } from '../../statemachines/index.ts';
import type { Asset, FunctionRequirement, ResourceRequirement } from '../core/manifest/requirements.ts';
import { listSlackTargets } from '../core/manifest/tool.ts';
import type { CompiledDefinition, Manifest } from '../core/manifest/workflow.ts';
import { computeHash } from '../core/util/hash.ts';
import { computeToolFunctionTimeoutMs, MODEL_FUNCTION_TIMEOUT_MS } from '../engine/lifecycle/timeouts.ts';
import type { StateMachineMode } from '../runs/log/records.ts';
import { buildNotifyFunctionName } from '../runtime/aws/arns.ts';
import { buildFunctionName } from '../runtime/aws/functions.ts';
import type { AgentSettings } from '../runtime/aws/settings.ts';
import { buildMemberRoleTagValue, MEMBER_ROLE_TAG } from '../tools/aws/member-role-tag.ts';
import type { Backend } from './backend.ts';
import {
  createArmFunction,
  createFunctionRole,
  createLayer,
  createLogGroup,
  createManifestLayer,
  getHandlerProps,
  withTemporaryAsset,
} from './functions.ts';
import { grantInvoke, grantRequirement, isInboundSecret } from './grants.ts';

const LAMBDA_RUNTIMES = { node: Runtime.NODEJS_26_X, python: Runtime.PYTHON_3_15 };
type FunctionHandlerName = HandlerName | 'notify';

const MODEL_HANDLERS: FunctionHandlerName[] = ['think', 'format'];
/** These handlers send approval notifications, which may contain a link to the API. */
const NOTIFYING_HANDLERS: FunctionHandlerName[] = ['wait', 'tool', 'step'];
/**
 * These handlers may parse large results and documents. The others mostly wait on I/O, which is billed by memory size.
 */
const HIGH_MEMORY_HANDLERS: FunctionHandlerName[] = ['start', 'tool', 'step'];

export interface TaskProps
  extends Omit<StepFunctionsStartExecutionProps, 'stateMachine' | 'input' | 'integrationPattern'> {
  /**
   * The run's input, which may contain `JsonPath` values.
   * @default the state's entire input
   */
  readonly input?: unknown;
  /** Trusted values for `{{context.…}}`. */
  readonly context?: Record<string, unknown>;
}

class RunTask extends StepFunctionsStartExecution {
  /** The calling state machine reads the result with DescribeExecution, for which CDK grants no KMS access. */
  allowDecrypt(keyArn: string, machineArn: string): void {
    const conditions = { StringEquals: { 'kms:EncryptionContext:aws:states:stateMachineArn': machineArn } };
    this.taskPolicies?.push(new PolicyStatement({ actions: ['kms:Decrypt'], resources: [keyArn], conditions }));
  }
}

/** Replaces each null in `parameters` with a token that resolves to null, because CDK drops null members. */
function preserveNulls(parameters: object): Record<string, unknown> {
  const encodeValue = (value: unknown): unknown => {
    if (value === null || typeof value !== 'object' || Token.isUnresolved(value)) return value;
    return Array.isArray(value) ? value.map(encodeValue) : preserveNulls(value);
  };
  return Object.fromEntries(
    Object.entries(parameters).map(([key, value]) => [key, value === null ? Token.asAny(null) : encodeValue(value)]),
  );
}

/** An agent or a workflow: its state machine, the functions for its states, and one function for each code tool. */
export class Machine extends Construct {
  /** The name of the agent or workflow. */
  readonly name: string;
  readonly backend: Backend;
  readonly stateMachine: StateMachine;
  /** The role of the functions that call the model, which cannot read the tools' secrets. Undefined for a workflow. */
  readonly modelRole?: Role;
  /** The role of the functions that run tools. */
  readonly toolRole: Role;
  /** The functions that run user code, by tool. */
  readonly toolFunctions: Record<string, IFunction> = {};
  readonly #mode: StateMachineMode;
  readonly #assets: Asset[];
  readonly #functionPrefix: string;

  /** @internal */
  constructor(
    scope: Construct,
    id: string,
    compiledDefinition: CompiledDefinition,
    getBackend: (scope: Construct) => Backend,
  ) {
    super(scope, id);
    const { manifest } = compiledDefinition;
    const backend = getBackend(this);
    this.name = manifest.name;
    this.backend = backend;
    backend.agentNames.add(manifest.name);
    this.#mode = manifest.express ? 'express' : 'standard';
    this.#assets = compiledDefinition.assets;
    this.#functionPrefix = `${backend.namePrefix}-${computeHash(manifest.name).slice(0, 8)}`;

    const logGroup = createLogGroup(this, 'Logs', backend);
    const toolRequirements = manifest.tools.flatMap((tool) => tool.needs);
    this.toolRole = this.#createRole('ToolRole', logGroup, toolRequirements);
    backend.grantList(this.toolRole, ['callerRuns']);
    if (manifest.kind === 'agent') {
      this.modelRole = this.#createRole('ModelRole', logGroup, [
        ...manifest.model.needs,
        ...(manifest.longTerm?.needs ?? []),
      ]);
    }

    const agents = 'agents' in compiledDefinition ? compiledDefinition.agents.map((agent) => agent.manifest) : [];
    const layer = createManifestLayer(this, backend, [manifest, ...agents]);
    const assetLayers = this.#createAssetLayers(toolRequirements);
    const handlers = new Map<HandlerName, IFunction>();
    const getHandlerArn = (name: HandlerName): string => {
      const runsTools =
        name === 'start' ? manifest.kind === 'agent' && manifest.prefetch : ['tool', 'step'].includes(name);
      const layers = runsTools ? [layer, ...assetLayers] : [layer];
      const handler = handlers.get(name) ?? this.#createHandler(name, manifest, layers, logGroup);
      handlers.set(name, handler);
      return handler.functionArn;
    };
    this.stateMachine = this.#createStateMachine(
      buildStateMachine(manifest, { partition: Aws.PARTITION, getFunctionArn: getHandlerArn }),
    );
    for (const handler of handlers.values()) grantInvoke(this.stateMachine, handler);
    if (manifest.tools.flatMap(listSlackTargets).length > 0) {
      this.#createHandler('notify', manifest, [layer], logGroup);
      backend.allowSlackUpdates();
    }
  }

  /** Lets `grantee` start runs, by starting the state machine with `{ "input": … }`. */
  grantRun(grantee: IGrantable): Grant {
    // A reference to `stateMachine` could form a cycle with the order in which agents' stacks deploy.
    const arn = Stack.of(this).formatArn({
      service: 'states',
      resource: 'stateMachine',
      resourceName: this.backend.getMachineName(this.name, this.#mode),
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
    return Grant.addToPrincipal({ grantee, actions: ['states:StartExecution'], resourceArns: [arn] });
  }

  /**
   * Returns a state for your own state machine, which runs this agent or workflow to completion. Its result is the
   * run's result without the trace. A run that does not succeed fails the state. Pass a distinct `id` for each
   * additional state.
   */
  asTask(id: string = this.name, { input, context, ...props }: TaskProps = {}): StepFunctionsStartExecution {
    const task = new RunTask(this, `Task-${id}`, {
      stateName: id,
      stateMachine: this.stateMachine,
      integrationPattern: IntegrationPattern.RUN_JOB,
      input: TaskInput.fromObject(
        preserveNulls({ ...(input === undefined ? { 'input.$': '$' } : { input }), context }),
      ),
      resultSelector: Object.fromEntries(
        ['runId', 'status', 'text', 'output', 'usage', 'omitted'].map((key) => [`${key}.$`, `$.Output.${key}`]),
      ),
      ...props,
    });
    const { encryptionKey } = this.backend;
    if (encryptionKey)
      task.allowDecrypt(encryptionKey.keyArn, this.backend.buildArn('stateMachine', this.name, this.#mode));
    return task;
  }

  #createRole(id: string, logGroup: ILogGroup, requirements: ResourceRequirement[]): Role {
    const role = createFunctionRole(this, id, logGroup, this.backend);
    this.backend.grantRuns(role);
    for (const requirement of requirements) {
      if (requirement.kind === 'function')
        grantInvoke(role, this.toolFunctions[requirement.id] ?? this.#createToolFunction(requirement));
      else if (requirement.kind !== 'asset' && !isInboundSecret(requirement)) grantRequirement(role, requirement);
    }
    return role;
  }

  #getAsset(hash: string): Asset {
    return this.#assets.find((asset) => asset.hash === hash) as Asset;
  }

  #createAssetLayers(requirements: ResourceRequirement[]): ILayerVersion[] {
    const hashes = new Set(
      requirements.flatMap((requirement) => (requirement.kind === 'asset' ? [requirement.asset] : [])),
    );
    const writeAssets = (directory: string): void => {
      for (const hash of hashes) {
        mkdirSync(join(directory, hash));
        this.#getAsset(hash).writeTo(join(directory, hash), 'lambda');
      }
    };
    return hashes.size === 0 ? [] : [createLayer(this, 'Assets', this.backend, writeAssets)];
  }

  #createToolFunction(requirement: FunctionRequirement): IFunction {
    const scope = new Construct(this, `Code-${requirement.id}`);
    const logGroup = createLogGroup(scope, 'Logs', this.backend);
    const role = createFunctionRole(scope, 'Role', logGroup, this.backend);
    for (const permission of requirement.permissions) grantRequirement(role, permission);
    this.backend.denyRuns(role);
    if (requirement.assumedRole) {
      const { stackName } = this.node.scopes.find(Stack.isStack) as Stack;
      Tags.of(role).add(
        MEMBER_ROLE_TAG,
        buildMemberRoleTagValue(stackName, this.backend.stage, requirement.assumedRole),
      );
    }
    const toolFunction = withTemporaryAsset(
      (directory) => this.#getAsset(requirement.asset).writeTo(directory, 'lambda'),
      (code) =>
        createArmFunction(scope, 'Function', this.backend, {
          functionName: buildFunctionName(this.#functionPrefix, requirement.id),
          runtime: LAMBDA_RUNTIMES[requirement.runtime],
          handler: requirement.handler,
          timeoutMs: requirement.timeoutMs,
          memorySize: requirement.memoryMb,
          code,
          logGroup,
          role,
        }),
    );
    this.toolFunctions[requirement.id] = toolFunction;
    return toolFunction;
  }

  /** No state invokes `notify`: other functions do, by name, to update Slack messages without the bot token. */
  #createHandler(
    name: FunctionHandlerName,
    manifest: Manifest,
    layers: ILayerVersion[],
    logGroup: ILogGroup,
  ): IFunction {
    const isModelHandler = MODEL_HANDLERS.includes(name);
    const settings: AgentSettings = {
      ...this.backend.settings,
      ...(NOTIFYING_HANDLERS.includes(name) && this.backend.apiUrl && { STEPAGENT_API_URL: this.backend.apiUrl }),
      STEPAGENT_LAYER: '/opt',
      STEPAGENT_FUNCTION_PREFIX: this.#functionPrefix,
    };
    return createArmFunction(this, name.charAt(0).toUpperCase() + name.slice(1), this.backend, {
      ...getHandlerProps(name),
      functionName: name === 'notify' ? buildNotifyFunctionName(this.backend.namePrefix, manifest.name) : undefined,
      description: `${manifest.name}: ${name}`,
      environment: { ...settings },
      role: isModelHandler ? this.modelRole : this.toolRole,
      timeoutMs: isModelHandler ? MODEL_FUNCTION_TIMEOUT_MS : computeToolFunctionTimeoutMs(manifest),
      memorySize: HIGH_MEMORY_HANDLERS.includes(name) ? 1024 : 512,
      layers,
      logGroup,
    });
  }

  #createStateMachine(definition: object): StateMachine {
    const { encryptionKey, machineCleanup } = this.backend;
    const stateMachine = new StateMachine(this, 'Machine', {
      stateMachineName: this.backend.getMachineName(this.name, this.#mode),
      stateMachineType: this.#mode === 'express' ? StateMachineType.EXPRESS : StateMachineType.STANDARD,
      definitionBody: DefinitionBody.fromString(Stack.of(this).toJsonString(definition)),
      encryptionConfiguration: encryptionKey && new CustomerManagedEncryptionConfiguration(encryptionKey),
    });
    Validations.of(stateMachine).acknowledge(
      {
        id: 'AwsSolutions-SF1',
        reason: 'The run log contains every step, and a standard workflow keeps its own history too.',
      },
      { id: 'AwsSolutions-SF2', reason: 'The run log times every call, with no charge for each trace.' },
    );
    machineCleanup.addMachine(this, stateMachine);
    return stateMachine;
  }
}
